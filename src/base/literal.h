/* Values spelled as C and the protocol buffer text format spell them, whatever the locale is. */
#ifndef TENON_BASE_LITERAL_H
#define TENON_BASE_LITERAL_H

#include "base/str.h"

/* A hexadecimal digit's value, or 16 for any other character. */
unsigned tn_digit_value(char c);

/* With C's escapes. Bytes past ASCII are escaped in octal unless `keep_utf8`. */
void tn_append_escaped(tn_bytes *out, tn_str text, bool keep_utf8);

/* With 6 or 15 significant digits if those read back exactly, and else with 9 or 17. */
void tn_append_float(tn_bytes *out, float value);
void tn_append_double(tn_bytes *out, double value);

#endif
