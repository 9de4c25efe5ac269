#include "base/literal.h"

#include <float.h>
#include <math.h>

unsigned tn_digit_value(char c) {
  if (c >= '0' && c <= '9') return (unsigned)(c - '0');
  if (c >= 'a' && c <= 'f') return (unsigned)(c - 'a' + 10);
  if (c >= 'A' && c <= 'F') return (unsigned)(c - 'A' + 10);
  return 16;
}

void tn_append_escaped(tn_bytes *out, tn_str text, bool keep_utf8) {
  static const char special[] = "\n\r\t\"'\\";
  static const char letters[] = "nrt\"'\\";
  for (size_t i = 0; i < text.size; i++) {
    uint8_t byte = (uint8_t)text.data[i];
    const char *found = byte ? strchr(special, byte) : NULL;
    if (found) {
      tn_bytes_append(out, (char[]){'\\', letters[found - special]}, 2);
    } else if (byte < ' ' || byte == 0x7f || (byte > 0x7f && !keep_utf8)) {
      uint8_t octal[] = {'\\', '0' + (byte >> 6), '0' + (byte >> 3 & 7), '0' + (byte & 7)};
      tn_bytes_append(out, octal, sizeof octal);
    } else {
      tn_bytes_append(out, &byte, 1);
    }
  }
}

static void append_real(tn_bytes *out, double value, bool is_float) {
  char text[32];
  tn_format_double(text, sizeof text, is_float ? FLT_DIG : DBL_DIG, value);
  double parsed = tn_parse_double(text, NULL);
  if (!isnan(value) && (is_float ? (float)parsed : parsed) != value) {
    tn_format_double(text, sizeof text, is_float ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG, value);
  }
  tn_bytes_append_str(out, tn_str_of(text));
}

void tn_append_float(tn_bytes *out, float value) {
  append_real(out, value, true);
}

void tn_append_double(tn_bytes *out, double value) {
  append_real(out, value, false);
}
