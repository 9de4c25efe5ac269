#include "tensor/string.h"

#include "base/alloc.h"

enum { SMALL, LARGE, OFFSET, VIEW, TAG_BITS = 2, TAG_MASK = 3, SMALL_CAPACITY = 22 };

_Static_assert(sizeof(tn_string) == 24, "the layout of TF_TString");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "tags and tensor files are little-endian");

static int form_of(const tn_string *string) {
  return string->small.tagged_size & TAG_MASK;
}

tn_str tn_string_get(const tn_string *string) {
  switch (form_of(string)) {
    case SMALL:
      return (tn_str){string->small.text, (size_t)string->small.tagged_size >> TAG_BITS};
    case LARGE:
      return (tn_str){string->large.text, string->large.tagged_size >> TAG_BITS};
    case OFFSET:
      return (tn_str){(const char *)string + string->offset.distance,
                      string->offset.tagged_size >> TAG_BITS};
    default:
      return (tn_str){string->view.text, string->view.tagged_size >> TAG_BITS};
  }
}

tn_status *tn_string_allocate(tn_string *string, size_t size, char **text) {
  tn_string_clear(string);
  if (size <= SMALL_CAPACITY) {
    string->small.tagged_size = (uint8_t)(size << TAG_BITS | SMALL);
    *text = string->small.text;
    return NULL;
  }
  size_t capacity = size | 15; /* With the NUL, a multiple of 16. */
  *text = size > SIZE_MAX >> TAG_BITS ? NULL : tn_alloc(capacity + 1);
  if (!*text) return tn_out_of_memory();
  (*text)[size] = '\0';
  *string = (tn_string){.large = {size << TAG_BITS | LARGE, capacity, *text}};
  return NULL;
}

tn_status *tn_string_set(tn_string *string, tn_str text) {
  char *copy;
  TN_TRY(tn_string_allocate(string, text.size, &copy));
  if (text.size) memcpy(copy, text.data, text.size);
  return NULL;
}

void tn_string_clear(tn_string *string) {
  if (form_of(string) == LARGE) tn_free(string->large.text);
  memset(string, 0, sizeof *string);
}
