/* Element types, and sets of them. */
#ifndef TENON_TENSOR_DTYPE_H
#define TENON_TENSOR_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Numbered as TF_DataType. */
typedef enum tn_dtype {
  TN_NO_DTYPE = 0,
  TN_FLOAT = 1,
  TN_DOUBLE = 2,
  TN_INT32 = 3,
  TN_UINT8 = 4,
  TN_INT16 = 5,
  TN_INT8 = 6,
  TN_STRING = 7, /* Elements are tn_string. */
  TN_COMPLEX64 = 8,
  TN_INT64 = 9,
  TN_BOOL = 10,
  TN_QINT8 = 11,
  TN_QUINT8 = 12,
  TN_QINT32 = 13,
  TN_BFLOAT16 = 14,
  TN_QINT16 = 15,
  TN_QUINT16 = 16,
  TN_UINT16 = 17,
  TN_COMPLEX128 = 18,
  TN_HALF = 19,
  TN_RESOURCE = 20, /* Elements are counted references to tn_objects, or NULL. */
  TN_VARIANT = 21,  /* Likewise, but a shared object is never changed. */
  TN_UINT32 = 22,
  TN_UINT64 = 23,
  TN_FLOAT8_E5M2 = 24,
  TN_FLOAT8_E4M3FN = 25,
  TN_FLOAT8_E4M3FNUZ = 26,
  TN_FLOAT8_E4M3B11FNUZ = 27,
  TN_FLOAT8_E5M2FNUZ = 28,
  TN_INT4 = 29,
  TN_UINT4 = 30,
  TN_DTYPE_COUNT = 31,
  /* In a graph, TN_REF + T is the type of a mutable T. At run time, TN_REF alone is the dtype of
   * such a value: a scalar that points to its variable, as a resource handle does. */
  TN_REF = 100,
} tn_dtype;

typedef uint32_t tn_dtypes;

#define TN_TYPE(dtype) ((tn_dtypes)1 << (dtype))
#define TN_HALVES (TN_TYPE(TN_HALF) | TN_TYPE(TN_BFLOAT16))
#define TN_FLOATS (TN_TYPE(TN_FLOAT) | TN_TYPE(TN_DOUBLE) | TN_HALVES)
#define TN_COMPLEXES (TN_TYPE(TN_COMPLEX64) | TN_TYPE(TN_COMPLEX128))
#define TN_INDICES (TN_TYPE(TN_INT32) | TN_TYPE(TN_INT64))
#define TN_SIGNED (TN_TYPE(TN_INT8) | TN_TYPE(TN_INT16) | TN_INDICES)
#define TN_UNSIGNED \
  (TN_TYPE(TN_UINT8) | TN_TYPE(TN_UINT16) | TN_TYPE(TN_UINT32) | TN_TYPE(TN_UINT64))
#define TN_INTEGERS (TN_SIGNED | TN_UNSIGNED)
#define TN_REALS (TN_FLOATS | TN_INTEGERS)
#define TN_NUMBERS (TN_REALS | TN_COMPLEXES)

static inline bool tn_dtype_is_valid(int64_t dtype) {
  return dtype > TN_NO_DTYPE && dtype < TN_DTYPE_COUNT;
}

static inline bool tn_dtype_in(tn_dtype dtype, tn_dtypes set) {
  return tn_dtype_is_valid(dtype) && (set & TN_TYPE(dtype)) != 0;
}

static inline bool tn_dtype_is_ref(tn_dtype dtype) {
  return dtype >= TN_REF;
}

static inline tn_dtype tn_dtype_base(tn_dtype dtype) {
  return dtype > TN_REF ? (tn_dtype)(dtype - TN_REF) : dtype;
}

/* Whether elements are just their bytes, so that memcpy copies them. */
static inline bool tn_dtype_is_plain(tn_dtype dtype) {
  return dtype != TN_STRING && dtype != TN_RESOURCE && dtype != TN_VARIANT && dtype != TN_REF;
}

size_t tn_dtype_size(tn_dtype dtype); /* In memory; 0 for an invalid dtype. */
const char *tn_dtype_name(tn_dtype dtype);

/* Narrowing rounds to nearest, ties to even. */
float tn_half_to_float(uint16_t half);
uint16_t tn_float_to_half(float value);
float tn_bfloat16_to_float(uint16_t bfloat16);
uint16_t tn_float_to_bfloat16(float value);

#endif
