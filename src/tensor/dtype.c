#include "tensor/dtype.h"

#include <math.h>
#include <string.h>

static const struct {
  const char *name;
  uint8_t size;
} dtypes[TN_DTYPE_COUNT] = {
    [TN_FLOAT] = {"float32", 4},
    [TN_DOUBLE] = {"float64", 8},
    [TN_INT32] = {"int32", 4},
    [TN_UINT8] = {"uint8", 1},
    [TN_INT16] = {"int16", 2},
    [TN_INT8] = {"int8", 1},
    [TN_STRING] = {"string", 24},
    [TN_COMPLEX64] = {"complex64", 8},
    [TN_INT64] = {"int64", 8},
    [TN_BOOL] = {"bool", 1},
    [TN_QINT8] = {"qint8", 1},
    [TN_QUINT8] = {"quint8", 1},
    [TN_QINT32] = {"qint32", 4},
    [TN_BFLOAT16] = {"bfloat16", 2},
    [TN_QINT16] = {"qint16", 2},
    [TN_QUINT16] = {"quint16", 2},
    [TN_UINT16] = {"uint16", 2},
    [TN_COMPLEX128] = {"complex128", 16},
    [TN_HALF] = {"float16", 2},
    [TN_RESOURCE] = {"resource", sizeof(void *)},
    [TN_VARIANT] = {"variant", sizeof(void *)},
    [TN_UINT32] = {"uint32", 4},
    [TN_UINT64] = {"uint64", 8},
    [TN_FLOAT8_E5M2] = {"float8_e5m2", 1},
    [TN_FLOAT8_E4M3FN] = {"float8_e4m3fn", 1},
    [TN_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", 1},
    [TN_FLOAT8_E4M3B11FNUZ] = {"float8_e4m3b11fnuz", 1},
    [TN_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", 1},
    [TN_INT4] = {"int4", 1},
    [TN_UINT4] = {"uint4", 1},
};

size_t tn_dtype_size(tn_dtype dtype) {
  if (tn_dtype_is_valid(dtype)) return dtypes[dtype].size;
  return dtype == TN_REF ? sizeof(void *) : 0;
}

const char *tn_dtype_name(tn_dtype dtype) {
  dtype = tn_dtype_base(dtype);
  if (tn_dtype_is_valid(dtype)) return dtypes[dtype].name;
  return dtype == TN_REF ? "ref" : "an invalid dtype";
}

static float float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

enum { EXPONENT_REBIAS = (127 - 15) << 23, HALF_INFINITY = 0x7c00, HALF_NAN = 0x7e00 };

float tn_half_to_float(uint16_t half) {
  uint32_t sign = (uint32_t)(half & 0x8000) << 16;
  uint32_t magnitude = half & 0x7fff;
  if (magnitude >= HALF_INFINITY) return float_of(sign | 0x7f800000 | magnitude << 13);
  if (magnitude >= 0x0400) return float_of(sign | ((magnitude << 13) + EXPONENT_REBIAS));
  return float_of(sign | bits_of((float)magnitude * 0x1p-24F));
}

uint16_t tn_float_to_half(float value) {
  uint32_t sign = bits_of(value) >> 16 & 0x8000;
  float magnitude = fabsf(value);
  if (isnan(value)) return (uint16_t)(sign | HALF_NAN);
  if (magnitude >= 65520.0F) return (uint16_t)(sign | HALF_INFINITY);
  if (magnitude < 0x1p-14F) {
    /* Adding a half leaves the subnormal's bits, rounded, at the bottom of the mantissa. */
    return (uint16_t)(sign | (bits_of(magnitude + 0.5F) - bits_of(0.5F)));
  }
  uint32_t bits = bits_of(magnitude) - EXPONENT_REBIAS;
  return (uint16_t)(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}

float tn_bfloat16_to_float(uint16_t bfloat16) {
  return float_of((uint32_t)bfloat16 << 16);
}

uint16_t tn_float_to_bfloat16(float value) {
  uint32_t bits = bits_of(value);
  if (isnan(value)) return (uint16_t)((bits >> 16 & 0x8000) | 0x7fc0);
  return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
