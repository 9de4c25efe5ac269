#include "value.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"
#include "tensorflow/c/tf_tstring.h"

enum { REFERENCE_OFFSET = 100 };

static const struct {
  const char *name;
  dtype_kind kind;
} DTYPES[] = {
    [TF_BOOL] = {"bool", KIND_BOOL},
    [TF_INT8] = {"int8", KIND_SIGNED},
    [TF_INT16] = {"int16", KIND_SIGNED},
    [TF_INT32] = {"int32", KIND_SIGNED},
    [TF_INT64] = {"int64", KIND_SIGNED},
    [TF_UINT8] = {"uint8", KIND_UNSIGNED},
    [TF_UINT16] = {"uint16", KIND_UNSIGNED},
    [TF_UINT32] = {"uint32", KIND_UNSIGNED},
    [TF_UINT64] = {"uint64", KIND_UNSIGNED},
    [TF_BFLOAT16] = {"bfloat16", KIND_FLOAT},
    [TF_HALF] = {"float16", KIND_FLOAT},
    [TF_FLOAT] = {"float32", KIND_FLOAT},
    [TF_DOUBLE] = {"float64", KIND_FLOAT},
    [TF_COMPLEX64] = {"complex64", KIND_COMPLEX},
    [TF_COMPLEX128] = {"complex128", KIND_COMPLEX},
    [TF_STRING] = {"string", KIND_STRING},
    [TF_QINT8] = {"qint8", KIND_OPAQUE},
    [TF_QINT16] = {"qint16", KIND_OPAQUE},
    [TF_QINT32] = {"qint32", KIND_OPAQUE},
    [TF_QUINT8] = {"quint8", KIND_OPAQUE},
    [TF_QUINT16] = {"quint16", KIND_OPAQUE},
    [TF_RESOURCE] = {"resource", KIND_OPAQUE},
    [TF_VARIANT] = {"variant", KIND_OPAQUE},
};
enum { DTYPE_COUNT = sizeof DTYPES / sizeof *DTYPES };

static bool is_listed(TF_DataType dtype) {
  return (unsigned)dtype < DTYPE_COUNT && DTYPES[dtype].name;
}

TF_DataType dtype_plain(TF_DataType dtype) {
  return dtype % REFERENCE_OFFSET;
}

const char *dtype_name(TF_DataType dtype) {
  return is_listed(dtype) ? DTYPES[dtype].name : "unknown";
}

dtype_kind kind_of(TF_DataType dtype) {
  return is_listed(dtype) ? DTYPES[dtype].kind : KIND_OPAQUE;
}

bool is_real(TF_DataType dtype) {
  dtype_kind kind = kind_of(dtype);
  return kind != KIND_OPAQUE && kind != KIND_COMPLEX && kind != KIND_STRING;
}

TF_DataType dtype_find(char kind, size_t size) {
  for (int dtype = 1; dtype < DTYPE_COUNT; dtype++) {
    bool fits = kind && (char)kind_of(dtype) == kind && TF_DataTypeSize(dtype) == size;
    if (fits && dtype != TF_BFLOAT16) return dtype;
  }
  return 0;
}

shape shape_of(const TF_Tensor *tensor) {
  shape result = {.rank = TF_NumDims(tensor)};
  for (int axis = 0; axis < result.rank; axis++) result.dims[axis] = TF_Dim(tensor, axis);
  return result;
}

char *describe(TF_DataType dtype, const shape *dims) {
  char *text = formatted("%s[%s", dtype_name(dtype), dims->rank < 0 ? "..." : "");
  for (int axis = 0; axis < dims->rank; axis++) {
    char *size = dims->dims[axis] < 0 ? formatted("?") : formatted("%" PRId64, dims->dims[axis]);
    append(&text, axis ? ", " : "", size);
    free(size);
  }
  append(&text, "", "]");
  return text;
}

TF_Tensor *new_tensor(TF_DataType dtype, const shape *dims) {
  size_t count = 1;
  for (int axis = 0; axis < dims->rank; axis++) count *= dims->dims[axis];
  size_t width = dtype == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(dtype);
  TF_Tensor *tensor = TF_AllocateTensor(dtype, dims->dims, dims->rank, count * width);
  if (!tensor) fail("%s has too many dimensions or elements", describe(dtype, dims));
  if (dtype == TF_STRING) {
    TF_TString *strings = TF_TensorData(tensor);
    for (size_t i = 0; i < count; i++) TF_StringInit(&strings[i]);
  }
  return tensor;
}

static float from_half(uint16_t bits) {
  int exponent = bits >> 10 & 0x1F, fraction = bits & 0x3FF;
  float magnitude;
  if (exponent == 0x1F) {
    magnitude = fraction ? NAN : INFINITY;
  } else {
    magnitude = exponent ? ldexpf(fraction + 0x400, exponent - 25) : ldexpf(fraction, -24);
  }
  return bits >> 15 ? -magnitude : magnitude;
}

static float from_bfloat16(uint16_t bits) {
  uint32_t widened = (uint32_t)bits << 16;
  float value;
  memcpy(&value, &widened, sizeof value);
  return value;
}

long double number_at(const TF_Tensor *tensor, int64_t index) {
  const void *data = TF_TensorData(tensor);
  switch (TF_TensorType(tensor)) {
    case TF_INT8:
      return ((const int8_t *)data)[index];
    case TF_INT16:
      return ((const int16_t *)data)[index];
    case TF_INT32:
      return ((const int32_t *)data)[index];
    case TF_INT64:
      return ((const int64_t *)data)[index];
    case TF_BOOL:
    case TF_UINT8:
      return ((const uint8_t *)data)[index];
    case TF_UINT16:
      return ((const uint16_t *)data)[index];
    case TF_UINT32:
      return ((const uint32_t *)data)[index];
    case TF_UINT64:
      return ((const uint64_t *)data)[index];
    case TF_HALF:
      return from_half(((const uint16_t *)data)[index]);
    case TF_BFLOAT16:
      return from_bfloat16(((const uint16_t *)data)[index]);
    case TF_FLOAT:
    case TF_COMPLEX64:
      return ((const float *)data)[index];
    case TF_DOUBLE:
    case TF_COMPLEX128:
      return ((const double *)data)[index];
    default:
      return NAN;
  }
}
