/* Looks into protocol buffers without the library's help, and reads fixtures. */
#include "support.h"

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };

typedef struct cursor {
  const TF_Buffer *message;
  size_t position;
  uint64_t value; /* Of the field just passed: the integer, or the length of its bytes. */
} cursor;

TF_Buffer *buffer_of(const void *data, size_t size) {
  return keep_buffer(TF_NewBufferFromString(data, size));
}

bool buffer_contains(const TF_Buffer *buffer, const char *text) {
  return buffer->length > 0 && memmem(buffer->data, buffer->length, text, strlen(text)) != NULL;
}

const char *text_of(const TF_Buffer *buffer) {
  return buffer->length > 0 ? format("%.*s", (int)buffer->length, (const char *)buffer->data) : "";
}

void check_bytes(const TF_Buffer *buffer, const char *expected, size_t size) {
  assert_int_equal(buffer->length, size);
  assert_memory_equal(buffer->data, expected, size);
}

static uint64_t read_varint(cursor *at) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && at->position < at->message->length; shift += 7) {
    uint8_t byte = ((const uint8_t *)at->message->data)[at->position++];
    value |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  fail_msg("a varint does not end");
  return 0;
}

/* Moves past the next field with this number, if there is one. */
static bool pass_field(cursor *at, int number) {
  while (at->position < at->message->length) {
    uint64_t tag = read_varint(at);
    uint64_t kind = tag & 7;
    if (kind == VARINT || kind == DELIMITED) {
      at->value = read_varint(at);
    } else {
      assert_true(kind == FIXED32 || kind == FIXED64);
      at->value = kind == FIXED32 ? 4 : 8;
    }
    if (kind != VARINT) at->position += at->value;
    assert_true(at->position <= at->message->length);
    if (tag >> 3 == (uint64_t)number) return true;
  }
  return false;
}

static TF_Buffer *passed_bytes(const cursor *at) {
  return buffer_of((const char *)at->message->data + at->position - at->value, at->value);
}

int count_fields(const TF_Buffer *message, int number) {
  int count = 0;
  for (cursor at = {.message = message}; pass_field(&at, number);) count++;
  return count;
}

int64_t int_field(const TF_Buffer *message, int number) {
  cursor at = {.message = message};
  return pass_field(&at, number) ? (int64_t)at.value : 0;
}

const TF_Buffer *field(const TF_Buffer *message, int number, int occurrence) {
  assert_non_null(message);
  cursor at = {.message = message};
  for (int i = 0; i <= occurrence; i++) {
    if (!pass_field(&at, number)) fail_msg("field %d occurs only %d times", number, i);
  }
  return passed_bytes(&at);
}

const TF_Buffer *named_field(const TF_Buffer *message, int number, const char *name) {
  assert_non_null(message);
  for (cursor at = {.message = message}; pass_field(&at, number);) {
    const TF_Buffer *entry = passed_bytes(&at);
    if (strcmp(text_of(field(entry, 1, 0)), name) == 0) return entry;
  }
  return NULL;
}

const char *fixture_path(const char *name) {
  const char *folder = getenv("TENON_FIXTURES");
  if (!folder) fail_msg("set TENON_FIXTURES to a folder that make_fixtures.py has filled");
  return format("%s/%s", folder, name);
}

TF_Buffer *read_fixture(const char *name) {
  static char bytes[1 << 20];
  FILE *file = fopen(fixture_path(name), "rb");
  assert_non_null(file);
  size_t size = fread(bytes, 1, sizeof bytes, file);
  assert_int_equal(fclose(file), 0);
  assert_true(size < sizeof bytes);
  return buffer_of(bytes, size);
}
