#include "wire/reader.h"

enum { GROUP_START = 3, GROUP_END = 4, LARGEST_FIELD_NUMBER = (1 << 29) - 1 };

static bool fail(tn_reader *reader) {
  reader->failed = true;
  reader->next = reader->end;
  return false;
}

static inline bool read_varint(tn_reader *reader, uint64_t *value) {
  uint64_t sum = 0;
  for (int shift = 0; shift < 64 && reader->next < reader->end; shift += 7) {
    uint8_t byte = *reader->next++;
    sum |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) {
      *value = sum;
      return true;
    }
  }
  return fail(reader);
}

static bool read_value(tn_reader *reader, tn_wire_type type, uint64_t *value) {
  if (type == TN_WIRE_VARINT) return read_varint(reader, value);
  if (type != TN_WIRE_FIXED32 && type != TN_WIRE_FIXED64) return fail(reader);
  int size = type == TN_WIRE_FIXED32 ? 4 : 8;
  if (reader->end - reader->next < size) return fail(reader);
  *value = 0;
  for (int i = 0; i < size; i++) *value |= (uint64_t)*reader->next++ << (8 * i);
  return true;
}

bool tn_read_scalar(tn_reader *reader, tn_wire_type type, uint64_t *value) {
  return reader->next != reader->end && read_value(reader, type, value);
}

static tn_str read_since(const tn_reader *reader, const uint8_t *start) {
  return (tn_str){(const char *)start, (size_t)(reader->next - start)};
}

/* Reads one tag and its value. The tags that bracket a group have none. */
static inline bool read_item(tn_reader *reader, tn_field *field) {
  uint64_t tag;
  if (!read_varint(reader, &tag)) return false;
  if (tag >> 3 == 0 || tag >> 3 > LARGEST_FIELD_NUMBER) return fail(reader);
  field->number = (uint32_t)(tag >> 3);
  field->type = (tn_wire_type)(tag & 7);
  field->value = 0;

  const uint8_t *start = reader->next;
  if (field->type == TN_WIRE_BYTES) {
    uint64_t size;
    if (!read_varint(reader, &size)) return false;
    if (size > (uint64_t)(reader->end - reader->next)) return fail(reader);
    start = reader->next;
    reader->next += size;
  } else if ((tag & 7) != GROUP_START && (tag & 7) != GROUP_END) {
    if (!read_value(reader, field->type, &field->value)) return false;
  }
  field->bytes = read_since(reader, start);
  return true;
}

/* No message that Tenon knows has groups, but an unknown field may be one. */
static bool skip_group(tn_reader *reader) {
  tn_field inner;
  for (size_t depth = 1; depth > 0;) {
    if (!read_item(reader, &inner)) return false;
    if ((int)inner.type == GROUP_START) depth++;
    if ((int)inner.type == GROUP_END) depth--;
  }
  return true;
}

bool tn_read_field(tn_reader *reader, tn_field *field) {
  const uint8_t *start = reader->next;
  if (start == reader->end || !read_item(reader, field)) return false;
  if ((int)field->type == GROUP_END) return fail(reader);
  if ((int)field->type == GROUP_START && !skip_group(reader)) return false;
  field->whole = read_since(reader, start);
  return true;
}

bool tn_read_next(tn_reader *reader, uint32_t number, tn_str *bytes) {
  for (tn_field field; tn_read_field(reader, &field);) {
    if (tn_field_is(&field, number, TN_WIRE_BYTES)) {
      *bytes = field.bytes;
      return true;
    }
  }
  return false;
}

tn_status *tn_reader_check(const tn_reader *reader, const char *message_name) {
  if (!reader->failed) return NULL;
  return tn_invalid("not a well-formed binary %s: it is truncated, corrupt or in another format",
                    message_name);
}

tn_status *tn_wire_check(tn_str message, const char *message_name) {
  tn_reader reader = tn_reader_of(message);
  for (tn_field field; tn_read_field(&reader, &field);) continue;
  return tn_reader_check(&reader, message_name);
}

tn_str tn_wire_bytes(tn_str message, uint32_t number) {
  tn_str last = {"", 0};
  tn_reader reader = tn_reader_of(message);
  while (tn_read_next(&reader, number, &last)) continue;
  return last;
}

uint64_t tn_wire_varint(tn_str message, uint32_t number) {
  uint64_t last = 0;
  tn_reader reader = tn_reader_of(message);
  for (tn_field field; tn_read_field(&reader, &field);) {
    if (tn_field_is(&field, number, TN_WIRE_VARINT)) last = field.value;
  }
  return last;
}

int tn_wire_count(tn_str message, uint32_t number) {
  int count = 0;
  tn_reader reader = tn_reader_of(message);
  for (tn_str bytes; count < INT32_MAX && tn_read_next(&reader, number, &bytes);) count++;
  return count;
}

float tn_wire_float(uint64_t bits) {
  uint32_t narrow = (uint32_t)bits;
  float value;
  memcpy(&value, &narrow, sizeof value);
  return value;
}

tn_repeated tn_repeated_of(tn_str message, uint32_t number, tn_wire_type type) {
  return (tn_repeated){.fields = tn_reader_of(message), .number = number, .type = type};
}

bool tn_read_repeated(tn_repeated *repeated, uint64_t *value) {
  while (!tn_read_scalar(&repeated->values, repeated->type, value)) {
    if (repeated->values.failed) return fail(&repeated->fields);
    tn_field field;
    if (!tn_read_field(&repeated->fields, &field)) return false;
    if (tn_field_repeats(&field, repeated->number, repeated->type)) {
      repeated->values = tn_reader_of(field.bytes);
    }
  }
  return true;
}
