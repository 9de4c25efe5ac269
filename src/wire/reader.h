/* Reads the protocol buffer wire format in place, a field at a time:
 *
 *   tn_reader reader = tn_reader_of(bytes);
 *   for (tn_field field; tn_read_field(&reader, &field);) {
 *     if (tn_field_is(&field, NAME, TN_WIRE_BYTES)) name = field.bytes;
 *   }
 *   return tn_reader_check(&reader, "NodeDef");
 */
#ifndef TENON_WIRE_READER_H
#define TENON_WIRE_READER_H

#include "base/status.h"
#include "base/str.h"

typedef enum tn_wire_type {
  TN_WIRE_VARINT = 0,
  TN_WIRE_FIXED64 = 1,
  TN_WIRE_BYTES = 2,
  TN_WIRE_FIXED32 = 5,
} tn_wire_type;

typedef struct tn_reader {
  const uint8_t *next;
  const uint8_t *end;
  bool failed; /* Sticks: nothing more is read. */
} tn_reader;

typedef struct tn_field {
  uint32_t number;
  tn_wire_type type;
  uint64_t value; /* Of a varint or a fixed-width field. */
  tn_str bytes;   /* The encoded value, without tag or length. */
  tn_str whole;   /* With them, for keeping unknown fields. */
} tn_field;

static inline tn_reader tn_reader_of(tn_str bytes) {
  const uint8_t *start = (const uint8_t *)bytes.data;
  return (tn_reader){start, bytes.size ? start + bytes.size : start, false};
}

/* These give false at the end, and on malformed input. */
bool tn_read_field(tn_reader *reader, tn_field *field);
bool tn_read_scalar(tn_reader *reader, tn_wire_type type, uint64_t *value);

/* Skips to the next length-delimited field of that number. */
bool tn_read_next(tn_reader *reader, uint32_t number, tn_str *bytes);

/* TN_INVALID_ARGUMENT, naming the message, if the reader met malformed input. */
tn_status *tn_reader_check(const tn_reader *reader, const char *message_name);

static inline bool tn_field_is(const tn_field *field, uint32_t number, tn_wire_type type) {
  return field->number == number && field->type == type;
}

/* Whether the field holds values of a repeated scalar, packed or single. Either way, read them by
 * tn_read_scalar from tn_reader_of(field->bytes). */
static inline bool tn_field_repeats(const tn_field *field, uint32_t number, tn_wire_type type) {
  return field->number == number && (field->type == type || field->type == TN_WIRE_BYTES);
}

/* All the values of a repeated scalar, however they are split among fields. Check `fields` after.
 */
typedef struct tn_repeated {
  tn_reader fields;
  tn_reader values;
  uint32_t number;
  tn_wire_type type;
} tn_repeated;

tn_repeated tn_repeated_of(tn_str message, uint32_t number, tn_wire_type type);
bool tn_read_repeated(tn_repeated *repeated, uint64_t *value);

/* Checks that a message's own fields are well formed, without looking inside them. */
tn_status *tn_wire_check(tn_str message, const char *message_name);

/* Look-ups that do not report malformed input: the last value of a field, or else empty or zero. */
tn_str tn_wire_bytes(tn_str message, uint32_t number);
uint64_t tn_wire_varint(tn_str message, uint32_t number);

/* How many length-delimited fields have that number. */
int tn_wire_count(tn_str message, uint32_t number);

float tn_wire_float(uint64_t bits);

/* A map field is a repeated message of these two. */
enum { TN_MAP_KEY = 1, TN_MAP_VALUE = 2 };

#endif
