/* Regular expressions with RE2's syntax and meaning. Text is UTF-8; nothing matches a byte that is
 * not part of a valid character. A match that takes too long gives TN_RESOURCE_EXHAUSTED. */
#ifndef TENON_OPS_STRING_REGEX_H
#define TENON_OPS_STRING_REGEX_H

#include "tensor/tensor.h"

/* Threads may share one. */
typedef struct tn_regex tn_regex;

/* The caller releases *out by tn_object_release. */
tn_status *tn_regex_compile(tn_str pattern, tn_regex **out);

/* For each string, whether the whole of it matches. */
tn_status *tn_regex_match(const tn_regex *regex, const tn_tensor *strings, bool *matches);

/* Replaces the first match in each string, or all. In `rewrite`, \0 to \9 stand for groups. */
tn_status *tn_regex_replace(const tn_regex *regex, const tn_tensor *strings, tn_str rewrite,
                            bool all, tn_string *results);

#endif
