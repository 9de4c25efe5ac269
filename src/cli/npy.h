/* numpy's .npy files. */
#ifndef TENON_CLI_NPY_H
#define TENON_CLI_NPY_H

#include "common.h"
#include "tensorflow/c/tf_tensor.h"

bool is_npy(const file *contents);

/* Reads any version, byte order and axis order. Unicode strings become UTF-8. */
TF_Tensor *npy_read(const file *contents);

/* Strings become fixed-width bytes, and bfloat16, which numpy lacks, float32. */
void npy_write(TF_Tensor *tensor, const char *path);

#endif
