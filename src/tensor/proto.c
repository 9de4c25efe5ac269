#include "tensor/proto.h"

#include <inttypes.h>

#include "base/integer.h"
#include "wire/writer.h"

enum { SHAPE_DIM = 2, SHAPE_UNKNOWN_RANK = 3, DIM_SIZE = 1 };
enum {
  TENSOR_DTYPE = 1,
  TENSOR_SHAPE = 2,
  TENSOR_CONTENT = 4,
  TENSOR_FLOATS = 5,
  TENSOR_DOUBLES = 6,
  TENSOR_INTS = 7,
  TENSOR_STRINGS = 8,
  TENSOR_COMPLEX64S = 9,
  TENSOR_INT64S = 10,
  TENSOR_BOOLS = 11,
  TENSOR_COMPLEX128S = 12,
  TENSOR_HALVES = 13,
  TENSOR_UINT32S = 16,
  TENSOR_UINT64S = 17,
  TENSOR_FLOAT8S = 18,
};

tn_status *tn_shape_decode(tn_str proto, tn_shape *shape) {
  shape->rank = 0;
  bool is_unknown = false;
  tn_reader reader = tn_reader_of(proto);
  for (tn_field field; tn_read_field(&reader, &field);) {
    if (tn_field_is(&field, SHAPE_UNKNOWN_RANK, TN_WIRE_VARINT)) is_unknown = field.value != 0;
    if (!tn_field_is(&field, SHAPE_DIM, TN_WIRE_BYTES)) continue;
    TN_TRY(tn_wire_check(field.bytes, "TensorShapeProto"));
    int64_t dim = (int64_t)tn_wire_varint(field.bytes, DIM_SIZE);
    TN_TRY(tn_shape_append(shape, dim));
  }
  if (is_unknown) shape->rank = TN_UNKNOWN_RANK;
  return tn_reader_check(&reader, "TensorShapeProto");
}

void tn_shape_encode(const tn_shape *shape, tn_bytes *out) {
  if (shape->rank < 0) tn_write_varint(out, SHAPE_UNKNOWN_RANK, 1);
  for (int i = 0; i < shape->rank; i++) {
    size_t dim = tn_write_begin(out, SHAPE_DIM);
    if (shape->dims[i]) tn_write_varint(out, DIM_SIZE, (uint64_t)shape->dims[i]);
    tn_write_end(out, dim);
  }
}

tn_status *tn_tensor_describe(tn_str proto, tn_dtype *dtype, tn_shape *shape) {
  TN_TRY(tn_wire_check(proto, "TensorProto"));
  uint64_t number = tn_wire_varint(proto, TENSOR_DTYPE);
  if (!tn_dtype_is_valid((int64_t)number)) {
    return tn_invalid("a TensorProto has the invalid dtype %" PRIu64, number);
  }
  *dtype = (tn_dtype)number;
  int64_t count;
  TN_TRY(tn_shape_decode(tn_wire_bytes(proto, TENSOR_SHAPE), shape));
  return tn_shape_count(shape, &count);
}

/* Where a dtype's values are listed when they are not given as raw content. */
typedef struct value_field {
  uint32_t number;
  tn_wire_type type;
  size_t parts; /* Values per element. */
} value_field;

static value_field value_field_of(tn_dtype dtype) {
  switch (dtype) {
    case TN_FLOAT:
      return (value_field){TENSOR_FLOATS, TN_WIRE_FIXED32, 1};
    case TN_DOUBLE:
      return (value_field){TENSOR_DOUBLES, TN_WIRE_FIXED64, 1};
    case TN_COMPLEX64:
      return (value_field){TENSOR_COMPLEX64S, TN_WIRE_FIXED32, 2};
    case TN_COMPLEX128:
      return (value_field){TENSOR_COMPLEX128S, TN_WIRE_FIXED64, 2};
    case TN_INT64:
      return (value_field){TENSOR_INT64S, TN_WIRE_VARINT, 1};
    case TN_BOOL:
      return (value_field){TENSOR_BOOLS, TN_WIRE_VARINT, 1};
    case TN_HALF:
    case TN_BFLOAT16:
      return (value_field){TENSOR_HALVES, TN_WIRE_VARINT, 1};
    case TN_UINT32:
      return (value_field){TENSOR_UINT32S, TN_WIRE_VARINT, 1};
    case TN_UINT64:
      return (value_field){TENSOR_UINT64S, TN_WIRE_VARINT, 1};
    default:
      return (value_field){TENSOR_INTS, TN_WIRE_VARINT, 1};
  }
}

static bool is_float8(tn_dtype dtype) {
  return dtype >= TN_FLOAT8_E5M2 && dtype <= TN_FLOAT8_E5M2FNUZ;
}

/* These read as many elements as there are, and say how many. */
static tn_status *read_numbers(tn_str proto, tn_tensor *tensor, int64_t *filled) {
  if (is_float8(tensor->dtype)) {
    tn_str bytes = tn_wire_bytes(proto, TENSOR_FLOAT8S);
    *filled = tn_min((int64_t)bytes.size, tensor->count);
    return tn_copy_elements(tensor->dtype, tensor->data, bytes.data, *filled);
  }
  value_field field = value_field_of(tensor->dtype);
  size_t part_bytes = tn_dtype_size(tensor->dtype) / field.parts;
  size_t parts = 0;
  tn_repeated values = tn_repeated_of(proto, field.number, field.type);
  for (uint64_t value;
       parts < (size_t)tensor->count * field.parts && tn_read_repeated(&values, &value); parts++) {
    if (tensor->dtype == TN_BOOL) value = value != 0;
    memcpy((char *)tensor->data + parts * part_bytes, &value, part_bytes);
  }
  *filled = (int64_t)(parts / field.parts);
  return tn_reader_check(&values.fields, "TensorProto");
}

static tn_status *read_strings(tn_str proto, tn_tensor *tensor, int64_t *filled) {
  tn_reader reader = tn_reader_of(proto);
  for (tn_str text; *filled < tensor->count && tn_read_next(&reader, TENSOR_STRINGS, &text);) {
    TN_TRY(tn_string_set(tn_tensor_at(tensor, (*filled)++), text));
  }
  return NULL;
}

static tn_status *content_mismatch(tn_str content, const tn_tensor *tensor) {
  return tn_invalid("a TensorProto's %zu bytes of content do not make a %s tensor of shape %s",
                    content.size, tn_dtype_name(tensor->dtype), tn_shape_text(&tensor->shape).text);
}

/* Raw strings are all their lengths, as varints, and then all their bytes. */
static tn_status *read_raw_strings(tn_str content, tn_tensor *tensor) {
  uint64_t size;
  tn_reader text = tn_reader_of(content);
  for (int64_t i = 0; i < tensor->count; i++) {
    if (!tn_read_scalar(&text, TN_WIRE_VARINT, &size)) return content_mismatch(content, tensor);
  }
  tn_reader sizes = tn_reader_of(content);
  for (int64_t i = 0; i < tensor->count && tn_read_scalar(&sizes, TN_WIRE_VARINT, &size); i++) {
    if (size > (uint64_t)(text.end - text.next)) return content_mismatch(content, tensor);
    TN_TRY(tn_string_set(tn_tensor_at(tensor, i), (tn_str){(const char *)text.next, size}));
    text.next += size;
  }
  return text.next == text.end ? NULL : content_mismatch(content, tensor);
}

static tn_status *repeat_last(tn_tensor *tensor, int64_t filled) {
  if (filled == 0) {
    tn_clear_elements(tensor->dtype, tensor->data, tensor->count);
    return NULL;
  }
  for (int64_t last = filled - 1; filled < tensor->count;) {
    int64_t run = tn_min(filled - last, tensor->count - filled);
    TN_TRY(tn_copy_elements(tensor->dtype, tn_tensor_at(tensor, filled), tn_tensor_at(tensor, last),
                            run));
    filled += run;
  }
  return NULL;
}

static tn_status *read_elements(tn_str proto, tn_tensor *tensor) {
  if (tensor->count == 0) return NULL;
  if (tensor->dtype == TN_RESOURCE || tensor->dtype == TN_VARIANT) {
    return tn_error(TN_UNIMPLEMENTED, "Tenon cannot read a %s tensor from a TensorProto",
                    tn_dtype_name(tensor->dtype));
  }
  tn_str content = tn_wire_bytes(proto, TENSOR_CONTENT);
  if (content.size > 0) {
    if (tensor->dtype == TN_STRING) return read_raw_strings(content, tensor);
    if (content.size != tn_tensor_bytes(tensor)) return content_mismatch(content, tensor);
    return tn_copy_elements(tensor->dtype, tensor->data, content.data, tensor->count);
  }
  int64_t filled = 0;
  TN_TRY(tensor->dtype == TN_STRING ? read_strings(proto, tensor, &filled)
                                    : read_numbers(proto, tensor, &filled));
  return repeat_last(tensor, filled);
}

tn_status *tn_tensor_decode(tn_str proto, tn_tensor **out) {
  *out = NULL;
  tn_dtype dtype;
  tn_shape shape;
  TN_TRY(tn_tensor_describe(proto, &dtype, &shape));
  TN_TRY(tn_tensor_new(NULL, dtype, &shape, out));
  tn_status *err = read_elements(proto, *out);
  if (err) {
    tn_tensor_release(*out);
    *out = NULL;
  }
  return err;
}

/* The reference lists the value of a single element, and so clients expect to find it there. */
static void write_single(const tn_tensor *tensor, tn_bytes *out) {
  value_field field = value_field_of(tensor->dtype);
  size_t list = tn_write_begin(out, is_float8(tensor->dtype) ? TENSOR_FLOAT8S : field.number);
  if (field.type != TN_WIRE_VARINT || is_float8(tensor->dtype)) {
    tn_bytes_append(out, tensor->data, tn_tensor_bytes(tensor));
  } else if (field.number == TENSOR_HALVES) {
    tn_write_scalar(out, TN_WIRE_VARINT, *(const uint16_t *)tensor->data);
  } else {
    tn_write_scalar(out, TN_WIRE_VARINT, (uint64_t)tn_tensor_int(tensor, 0));
  }
  tn_write_end(out, list);
}

static void write_raw_strings(const tn_tensor *tensor, tn_bytes *out) {
  size_t content = tn_write_begin(out, TENSOR_CONTENT);
  for (int64_t i = 0; i < tensor->count; i++) {
    tn_write_scalar(out, TN_WIRE_VARINT, tn_tensor_str(tensor, i).size);
  }
  for (int64_t i = 0; i < tensor->count; i++) tn_bytes_append_str(out, tn_tensor_str(tensor, i));
  tn_write_end(out, content);
}

static tn_status *encode(const tn_tensor *tensor, bool lists_single, bool lists_strings,
                         tn_bytes *out) {
  if (tensor->dtype != TN_STRING && !tn_dtype_is_plain(tensor->dtype)) {
    return tn_error(TN_UNIMPLEMENTED, "Tenon cannot write a %s tensor as a TensorProto",
                    tn_dtype_name(tensor->dtype));
  }
  tn_write_varint(out, TENSOR_DTYPE, tensor->dtype);
  size_t shape = tn_write_begin(out, TENSOR_SHAPE);
  tn_shape_encode(&tensor->shape, out);
  tn_write_end(out, shape);
  if (tensor->dtype == TN_STRING && !lists_strings && tensor->count > 0) {
    write_raw_strings(tensor, out);
  } else if (tensor->dtype == TN_STRING) {
    for (int64_t i = 0; i < tensor->count; i++) {
      tn_write_bytes(out, TENSOR_STRINGS, tn_tensor_str(tensor, i));
    }
  } else if (tensor->count == 1 && lists_single) {
    write_single(tensor, out);
  } else if (tensor->count > 0) {
    tn_write_bytes(out, TENSOR_CONTENT, (tn_str){tensor->data, tn_tensor_bytes(tensor)});
  }
  return tn_bytes_check(out);
}

tn_status *tn_tensor_encode(const tn_tensor *tensor, tn_bytes *out) {
  return encode(tensor, true, true, out);
}

tn_status *tn_tensor_encode_raw(const tn_tensor *tensor, tn_bytes *out) {
  return encode(tensor, false, true, out);
}

tn_status *tn_tensor_encode_content(const tn_tensor *tensor, tn_bytes *out) {
  return encode(tensor, false, false, out);
}
