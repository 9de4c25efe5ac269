/* Borrowed byte strings, and a buffer that builds them. */
#ifndef TENON_BASE_STR_H
#define TENON_BASE_STR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/status.h"

/* Not NUL-terminated. Print with "%.*s" and TN_STR_ARGS. */
typedef struct tn_str {
  const char *data;
  size_t size;
} tn_str;

#define TN_STR_ARGS(text) (int)(text).size, (text).data

static inline tn_str tn_str_of(const char *text) {
  return (tn_str){text, strlen(text)};
}

static inline bool tn_str_equal(tn_str a, tn_str b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool tn_str_is(tn_str a, const char *b) {
  return tn_str_equal(a, tn_str_of(b));
}

static inline bool tn_same(const char *a, const char *b) {
  return strcmp(a, b) == 0;
}

int tn_str_compare(tn_str a, tn_str b);
bool tn_str_starts_with(tn_str text, const char *prefix);
bool tn_str_ends_with(tn_str text, const char *suffix);

/* Returns what precedes the first `separator` and leaves what follows it in *rest. Without one,
 * returns everything and sets rest->data to NULL. */
tn_str tn_str_cut(tn_str *rest, char separator);

/* Reads a whole string of decimal digits, with an optional minus sign. */
bool tn_str_to_int(tn_str text, int64_t *value);

/* strtod and snprintf's "%.*g", whatever the caller's locale is. */
double tn_parse_double(const char *text, char **end);
int tn_format_double(char *text, size_t size, int precision, double value);

/* Zeroed is empty and ready. A failed allocation sticks and makes later appends do nothing, so
 * check once, at the end. The data is NUL-terminated unless it is NULL. */
typedef struct tn_bytes {
  char *data;
  size_t size;
  size_t capacity;
  bool failed;
} tn_bytes;

/* Lengthens the buffer and returns the new, unwritten part, or NULL. */
char *tn_bytes_extend(tn_bytes *bytes, size_t size);
void tn_bytes_append(tn_bytes *bytes, const void *data, size_t size);
void tn_bytes_append_str(tn_bytes *bytes, tn_str text);
void tn_bytes_printf(tn_bytes *bytes, const char *format, ...) TN_PRINTF(2, 3); /* "C" locale. */
void tn_bytes_free(tn_bytes *bytes);

static inline tn_status *tn_bytes_check(const tn_bytes *bytes) {
  return bytes->failed ? tn_out_of_memory() : NULL;
}

static inline tn_str tn_bytes_str(const tn_bytes *bytes) {
  return (tn_str){bytes->data ? bytes->data : "", bytes->size};
}

#endif
