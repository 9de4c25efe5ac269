#include "base/base64.h"

/* Without branches on the kind of digit, which would be mispredicted. -1 for any other byte. */
static int digit_value(unsigned digit, bool is_url_safe) {
  int value = -1;
  value += (digit - 'A' < 26) * (int)(digit - 'A' + 1);
  value += (digit - 'a' < 26) * (int)(digit - 'a' + 27);
  value += (digit - '0' < 10) * (int)(digit - '0' + 53);
  value += (digit == '-' || (digit == '+' && !is_url_safe)) * 63;
  value += (digit == '_' || (digit == '/' && !is_url_safe)) * 64;
  return value;
}

tn_status *tn_base64_decode(tn_str text, bool is_url_safe, tn_bytes *out) {
  if (text.size % 4 == 0 && tn_str_ends_with(text, "=")) {
    text.size -= tn_str_ends_with(text, "==") ? 2 : 1;
  }
  if (text.size % 4 == 1) return tn_invalid("%zu digits of base64 make no whole bytes", text.size);
  char *byte = tn_bytes_extend(out, text.size * 3 / 4);
  if (!byte) return tn_out_of_memory();
  uint32_t bits = 0;
  int held = 0;
  for (size_t i = 0; i < text.size; i++) {
    uint8_t digit = (uint8_t)text.data[i];
    int value = digit_value(digit, is_url_safe);
    if (value < 0) {
      return tn_invalid("byte %zu, 0x%02x, is not %s", i, digit,
                        is_url_safe ? "URL-safe base64, which has - and _ for + and /" : "base64");
    }
    bits = bits << 6 | (uint32_t)value;
    held += 6;
    if (held < 8) continue;
    held -= 8;
    *byte++ = (char)(bits >> held);
  }
  return NULL;
}
