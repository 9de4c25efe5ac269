/* Base64 in its URL-safe alphabet, with padding optional. */
#include "base/base64.h"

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

static tn_status *decode(const void *context, tn_str text, tn_bytes *out) {
  (void)context;
  return tn_base64_decode(text, true, out);
}

static tn_status *decode_run(tn_call *c) {
  return tn_output_edited(c, decode, NULL);
}

const tn_op tn_base64_ops[] = {
    {.name = "EncodeBase64",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = tn_infer_unchanged,
     .run = encode_run},
    {.name = "DecodeBase64",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = tn_infer_unchanged,
     .run = decode_run},
    {0},
};
