/* Every dtype has loops to and from one or more hub types. A conversion that involves no hub goes
 * through one, a tile at a time. */
#include "tensor/convert.h"

#include <math.h>

#include "base/integer.h"
#include "base/pool.h"
#include "compute/numeric.h"
#include "tensor/elementwise.h"

typedef enum hub { HUB_FLOAT, HUB_DOUBLE, HUB_INT32, HUB_INT64, HUB_COUNT } hub;

typedef struct converter {
  tn_unary_loop *to[HUB_COUNT];
  tn_unary_loop *from[HUB_COUNT];
  tn_dtype sole_hub; /* Unless the dtype is a bool, an integer of whole bytes, or a hub. */
} converter;

/* A float outside an integer's range converts as in the reference's vector loops on x86: to the
 * lowest int32 or int64 if it does not fit that, and from there to a narrower type's limit. */
#define T int8_t
#define NAME(x) int8_##x
#define LOWEST INT8_MIN
#define HIGHEST INT8_MAX
#include "tensor/convert_integer.inc"

#define T uint8_t
#define NAME(x) uint8_##x
#define LOWEST 0
#define HIGHEST UINT8_MAX
#include "tensor/convert_integer.inc"

#define T int16_t
#define NAME(x) int16_##x
#define LOWEST INT16_MIN
#define HIGHEST INT16_MAX
#include "tensor/convert_integer.inc"

#define T uint16_t
#define NAME(x) uint16_##x
#define LOWEST 0
#define HIGHEST UINT16_MAX
#include "tensor/convert_integer.inc"

#define T int32_t
#define NAME(x) int32_##x
#define LOWEST INT32_MIN
#define HIGHEST INT32_MAX
#include "tensor/convert_integer.inc"

#define T uint32_t
#define NAME(x) uint32_##x
#define LOWEST 0
#define HIGHEST UINT32_MAX
#include "tensor/convert_integer.inc"

#define T int64_t
#define NAME(x) int64_##x
#define LOWEST INT64_MIN
#define HIGHEST INT64_MAX
#include "tensor/convert_integer.inc"

#define T uint64_t
#define NAME(x) uint64_##x
#define LOWEST 0
#define HIGHEST UINT64_MAX
#include "tensor/convert_integer.inc"

static void float_to_double(const void *input, void *output, int64_t count) {
  const float *x = input;
  double *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = x[i];
}

static void float_from_double(const void *input, void *output, int64_t count) {
  const double *x = input;
  float *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = (float)x[i];
}

static void bool_from_float(const void *input, void *output, int64_t count) {
  const float *x = input;
  uint8_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = x[i] != 0;
}

static void bool_from_double(const void *input, void *output, int64_t count) {
  const double *x = input;
  uint8_t *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = x[i] != 0;
}

static void bool_from_int32(const void *input, void *output, int64_t count) {
  const int32_t *x = input;
  uint8_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = x[i] != 0;
}

static void bool_from_int64(const void *input, void *output, int64_t count) {
  const int64_t *x = input;
  uint8_t *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = x[i] != 0;
}

static void half_to_float(const void *input, void *output, int64_t count) {
  const uint16_t *x = input;
  float *y = output;
  const tn_numeric_routines *tuned = tn_numeric();
  const int64_t done = tuned->widen_halves ? tuned->widen_halves(x, y, count) : 0;
  for (int64_t i = done; i < count; i++) y[i] = tn_half_to_float(x[i]);
}

static void half_from_float(const void *input, void *output, int64_t count) {
  const float *x = input;
  uint16_t *y = output;
  const tn_numeric_routines *tuned = tn_numeric();
  const int64_t done = tuned->narrow_to_halves ? tuned->narrow_to_halves(x, y, count) : 0;
  for (int64_t i = done; i < count; i++) y[i] = tn_float_to_half(x[i]);
}

/* Pictures make this the commonest cast to an integer. */
static void bytes_from_float(const void *input, void *output, int64_t count) {
  const float *x = input;
  uint8_t *y = output;
  const tn_numeric_routines *tuned = tn_numeric();
  const int64_t done = tuned->narrow_to_bytes ? tuned->narrow_to_bytes(x, y, count) : 0;
  uint8_from_float(x + done, y + done, count - done);
}

/* As tn_bfloat16_to_float and tn_float_to_bfloat16, in forms that vectorise. */
static void bfloat16_to_float(const void *input, void *output, int64_t count) {
  const uint16_t *x = input;
  uint32_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = (uint32_t)x[i] << 16;
}

static void bfloat16_from_float(const void *input, void *output, int64_t count) {
  const uint32_t *x = input;
  uint16_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    const bool is_nan = (int32_t)(x[i] & INT32_MAX) > 0x7f800000;
    const uint32_t nan = (x[i] & 0x80000000) | 0x7fc00000;
    y[i] = (uint16_t)((is_nan ? nan : x[i] + 0x7fff + (x[i] >> 16 & 1)) >> 16);
  }
}

static void complex64_to_float(const void *input, void *output, int64_t count) {
  const float *x = input;
  float *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = x[2 * i];
}

static void complex64_from_float(const void *input, void *output, int64_t count) {
  const float *x = input;
  float _Complex *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = x[i];
}

static void complex128_to_double(const void *input, void *output, int64_t count) {
  const double *x = input;
  double *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = x[2 * i];
}

static void complex128_from_double(const void *input, void *output, int64_t count) {
  const double *x = input;
  double _Complex *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = x[i];
}

/* Four-bit integers take a byte each, and lie in its low half. */
static void int4_to_int32(const void *input, void *output, int64_t count) {
  const uint8_t *x = input;
  int32_t *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = (x[i] & 7) - (x[i] & 8);
}

static void uint4_to_int32(const void *input, void *output, int64_t count) {
  const uint8_t *x = input;
  int32_t *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = x[i] & 15;
}

static void nibble_from_int32(const void *input, void *output, int64_t count) {
  const uint32_t *x = input;
  uint8_t *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = x[i] & 15;
}

typedef struct float8_format {
  int fraction_bits;
  int bias;
  int overflow; /* The code after the largest finite one: infinity if there is one, or NaN. */
  int nan;
} float8_format;

static const float8_format e5m2 = {.fraction_bits = 2, .bias = 15, .overflow = 0x7c, .nan = 0x7e};
static const float8_format e4m3 = {.fraction_bits = 3, .bias = 7, .overflow = 0x7f, .nan = 0x7f};

static float decode_float8(const float8_format *format, uint8_t byte) {
  const int code = byte & 0x7f;
  if (code > format->overflow || code == format->nan) return NAN;
  const int exponent = (int)tn_max(code >> format->fraction_bits, 1);
  const int units = code - ((exponent - 1) << format->fraction_bits);
  float magnitude = ldexpf((float)units, exponent - format->bias - format->fraction_bits);
  if (code == format->overflow) magnitude = INFINITY;
  return byte & 0x80 ? -magnitude : magnitude;
}

static uint8_t encode_float8(const float8_format *format, float value) {
  const int sign = signbit(value) ? 0x80 : 0;
  if (!isfinite(value)) return (uint8_t)(sign | (isnan(value) ? format->nan : format->overflow));
  const int exponent = value == 0 ? 1 : (int)tn_max(ilogbf(value) + format->bias, 1);
  const float units = rintf(ldexpf(fabsf(value), format->bias + format->fraction_bits - exponent));
  const int code = ((exponent - 1) << format->fraction_bits) + (int)units;
  return (uint8_t)(sign | tn_min(code, format->overflow));
}

static void e5m2_to_float(const void *input, void *output, int64_t count) {
  const uint8_t *x = input;
  float *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = decode_float8(&e5m2, x[i]);
}

static void e5m2_from_float(const void *input, void *output, int64_t count) {
  const float *x = input;
  uint8_t *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = encode_float8(&e5m2, x[i]);
}

static void e4m3_to_float(const void *input, void *output, int64_t count) {
  const uint8_t *x = input;
  float *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = decode_float8(&e4m3, x[i]);
}

static void e4m3_from_float(const void *input, void *output, int64_t count) {
  const float *x = input;
  uint8_t *y = output;
  for (int64_t i = 0; i < count; i++) y[i] = encode_float8(&e4m3, x[i]);
}

static const converter *const converters[TN_DTYPE_COUNT] = {
    [TN_INT8] = &int8_converter,
    [TN_UINT8] = &uint8_converter,
    [TN_INT16] = &int16_converter,
    [TN_UINT16] = &uint16_converter,
    [TN_INT32] = &int32_converter,
    [TN_UINT32] = &uint32_converter,
    [TN_INT64] = &int64_converter,
    [TN_UINT64] = &uint64_converter,
    [TN_BOOL] =
        &(const converter){
            .to = {uint8_to_float, uint8_to_double, uint8_to_int32, uint8_to_int64},
            .from = {bool_from_float, bool_from_double, bool_from_int32, bool_from_int64}},
    [TN_FLOAT] = &(const converter){.to[HUB_DOUBLE] = float_to_double,
                                    .from[HUB_DOUBLE] = float_from_double},
    [TN_DOUBLE] = &(const converter){.sole_hub = TN_NO_DTYPE},
    [TN_HALF] = &(const converter){{half_to_float}, {half_from_float}, TN_FLOAT},
    [TN_BFLOAT16] = &(const converter){{bfloat16_to_float}, {bfloat16_from_float}, TN_FLOAT},
    [TN_FLOAT8_E5M2] = &(const converter){{e5m2_to_float}, {e5m2_from_float}, TN_FLOAT},
    [TN_FLOAT8_E4M3FN] = &(const converter){{e4m3_to_float}, {e4m3_from_float}, TN_FLOAT},
    [TN_COMPLEX64] = &(const converter){{complex64_to_float}, {complex64_from_float}, TN_FLOAT},
    [TN_COMPLEX128] = &(const converter){{[HUB_DOUBLE] = complex128_to_double},
                                         {[HUB_DOUBLE] = complex128_from_double},
                                         TN_DOUBLE},
    [TN_INT4] =
        &(const converter){
            {[HUB_INT32] = int4_to_int32}, {[HUB_INT32] = nibble_from_int32}, TN_INT32},
    [TN_UINT4] =
        &(const converter){
            {[HUB_INT32] = uint4_to_int32}, {[HUB_INT32] = nibble_from_int32}, TN_INT32},
};

tn_dtype tn_storage_dtype(tn_dtype dtype) {
  switch (dtype) {
    case TN_QINT8:
      return TN_INT8;
    case TN_QUINT8:
      return TN_UINT8;
    case TN_QINT16:
      return TN_INT16;
    case TN_QUINT16:
      return TN_UINT16;
    case TN_QINT32:
      return TN_INT32;
    default:
      return dtype;
  }
}

bool tn_is_convertible(tn_dtype dtype) {
  return tn_dtype_is_valid(dtype) && converters[tn_storage_dtype(dtype)];
}

static tn_unary_loop *direct_loop(tn_dtype from, tn_dtype to) {
  static const tn_dtype hubs[HUB_COUNT] = {TN_FLOAT, TN_DOUBLE, TN_INT32, TN_INT64};
  if (from == TN_FLOAT && to == TN_UINT8) return bytes_from_float;
  for (int i = 0; i < HUB_COUNT; i++) {
    if (to == hubs[i] && converters[from]->to[i]) return converters[from]->to[i];
    if (from == hubs[i] && converters[to]->from[i]) return converters[to]->from[i];
  }
  return NULL;
}

/* Each half of the way is direct, or else leads from one hub to a dtype that has another. */
static void convert_through_hub(tn_dtype from, const char *in, tn_dtype to, char *out,
                                int64_t count) {
  enum { TILE = 256 };
  const size_t in_size = tn_dtype_size(from), out_size = tn_dtype_size(to);
  tn_dtype middle = converters[from]->sole_hub;
  if (!middle) middle = converters[to]->sole_hub;
  if (!middle) middle = in_size == 8 || out_size == 8 ? TN_INT64 : TN_INT32;

  _Alignas(8) char tile[TILE * 8];
  for (int64_t at = 0; at < count; at += TILE) {
    const int64_t length = tn_min(TILE, count - at);
    tn_convert(from, in + at * in_size, middle, tile, length);
    tn_convert(middle, tile, to, out + at * out_size, length);
  }
}

void tn_convert(tn_dtype from, const void *in, tn_dtype to, void *out, int64_t count) {
  if (count == 0) return;
  from = tn_storage_dtype(from);
  to = tn_storage_dtype(to);
  if (from == to) {
    memcpy(out, in, (size_t)count * tn_dtype_size(from));
  } else if (from == TN_COMPLEX64 && to == TN_COMPLEX128) {
    float_to_double(in, out, 2 * count);
  } else if (from == TN_COMPLEX128 && to == TN_COMPLEX64) {
    float_from_double(in, out, 2 * count);
  } else {
    tn_unary_loop *loop = direct_loop(from, to);
    if (loop) {
      loop(in, out, count);
    } else {
      convert_through_hub(from, in, to, out, count);
    }
  }
}

typedef struct conversion {
  const tn_tensor *in;
  tn_tensor *out;
} conversion;

static void convert_range(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const conversion *job = context;
  tn_convert(job->in->dtype, tn_tensor_at(job->in, begin), job->out->dtype,
             tn_tensor_at(job->out, begin), end - begin);
}

void tn_convert_tensor(int threads, const tn_tensor *in, tn_tensor *out) {
  tn_parallel_for(threads, in->count, tn_grain_for(0.3), convert_range, &(conversion){in, out});
}
