#include "base/str.h"

#include <locale.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

int tn_str_compare(tn_str a, tn_str b) {
  size_t common = a.size < b.size ? a.size : b.size;
  int order = common ? memcmp(a.data, b.data, common) : 0;
  return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool tn_str_starts_with(tn_str text, const char *prefix) {
  size_t size = strlen(prefix);
  return text.size >= size && tn_str_is((tn_str){text.data, size}, prefix);
}

bool tn_str_ends_with(tn_str text, const char *suffix) {
  size_t size = strlen(suffix);
  return text.size >= size && (!size || memcmp(text.data + text.size - size, suffix, size) == 0);
}

tn_str tn_str_cut(tn_str *rest, char separator) {
  tn_str head = *rest;
  const char *found = head.size ? memchr(head.data, separator, head.size) : NULL;
  if (!found) {
    *rest = (tn_str){NULL, 0};
    return head;
  }
  head.size = (size_t)(found - head.data);
  *rest = (tn_str){found + 1, rest->size - head.size - 1};
  return head;
}

bool tn_str_to_int(tn_str text, int64_t *value) {
  bool negative = text.size && text.data[0] == '-';
  if (text.size == (size_t)negative) return false;
  int64_t sum = 0;
  for (size_t i = negative; i < text.size; i++) {
    int digit = text.data[i] - '0';
    if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
        __builtin_add_overflow(sum, negative ? -digit : digit, &sum)) {
      return false;
    }
  }
  *value = sum;
  return true;
}

static locale_t plain_locale;

static void make_plain_locale(void) {
  plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* Switches this thread alone to the "C" locale, and returns the locale to go back to. */
static locale_t enter_plain_locale(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_plain_locale);
  return uselocale(plain_locale);
}

double tn_parse_double(const char *text, char **end) {
  locale_t previous = enter_plain_locale();
  double value = strtod(text, end);
  uselocale(previous);
  return value;
}

int tn_format_double(char *text, size_t size, int precision, double value) {
  locale_t previous = enter_plain_locale();
  int length = snprintf(text, size, "%.*g", precision, value);
  uselocale(previous);
  return length;
}

char *tn_bytes_extend(tn_bytes *bytes, size_t size) {
  enum { LEAST_CAPACITY = 64 };
  size_t needed = bytes->size + size + 1;
  if (needed < LEAST_CAPACITY) needed = LEAST_CAPACITY;
  if (bytes->failed || size > PTRDIFF_MAX ||
      !tn_reserve(&bytes->data, &bytes->capacity, needed, 1)) {
    bytes->failed = true;
    return NULL;
  }
  char *added = bytes->data + bytes->size;
  bytes->size += size;
  added[size] = '\0';
  return added;
}

void tn_bytes_append(tn_bytes *bytes, const void *data, size_t size) {
  char *added = tn_bytes_extend(bytes, size);
  if (added && size) memcpy(added, data, size);
}

void tn_bytes_append_str(tn_bytes *bytes, tn_str text) {
  tn_bytes_append(bytes, text.data, text.size);
}

void tn_bytes_printf(tn_bytes *bytes, const char *format, ...) {
  locale_t previous = enter_plain_locale();
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *added = tn_bytes_extend(bytes, length < 0 ? SIZE_MAX : (size_t)length);
  if (added) {
    va_start(arguments, format);
    (void)vsnprintf(added, (size_t)length + 1, format, arguments);
    va_end(arguments);
  }
  uselocale(previous);
}

void tn_bytes_free(tn_bytes *bytes) {
  tn_free(bytes->data);
  *bytes = (tn_bytes){0};
}
