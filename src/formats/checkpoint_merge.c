/* Making one V2 checkpoint of several, whose shards become its own. */
#include <errno.h>

#include "base/file.h"
#include "base/folder.h"
#include "formats/checkpoint_draft.h"

/* One of the checkpoints being merged. */
typedef struct part {
  const char *prefix;
  const char *index_path;
  int first_shard; /* Its number in the merged checkpoint. */
  int shard_count;
} part;

static tn_status *merge_entry(tn_checkpoint_draft *draft, const tn_saved *saved, int first_shard) {
  for (const tn_piece *piece = saved->pieces; piece; piece = piece->next) {
    TN_TRY(tn_checkpoint_draft_list_slice(draft, saved->name, saved->dtype, &saved->shape,
                                          &piece->slice));
  }
  if (saved->pieces) return NULL;
  tn_placement placement = saved->placement;
  placement.shard += (uint64_t)first_shard;
  return tn_checkpoint_draft_add_entry(draft, saved->name, saved->dtype, &saved->shape, placement);
}

static tn_status *merge_index(tn_checkpoint_draft *draft, const char *prefix, part *merged) {
  merged->prefix = prefix;
  merged->index_path = tn_index_path(&draft->catalog.arena, prefix);
  if (!merged->index_path) return tn_out_of_memory();
  if (!tn_path_exists(merged->index_path)) {
    return tn_invalid("cannot merge %s, which does not exist", merged->index_path);
  }
  tn_checkpoint *checkpoint;
  TN_TRY(tn_checkpoint_open(prefix, &checkpoint));
  merged->first_shard = draft->shard_count;
  merged->shard_count = checkpoint->shard_count;

  tn_status *err = NULL;
  if (__builtin_add_overflow(draft->shard_count, checkpoint->shard_count, &draft->shard_count)) {
    err = tn_invalid("there are too many shards to merge");
  }
  const tn_map *entries = &checkpoint->catalog.by_name;
  for (size_t i = 0; i < entries->capacity && !err; i++) {
    const tn_saved *saved = entries->entries[i].value;
    if (saved) err = merge_entry(draft, saved, merged->first_shard);
  }
  tn_object_release(checkpoint);
  return err;
}

static tn_status *stage_shards(tn_checkpoint_draft *draft, const part *from) {
  for (int i = 0; i < from->shard_count; i++) {
    int shard = from->first_shard + i;
    const char *source = tn_shard_path(&draft->catalog.arena, from->prefix, i, from->shard_count);
    const char *path =
        tn_shard_path(&draft->catalog.arena, draft->prefix, shard, draft->shard_count);
    if (!source || !path) return tn_out_of_memory();
    if (!tn_path_exists(source)) return tn_errno_error(ENOENT, "cannot merge %s", source);
    TN_TRY(tn_staged_file_clone(&draft->shards[shard], path, source));
  }
  return NULL;
}

static tn_status *merge(tn_checkpoint_draft *draft, const char *const *prefixes, int count) {
  part *parts = tn_arena_array(&draft->catalog.arena, (size_t)count, sizeof *parts);
  const char *index_path = tn_index_path(&draft->catalog.arena, draft->prefix);
  if (!parts || !index_path) return tn_out_of_memory();
  for (int i = 0; i < count; i++) TN_TRY(merge_index(draft, prefixes[i], &parts[i]));

  draft->shards =
      tn_arena_array(&draft->catalog.arena, (size_t)draft->shard_count, sizeof *draft->shards);
  if (!draft->shards) return tn_out_of_memory();
  tn_remove_abandoned(draft->prefix);
  for (int i = 0; i < count; i++) TN_TRY(stage_shards(draft, &parts[i]));
  TN_TRY(tn_checkpoint_draft_publish(draft));

  for (int i = 0; i < count && draft->is_durable; i++) {
    if (tn_paths_are_same(parts[i].index_path, index_path)) continue; /* It was replaced. */
    tn_path_remove(parts[i].index_path);
    tn_checkpoint_draft_remove_shards(draft, parts[i].prefix, parts[i].shard_count);
  }
  return NULL;
}

tn_status *tn_checkpoint_merge(const char *const *prefixes, int count, const char *merged_prefix) {
  if (count == 0) return tn_invalid("there are no checkpoints to merge into %s", merged_prefix);
  tn_checkpoint_draft draft = {.prefix = merged_prefix};
  tn_status *err = merge(&draft, prefixes, count);
  tn_checkpoint_draft_free(&draft);
  return err;
}
