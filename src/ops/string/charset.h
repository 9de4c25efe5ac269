/* Reading text in a named charset, and the scripts of characters. UTF-8 is read here; the rest is
 * ICU's work, which is loaded on first use because it is large and brings libstdc++. */
#ifndef TENON_OPS_STRING_CHARSET_H
#define TENON_OPS_STRING_CHARSET_H

#include "base/str.h"

enum { TN_REPLACEMENT_CHARACTER = 0xfffd };

typedef struct tn_character {
  uint32_t code_point; /* A substitute, if the bytes are malformed. */
  bool is_malformed;
  size_t size; /* Zero where the bytes before gave several characters. */
} tn_character;

/* The first character of text that is not empty. A malformed one is the longest start of a valid
 * one, or else one byte, as the Unicode standard recommends. */
tn_character tn_utf8_first(tn_str text);

/* For one thread, and not to be moved while it is open. */
typedef struct tn_decoder {
  void *converter; /* NULL for UTF-8. */
  bool met_malformed;
} tn_decoder;

/* Close it whether or not this succeeds. */
tn_status *tn_decoder_open(tn_str charset, tn_decoder *decoder);
void tn_decoder_close(tn_decoder *decoder);

/* As in TensorFlow, a byte order or a shift state carries over from one string to the next. */
tn_character tn_decoder_first(tn_decoder *decoder, tn_str text);

/* ICU's UScriptCode for each code point, or -1 for what is none. */
tn_status *tn_scripts_of(const int32_t *code_points, int64_t count, int32_t *scripts);

#endif
