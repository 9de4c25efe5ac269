/* Reads checkpoints of both formats. An open checkpoint is thread-safe, and failures name the file.
 */
#ifndef TENON_FORMATS_CHECKPOINT_H
#define TENON_FORMATS_CHECKPOINT_H

#include "formats/slice.h"

typedef struct tn_checkpoint tn_checkpoint; /* Release it by tn_object_release. */

/* Where in a V2 checkpoint some elements are. */
typedef struct tn_placement {
  uint64_t shard;
  uint64_t offset;
  uint64_t size;
  uint32_t checksum;
} tn_placement;

/* One tensor of a checkpoint, which owns this. */
typedef struct tn_saved {
  tn_str name; /* A NUL follows it. */
  tn_dtype dtype;
  tn_shape shape;

  /* Private to this layer. */
  struct tn_piece *pieces; /* The slices that it was saved in, if any. */
  struct tn_piece *last_piece;
  tn_placement placement; /* If there are none. */
} tn_saved;

/* `path` is the prefix of a V2 checkpoint, or else a glob pattern for the files of a V1 one. */
tn_status *tn_checkpoint_open(const char *path, tn_checkpoint **out);

/* In order of name. */
int tn_checkpoint_count(const tn_checkpoint *checkpoint);
const tn_saved *tn_checkpoint_at(const tn_checkpoint *checkpoint, int index);

/* NULL if there is none of that name, where tn_checkpoint_require fails. */
const tn_saved *tn_checkpoint_find(const tn_checkpoint *checkpoint, tn_str name);
tn_status *tn_checkpoint_require(const tn_checkpoint *checkpoint, tn_str name,
                                 const tn_saved **saved);

/* Reads and verifies a slice of a tensor, or all of it if `slice` is NULL. */
tn_status *tn_checkpoint_read(tn_checkpoint *checkpoint, const tn_saved *saved,
                              const tn_slice *slice, tn_tensor **out);

/* The same, but where the elements lie in a file just as they do in memory, gives a stored tensor.
 * That keeps the file open, and verifies the elements each time that it is loaded. */
tn_status *tn_checkpoint_read_lazily(tn_checkpoint *checkpoint, const tn_saved *saved,
                                     const tn_slice *slice, tn_tensor **out);

#endif
