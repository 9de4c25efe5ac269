/* Records that remember where they were read. A scalar string keeps that through every stage that
 * passes it on as it is, so that a function that fails on it can name the file and the offset. */
#ifndef TENON_OPS_DATA_RECORD_H
#define TENON_OPS_DATA_RECORD_H

#include "ops/data/dataset.h"

typedef struct tn_record_origin {
  const tn_tensor *file_names;
  int64_t file;
  uint64_t offset;
} tn_record_origin;

/* A scalar that holds a copy of `text`, and retains the file names. */
tn_status *tn_record_new(tn_str text, tn_record_origin origin, tn_tensor **out);

/* A reference to what the first record in an element remembers, or NULL. Release it as an object.
 */
typedef struct tn_record tn_record;
tn_record *tn_record_in(tn_element element);

/* Consumes a failure, and returns it with the record's place before its message. */
TN_FAILS tn_status *tn_record_annotate(const tn_record *record, tn_status *failure);

#endif
