#include "base/utf8.h"

/* The least code point that takes as many bytes as the index. */
static const uint32_t least_of_size[] = {0, 0, 0x80, 0x800, 0x10000};

size_t tn_utf8_decode(tn_str text, uint32_t *code_point) {
  if (text.size == 0) return 0;
  uint32_t value = (uint8_t)text.data[0];
  *code_point = value;
  if (value < 0x80) return 1;

  size_t size = 2 + (size_t)(value >= 0xe0) + (size_t)(value >= 0xf0);
  if (value < 0xc0 || value >= 0xf8 || size > text.size) return 0;
  value &= 0x7fU >> size;
  for (size_t i = 1; i < size; i++) {
    if (!tn_utf8_is_continuation(text.data[i])) return 0;
    value = value << 6 | ((uint8_t)text.data[i] & 0x3f);
  }
  if (value < least_of_size[size] || value > TN_MAX_CODE_POINT || tn_is_surrogate(value)) return 0;
  *code_point = value;
  return size;
}

size_t tn_utf8_valid_size(tn_str text) {
  size_t at = 0;
  while (at < text.size) {
    uint64_t word;
    if (text.size - at >= sizeof word) {
      memcpy(&word, text.data + at, sizeof word);
      if (!(word & 0x8080808080808080U)) {
        at += sizeof word;
        continue;
      }
    }
    uint32_t code_point;
    size_t size = tn_utf8_decode((tn_str){text.data + at, text.size - at}, &code_point);
    if (size == 0) break;
    at += size;
  }
  return at;
}

void tn_utf8_append(tn_bytes *out, uint32_t code_point) {
  size_t size = 4;
  while (code_point < least_of_size[size]) size--;
  uint8_t bytes[4];
  for (size_t i = size - 1; i > 0; i--) {
    bytes[i] = 0x80 | (code_point & 0x3f);
    code_point >>= 6;
  }
  bytes[0] = (uint8_t)(size == 1 ? code_point : code_point | 0xff00U >> size);
  tn_bytes_append(out, bytes, size);
}
