/* Dtypes, shapes and the elements of tensors, as the command needs them. */
#ifndef TENON_CLI_VALUE_H
#define TENON_CLI_VALUE_H

#include <stdint.h>

#include "tensorflow/c/tf_tensor.h"

enum { MAX_RANK = 254 }; /* TensorFlow's limit. */

/* A rank or a dimension of -1 is unknown. */
typedef struct shape {
  int rank;
  int64_t dims[MAX_RANK];
} shape;

/* The letters are numpy's. */
typedef enum dtype_kind {
  KIND_OPAQUE = 0, /* Resources, variants and quantized numbers. */
  KIND_BOOL = 'b',
  KIND_SIGNED = 'i',
  KIND_UNSIGNED = 'u',
  KIND_FLOAT = 'f',
  KIND_COMPLEX = 'c',
  KIND_STRING = 'S',
} dtype_kind;

/* The dtype that a fetch or a feed has, where `dtype` may be that of a reference to a variable. */
TF_DataType dtype_plain(TF_DataType dtype);
const char *dtype_name(TF_DataType dtype);
dtype_kind kind_of(TF_DataType dtype);
bool is_real(TF_DataType dtype);

/* The dtype of numpy's with this kind and size in bytes, or 0. */
TF_DataType dtype_find(char kind, size_t size);

shape shape_of(const TF_Tensor *tensor);

/* Such as "float32[?, 3]", for the caller to free. */
char *describe(TF_DataType dtype, const shape *dims);

/* Numbers are left for the caller to fill; strings are empty. The size must not overflow. */
TF_Tensor *new_tensor(TF_DataType dtype, const shape *dims);

/* Element `index` of a real tensor, or part `index` of a complex one. Exact wherever a long double
 * has 64 bits of precision. */
long double number_at(const TF_Tensor *tensor, int64_t index);

#endif
