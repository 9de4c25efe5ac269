/* Base64 in its URL-safe alphabet, with padding optional. */
#include "ops/string/convert.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

static tn_status *encode(const void *context, tn_str text, tn_bytes *out) {
  bool pads = *(const bool *)context;
  size_t size = pads ? (text.size + 2) / 3 * 4 : (text.size * 4 + 2) / 3;
  char *digit = tn_bytes_extend(out, size);
  if (!digit) return tn_out_of_memory();
  const char *end = digit + size;
  uint32_t bits = 0;
  int held = 0;
  for (size_t i = 0; i < text.size; i++) {
    bits = bits << 8 | (uint8_t)text.data[i];
    for (held += 8; held >= 6; held -= 6) *digit++ = alphabet[bits >> (held - 6) & 63];
  }
  if (held) *digit++ = alphabet[bits << (6 - held) & 63];
  while (digit < end) *digit++ = '=';
  return NULL;
}

static tn_status *encode_run(tn_call *c) {
  bool pads = tn_attr_bool(tn_call_attrs(c), "pad");
  return tn_output_edited(c, encode, &pads);
}

/* For each byte, its value as a digit, or -1. */
typedef struct digit_values {
  int16_t of[UINT8_MAX + 1];
} digit_values;

static tn_status *decode_prepare(tn_kernel *kernel) {
  digit_values *values = kernel->state;
  memset(values, -1, sizeof *values);
  for (int16_t i = 0; alphabet[i]; i++) values->of[(uint8_t)alphabet[i]] = i;
  return NULL;
}

static tn_status *decode(const void *context, tn_str text, tn_bytes *out) {
  const digit_values *values = context;
  if (text.size % 4 == 0 && tn_str_ends_with(text, "=")) {
    text.size -= tn_str_ends_with(text, "==") ? 2 : 1;
  }
  if (text.size % 4 == 1) return tn_invalid("%zu digits of base64 make no whole bytes", text.size);
  char *byte = tn_bytes_extend(out, text.size * 3 / 4);
  if (!byte) return tn_out_of_memory();
  uint32_t bits = 0;
  int held = 0;
  for (size_t i = 0; i < text.size; i++) {
    int value = values->of[(uint8_t)text.data[i]];
    if (value < 0) {
      return tn_invalid("byte %zu, 0x%02x, is not URL-safe base64, which has - and _ for + and /",
                        i, (uint8_t)text.data[i]);
    }
    bits = bits << 6 | (uint32_t)value;
    held += 6;
    if (held < 8) continue;
    held -= 8;
    *byte++ = (char)(bits >> held);
  }
  return NULL;
}

static tn_status *decode_run(tn_call *c) {
  return tn_output_edited(c, decode, tn_state(c));
}

const tn_op tn_base64_ops[] = {
    {.name = "EncodeBase64",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = tn_infer_unchanged,
     .run = encode_run},
    {.name = "DecodeBase64",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = tn_infer_unchanged,
     .state_size = sizeof(digit_values),
     .prepare = decode_prepare,
     .run = decode_run},
    {0},
};
