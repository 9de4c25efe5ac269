/* Writes checkpoints. At every moment a prefix names a whole one: the earlier one if a write fails,
 * and that or the new one if the process is killed. */
#ifndef TENON_FORMATS_CHECKPOINT_WRITER_H
#define TENON_FORMATS_CHECKPOINT_WRITER_H

#include "formats/slice.h"

typedef struct tn_save_item {
  tn_str name;
  const tn_tensor *tensor;
  tn_str slice; /* What part of `name` the tensor is, for tn_slice_parse; empty for all of it. */
} tn_save_item;

/* Writes a V2 checkpoint of one shard, making its folder if need be. */
tn_status *tn_checkpoint_save(const char *prefix, const tn_save_item *items, int count);

/* The same, one item at a time. Free the writer whatever happens: unless it was finished, it then
 * leaves no file. `prefix` is borrowed. */
typedef struct tn_checkpoint_draft tn_checkpoint_writer;

tn_status *tn_checkpoint_writer_new(const char *prefix, tn_checkpoint_writer **out);
tn_status *tn_checkpoint_writer_add(tn_checkpoint_writer *draft, const tn_save_item *item);
tn_status *tn_checkpoint_writer_finish(tn_checkpoint_writer *draft);
void tn_checkpoint_writer_free(tn_checkpoint_writer *draft); /* Accepts NULL. */

tn_status *tn_checkpoint_save_v1(const char *path, const tn_save_item *items, int count);

/* Makes one V2 checkpoint of several, which are removed once it is in place. */
tn_status *tn_checkpoint_merge(const char *const *prefixes, int count, const char *merged_prefix);

#endif
