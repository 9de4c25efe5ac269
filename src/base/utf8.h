/* UTF-8. Overlong forms, surrogates and values past TN_MAX_CODE_POINT are not valid. */
#ifndef TENON_BASE_UTF8_H
#define TENON_BASE_UTF8_H

#include "base/str.h"

enum { TN_MAX_CODE_POINT = 0x10ffff };

static inline bool tn_is_surrogate(uint32_t code_point) {
  return code_point >= 0xd800 && code_point <= 0xdfff;
}

static inline bool tn_utf8_is_continuation(char byte) {
  return ((uint8_t)byte & 0xc0) == 0x80;
}

/* The size of the first character, or 0 if `text` does not start with a valid one. */
size_t tn_utf8_decode(tn_str text, uint32_t *code_point);

/* The size of the longest valid prefix. */
size_t tn_utf8_valid_size(tn_str text);

void tn_utf8_append(tn_bytes *out, uint32_t code_point);

#endif
