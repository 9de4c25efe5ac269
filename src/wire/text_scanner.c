#include "wire/text_scanner.h"

#include <math.h>

#include "base/literal.h"
#include "base/utf8.h"

enum { MAX_WORD = 511 }; /* Room for any double, written without an exponent. */

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static int lower(char c) {
  return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool tn_scan_is_done(tn_scanner *scanner) {
  for (bool in_comment = false; scanner->next < scanner->end; scanner->next++) {
    char c = *scanner->next;
    in_comment = c == '#' || (in_comment && c != '\n');
    if (!in_comment && c != ' ' && (c < '\t' || c > '\r')) break;
  }
  scanner->token = scanner->next;
  return scanner->next == scanner->end;
}

static bool take(tn_scanner *scanner, char c) {
  if (scanner->next == scanner->end || *scanner->next != c) return false;
  scanner->next++;
  return true;
}

bool tn_scan_symbol(tn_scanner *scanner, char symbol) {
  return !tn_scan_is_done(scanner) && take(scanner, symbol);
}

tn_str tn_scan_word(tn_scanner *scanner) {
  bool is_number = !tn_scan_is_done(scanner) && (is_digit(*scanner->next) || *scanner->next == '.');
  for (; scanner->next < scanner->end && scanner->next - scanner->token < MAX_WORD;
       scanner->next++) {
    char c = *scanner->next;
    bool signs_exponent = is_number && (c == '+' || c == '-') && lower(scanner->next[-1]) == 'e';
    if (!is_letter(c) && !is_digit(c) && c != '.' && !signs_exponent) break;
  }
  return (tn_str){scanner->token, (size_t)(scanner->next - scanner->token)};
}

/* Reads up to `most` digits, and returns how many there were. */
static int take_digits(tn_scanner *scanner, unsigned base, int most, uint32_t *value) {
  int count = 0;
  *value = 0;
  while (count < most && scanner->next < scanner->end && tn_digit_value(*scanner->next) < base) {
    *value = *value * base + tn_digit_value(*scanner->next++);
    count++;
  }
  return count;
}

static tn_status *scan_code_point(tn_scanner *scanner, int digits, tn_bytes *out) {
  uint32_t value, low;
  if (take_digits(scanner, 16, digits, &value) < digits || value > TN_MAX_CODE_POINT) {
    return tn_invalid("a Unicode escape needs %d hexadecimal digits, up to 10ffff", digits);
  }
  tn_scanner ahead = *scanner;
  if (value >> 10 == 0xd800 >> 10 && take(&ahead, '\\') && take(&ahead, 'u') &&
      take_digits(&ahead, 16, 4, &low) == 4 && low >> 10 == 0xdc00 >> 10) {
    value = 0x10000 + ((value & 0x3ff) << 10 | (low & 0x3ff)); /* A pair of surrogates. */
    *scanner = ahead;
  }
  tn_utf8_append(out, value);
  return NULL;
}

/* What follows a backslash. */
static tn_status *scan_escape(tn_scanner *scanner, tn_bytes *out) {
  static const char letters[] = "abfnrtv\\?'\"";
  static const char meanings[] = "\a\b\f\n\r\t\v\\?'\"";
  uint32_t value;
  if (take_digits(scanner, 8, 3, &value)) {
    tn_bytes_append(out, &(uint8_t){(uint8_t)value}, 1);
    return NULL;
  }
  if (take(scanner, 'x')) {
    if (!take_digits(scanner, 16, 2, &value)) return tn_invalid("\\x needs a hexadecimal digit");
    tn_bytes_append(out, &(uint8_t){(uint8_t)value}, 1);
    return NULL;
  }
  if (take(scanner, 'u')) return scan_code_point(scanner, 4, out);
  if (take(scanner, 'U')) return scan_code_point(scanner, 8, out);
  for (int i = 0; letters[i]; i++) {
    if (!take(scanner, letters[i])) continue;
    tn_bytes_append(out, &meanings[i], 1);
    return NULL;
  }
  return tn_invalid("the string holds an unknown escape");
}

/* What follows an opening quote. */
static tn_status *scan_literal(tn_scanner *scanner, char quote, tn_bytes *out) {
  for (;;) {
    const char *start = scanner->next, *at = start;
    while (at < scanner->end && *at != quote && *at != '\\' && *at != '\n' && *at != '\0') at++;
    tn_bytes_append(out, start, (size_t)(at - start));
    scanner->next = at;
    if (take(scanner, quote)) return NULL;
    if (!take(scanner, '\\')) return tn_invalid("the string is not closed on its line");
    TN_TRY(scan_escape(scanner, out));
  }
}

tn_status *tn_scan_string(tn_scanner *scanner, tn_bytes *out) {
  bool found = false;
  while (tn_scan_symbol(scanner, '"') || tn_scan_symbol(scanner, '\'')) {
    TN_TRY(scan_literal(scanner, scanner->next[-1], out));
    found = true;
  }
  return found ? NULL : tn_invalid("expected a string in quotes");
}

/* Decimal, octal or hexadecimal, of a type whose greatest value is `most`. */
static bool read_integer(tn_str word, bool negative, uint64_t most, uint64_t *bits) {
  unsigned base = 10;
  size_t at = 0;
  if (word.size > 1 && word.data[0] == '0') {
    base = lower(word.data[1]) == 'x' ? 16 : 8;
    at = base == 16 ? 2 : 1;
  }
  if (at == word.size) return false;
  uint64_t value = 0;
  for (; at < word.size; at++) {
    unsigned digit = tn_digit_value(word.data[at]);
    if (digit >= base || value > (UINT64_MAX - digit) / base) return false;
    value = value * base + digit;
  }
  *bits = negative ? 0 - value : value;
  return value <= most + negative;
}

static bool is_spelled(tn_str word, const char *lower_case) {
  if (word.size != strlen(lower_case)) return false;
  for (size_t i = 0; i < word.size; i++) {
    if (lower(word.data[i]) != lower_case[i]) return false;
  }
  return true;
}

static bool read_magnitude(tn_str word, double *value) {
  if (word.size == 0) return false;
  if (is_letter(word.data[0])) {
    *value = is_spelled(word, "nan") ? NAN : INFINITY;
    return is_spelled(word, "nan") || is_spelled(word, "inf") || is_spelled(word, "infinity");
  }
  bool has_base = word.size > 1 && word.data[0] == '0' &&
                  (is_digit(word.data[1]) || lower(word.data[1]) == 'x');
  if (has_base) return false;
  if (lower(word.data[word.size - 1]) == 'f') word.size--;
  char text[MAX_WORD + 1], *end;
  memcpy(text, word.data, word.size);
  text[word.size] = '\0';
  *value = tn_parse_double(text, &end);
  return end == text + word.size;
}

static bool read_real(tn_str word, bool negative, bool is_float, uint64_t *bits) {
  union {
    double value;
    uint64_t bits;
  } wide;
  if (!read_magnitude(word, &wide.value)) return false;
  if (negative) wide.value = -wide.value;
  union {
    float value;
    uint32_t bits;
  } narrow = {(float)wide.value};
  *bits = is_float ? narrow.bits : wide.bits;
  return true;
}

static bool read_bool(tn_str word, uint64_t *bits) {
  static const char *const names[] = {"false", "true", "False", "True", "f", "t"};
  for (int i = 0; i < TN_COUNT(names); i++) {
    *bits = (uint64_t)i % 2;
    if (tn_str_is(word, names[i])) return true;
  }
  return read_integer(word, false, 1, bits);
}

static bool read_enum(tn_str word, bool negative, const tn_schema_enum *type, uint64_t *bits) {
  for (int i = 0; i < type->value_count && !negative; i++) {
    *bits = (uint64_t)(int64_t)type->values[i].number;
    if (tn_str_is(word, type->values[i].name)) return true;
  }
  return read_integer(word, negative, INT32_MAX, bits);
}

static bool read_scalar(tn_str word, bool negative, const tn_schema_field *field, uint64_t *bits) {
  switch (field->type) {
    case TN_PROTO_FLOAT:
    case TN_PROTO_DOUBLE:
      return read_real(word, negative, field->type == TN_PROTO_FLOAT, bits);
    case TN_PROTO_BOOL:
      return !negative && read_bool(word, bits);
    case TN_PROTO_ENUM:
      return read_enum(word, negative, &tn_schema_enums[field->target], bits);
    case TN_PROTO_INT32:
      return read_integer(word, negative, INT32_MAX, bits);
    case TN_PROTO_INT64:
    case TN_PROTO_SINT64:
      return read_integer(word, negative, INT64_MAX, bits);
    case TN_PROTO_UINT32:
      return !negative && read_integer(word, false, UINT32_MAX, bits);
    default:
      return !negative && read_integer(word, false, UINT64_MAX, bits);
  }
}

tn_status *tn_scan_scalar(tn_scanner *scanner, const tn_schema_field *field, uint64_t *bits) {
  bool negative = tn_scan_symbol(scanner, '-');
  tn_str word = tn_scan_word(scanner);
  if (word.size == 0) return tn_invalid("expected a value for '%s'", field->name);
  if (word.size == MAX_WORD || !read_scalar(word, negative, field, bits)) {
    return tn_invalid("'%s%.*s' is not a value that '%s' can have", negative ? "-" : "",
                      TN_STR_ARGS(word), field->name);
  }
  if (field->type == TN_PROTO_SINT64) *bits = *bits << 1 ^ (0 - (*bits >> 63));
  return NULL;
}
