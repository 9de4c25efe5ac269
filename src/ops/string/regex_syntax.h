/* RE2's syntax, which TensorFlow's ops take, rewritten for PCRE2. */
#ifndef TENON_OPS_STRING_REGEX_SYNTAX_H
#define TENON_OPS_STRING_REGEX_SYNTAX_H

#include "base/str.h"

/* Refuses what RE2 refuses, and appends a pattern that means the same to PCRE2 under the options
 * of regex.c. Unknown class names are left for PCRE2 to refuse. */
tn_status *tn_regex_translate(tn_str pattern, tn_bytes *out);

#endif
