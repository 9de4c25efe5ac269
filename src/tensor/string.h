/* The element of a string tensor: TF_TString itself, since callers read and write these in place.
 */
#ifndef TENON_TENSOR_STRING_H
#define TENON_TENSOR_STRING_H

#include "base/status.h"
#include "base/str.h"

/* Zeroed is empty. The low two bits of the first byte say which form the 24 bytes have. */
typedef union tn_string {
  struct {
    uint8_t tagged_size;
    char text[23];
  } small;
  struct {
    size_t tagged_size;
    size_t capacity;
    char *text; /* From malloc: the inline functions of the public header free and grow it. */
  } large;
  struct {
    uint32_t tagged_size;
    uint32_t distance; /* From this element to its text. */
  } offset;
  struct {
    size_t tagged_size;
    const char *text;
  } view;
} tn_string;

tn_str tn_string_get(const tn_string *string);

/* Replaces the string with a copy of `text`, which does not point into it. */
tn_status *tn_string_set(tn_string *string, tn_str text);

/* Replaces the string with `size` unwritten bytes, and a NUL, for the caller to fill. */
tn_status *tn_string_allocate(tn_string *string, size_t size, char **text);

/* Leaves the string empty. */
void tn_string_clear(tn_string *string);

#endif
