/* Conversion of elements between dtypes, as Cast does it. */
#ifndef TENON_TENSOR_CONVERT_H
#define TENON_TENSOR_CONVERT_H

#include "tensor/tensor.h"

/* The integer dtype that stores a quantized one; any other dtype itself. */
tn_dtype tn_storage_dtype(tn_dtype dtype);

/* True of every plain dtype but the "fnuz" kinds of float8. */
bool tn_is_convertible(tn_dtype dtype);

/* Converts between any two convertible dtypes; the ranges do not overlap. Integers wrap, floats
 * round to the nearest float and towards zero to an integer, and a real dtype takes the real part.
 * A quantized dtype stands for the integer that stores it. */
void tn_convert(tn_dtype from, const void *in, tn_dtype to, void *out, int64_t count);

/* The same for two tensors with equally many elements, on the thread pool. */
void tn_convert_tensor(int threads, const tn_tensor *in, tn_tensor *out);

#endif
