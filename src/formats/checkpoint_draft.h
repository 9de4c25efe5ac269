/* What the writers of checkpoints share. A draft is a checkpoint that is being written: the list of
 * its tensors, and its shards under temporary names. */
#ifndef TENON_FORMATS_CHECKPOINT_DRAFT_H
#define TENON_FORMATS_CHECKPOINT_DRAFT_H

#include "formats/checkpoint_format.h"
#include "formats/checkpoint_writer.h"
#include "formats/staged_file.h"

typedef struct tn_checkpoint_draft {
  const char *prefix;
  tn_catalog catalog;
  int shard_count;
  tn_staged_file *shards; /* In the catalog's arena. */
  tn_bytes buffer;
  bool is_durable; /* What was last committed would outlast a loss of power. */
} tn_checkpoint_draft;

/* Removes the files that were not published. */
void tn_checkpoint_draft_free(tn_checkpoint_draft *draft);

/* Gives the shape of the tensor that an item belongs to, and its place there. */
tn_status *tn_save_item_check(const tn_save_item *item, tn_shape *whole, tn_slice *slice);

/* These list stored elements under a key, and a slice under its tensor's name. */
tn_status *tn_checkpoint_draft_add_entry(tn_checkpoint_draft *draft, tn_str key, tn_dtype dtype,
                                         const tn_shape *shape, tn_placement placement);
tn_status *tn_checkpoint_draft_list_slice(tn_checkpoint_draft *draft, tn_str name, tn_dtype dtype,
                                          const tn_shape *whole, const tn_slice *slice);

/* Moves what the buffer holds into the arena. */
tn_status *tn_checkpoint_draft_take_buffer(tn_checkpoint_draft *draft, tn_str *taken);

/* These write a file and close it. The caller publishes or discards it. */
tn_status *tn_checkpoint_draft_stage_table(tn_checkpoint_draft *draft, const char *path,
                                           tn_table_row *rows, size_t count, tn_staged_file *file);
tn_status *tn_checkpoint_draft_stage_index(tn_checkpoint_draft *draft, int shard_count,
                                           tn_staged_file *index);

/* Puts a V2 draft, whose shards are closed, in the place of any checkpoint at its prefix. Whenever
 * this stops, one of the two is there whole. */
tn_status *tn_checkpoint_draft_publish(tn_checkpoint_draft *draft);

/* Of the checkpoint at any prefix. Failures are passed over. */
void tn_checkpoint_draft_remove_shards(tn_checkpoint_draft *draft, const char *prefix, int count);

/* Each appends a field of that number. */
void tn_checkpoint_encode_version(uint32_t number, tn_bytes *out);
void tn_checkpoint_encode_shape(uint32_t number, const tn_shape *shape, tn_bytes *out);
void tn_checkpoint_encode_slice(uint32_t number, const tn_slice *slice, tn_bytes *out);

#endif
