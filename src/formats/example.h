/* Example and SequenceExample messages, read in place. Both are maps from names to features, and a
 * feature is a list of strings, of floats or of 64-bit integers. */
#ifndef TENON_FORMATS_EXAMPLE_H
#define TENON_FORMATS_EXAMPLE_H

#include "tensor/tensor.h"
#include "wire/reader.h"

/* Field numbers. An Example is a SequenceExample without feature lists. */
enum { TN_EXAMPLE_FEATURES = 1, TN_EXAMPLE_FEATURE_LISTS = 2 };
enum { TN_FEATURE_STRINGS = 1, TN_FEATURE_FLOATS = 2, TN_FEATURE_INTEGERS = 3 };
enum { TN_EXAMPLE_ITEM = 1 }; /* An entry of a map, a step of a feature list, a value of a list. */

/* The entries of one of a message's maps. Of two with one name, the later counts. */
typedef struct tn_example_entries {
  tn_reader message;
  tn_reader map;
  uint32_t map_number;
} tn_example_entries;

tn_example_entries tn_example_entries_of(tn_str message, uint32_t map_number);

/* Gives false at the end, and on malformed input: check `message` after. */
bool tn_example_next(tn_example_entries *entries, tn_str *name, tn_str *value);

typedef struct tn_feature {
  tn_dtype dtype; /* TN_NO_DTYPE if the feature has no list at all. */
  tn_str list;
  int64_t count;
} tn_feature;

/* Checks a Feature message and counts its values. */
tn_status *tn_feature_open(tn_str encoded, tn_feature *feature);

/* Assigns `feature->count` elements of its dtype. */
tn_status *tn_feature_read(const tn_feature *feature, void *elements);

/* Appends the Example that a text in the JSON form of protocol buffers spells. */
tn_status *tn_example_from_json(tn_str json, tn_bytes *example);

#endif
