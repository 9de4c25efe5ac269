#include "wire/writer.h"

enum { LONGEST_VARINT = 10 };

static size_t encode_varint(uint64_t value, uint8_t *bytes) {
  size_t size = 0;
  for (; value >= 0x80; value >>= 7) bytes[size++] = (uint8_t)(value | 0x80);
  bytes[size++] = (uint8_t)value;
  return size;
}

void tn_write_scalar(tn_bytes *out, tn_wire_type type, uint64_t value) {
  uint8_t bytes[LONGEST_VARINT];
  size_t size = type == TN_WIRE_FIXED32 ? 4 : 8;
  if (type == TN_WIRE_VARINT) {
    size = encode_varint(value, bytes);
  } else {
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(value >> (8 * i));
  }
  tn_bytes_append(out, bytes, size);
}

void tn_write_tag(tn_bytes *out, uint32_t number, tn_wire_type type) {
  tn_write_scalar(out, TN_WIRE_VARINT, (uint64_t)number << 3 | type);
}

void tn_write_varint(tn_bytes *out, uint32_t number, uint64_t value) {
  tn_write_tag(out, number, TN_WIRE_VARINT);
  tn_write_scalar(out, TN_WIRE_VARINT, value);
}

void tn_write_float(tn_bytes *out, uint32_t number, float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  tn_write_tag(out, number, TN_WIRE_FIXED32);
  tn_write_scalar(out, TN_WIRE_FIXED32, bits);
}

void tn_write_bytes(tn_bytes *out, uint32_t number, tn_str bytes) {
  tn_write_tag(out, number, TN_WIRE_BYTES);
  tn_write_scalar(out, TN_WIRE_VARINT, bytes.size);
  tn_bytes_append_str(out, bytes);
}

void tn_write_string(tn_bytes *out, uint32_t number, const char *text) {
  if (*text) tn_write_bytes(out, number, tn_str_of(text));
}

size_t tn_write_begin(tn_bytes *out, uint32_t number) {
  tn_write_bytes(out, number, (tn_str){"", 0}); /* One byte for the length suits most. */
  return out->size;
}

void tn_write_end(tn_bytes *out, size_t start) {
  uint8_t length[LONGEST_VARINT];
  size_t size = out->size - start;
  size_t extra = encode_varint(size, length) - 1;
  if (!tn_bytes_extend(out, extra)) return;
  if (extra) memmove(out->data + start + extra, out->data + start, size);
  memcpy(out->data + start - 1, length, extra + 1);
}
