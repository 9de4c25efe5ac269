/* Conversion of elements between dtypes, as Cast does it. */
#ifndef TENON_TENSOR_CONVERT_H
#define TENON_TENSOR_CONVERT_H

#include "tensor/tensor.h"

/* Converts between any two plain dtypes; the ranges do not overlap. Integers wrap, floats round to
 * the nearest float and towards zero to an integer, and a real dtype takes the real part. A
 * quantized dtype stands for the integer that stores it. */
void tn_convert(tn_dtype from, const void *in, tn_dtype to, void *out, int64_t count);

/* The same for two tensors with equally many elements, on the thread pool. */
void tn_convert_tensor(int threads, const tn_tensor *in, tn_tensor *out);

#endif
