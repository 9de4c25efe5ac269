/* Publishing a draft. Renaming the index is the one step that replaces a checkpoint, so the new
 * shards must be in place by then, beside the old ones. They can be if the two checkpoints differ
 * in their number of shards, which is in those files' names. Otherwise the new one is first
 * published as a *bridge*, which has one more shard, an empty one, and then again under its proper
 * names. */
#include "base/file.h"
#include "base/folder.h"
#include "formats/checkpoint_draft.h"

static bool is_bad_format(tn_code code) {
  return code == TN_DATA_LOSS || code == TN_OUT_OF_RANGE || code == TN_INVALID_ARGUMENT ||
         code == TN_UNIMPLEMENTED || code == TN_INTERNAL;
}

/* Of the checkpoint that is at the prefix now; 0 if there is none, or it is damaged. */
static tn_status *count_shards(tn_checkpoint_draft *draft, int *count) {
  *count = 0;
  const char *index_path = tn_index_path(&draft->catalog.arena, draft->prefix);
  if (!index_path) return tn_out_of_memory();
  if (!tn_path_exists(index_path)) return NULL;
  tn_checkpoint *checkpoint;
  tn_status *err = tn_checkpoint_open(draft->prefix, &checkpoint);
  if (!err) *count = checkpoint->shard_count;
  tn_object_release(checkpoint);
  if (err && !is_bad_format(err->code)) {
    return tn_annotate(err, "examining the checkpoint that would be replaced");
  }
  tn_status_free(err);
  return NULL;
}

void tn_checkpoint_draft_remove_shards(tn_checkpoint_draft *draft, const char *prefix, int count) {
  for (int i = 0; i < count; i++) {
    const char *path = tn_shard_path(&draft->catalog.arena, prefix, i, count);
    if (path) tn_path_remove(path);
  }
}

/* Replaces a checkpoint of `old_count` shards by one of another number. */
static tn_status *commit(tn_checkpoint_draft *draft, tn_staged_file *shards, int count,
                         int old_count) {
  const char *folder = tn_path_folder(&draft->catalog.arena, draft->prefix);
  tn_staged_file index = {0};
  tn_status *err =
      folder ? tn_checkpoint_draft_stage_index(draft, count, &index) : tn_out_of_memory();
  int placed = 0;
  while (placed < count && !err) {
    err = tn_staged_file_publish(&shards[placed]);
    if (!err) placed++;
  }
  if (!err) err = tn_folder_sync(folder);
  if (!err) err = tn_staged_file_publish(&index);
  tn_staged_file_discard(&index);
  if (err) {
    for (int i = 0; i < placed; i++) tn_path_remove(shards[i].path);
    return err;
  }
  /* Until the new index is surely on the disk, a loss of power may bring the old one back. */
  tn_status *unsure = tn_folder_sync(folder);
  if (!unsure) tn_checkpoint_draft_remove_shards(draft, draft->prefix, old_count);
  draft->is_durable = !unsure;
  tn_status_free(unsure);
  return NULL;
}

static tn_status *stage_bridge_shard(tn_checkpoint_draft *draft, int shard, tn_staged_file *file) {
  const char *path =
      tn_shard_path(&draft->catalog.arena, draft->prefix, shard, draft->shard_count + 1);
  if (!path) return tn_out_of_memory();
  if (shard < draft->shard_count) {
    return tn_staged_file_clone(file, path, draft->shards[shard].temporary_path.data);
  }
  TN_TRY(tn_staged_file_create(file, path));
  return tn_staged_file_close(file);
}

static tn_status *commit_bridge(tn_checkpoint_draft *draft) {
  int count = draft->shard_count + 1;
  tn_staged_file *shards = tn_arena_array(&draft->catalog.arena, (size_t)count, sizeof *shards);
  if (!shards) return tn_out_of_memory();
  tn_status *err = NULL;
  for (int i = 0; i < count && !err; i++) err = stage_bridge_shard(draft, i, &shards[i]);
  if (!err) err = commit(draft, shards, count, draft->shard_count);
  for (int i = 0; i < count; i++) tn_staged_file_discard(&shards[i]);
  return err;
}

tn_status *tn_checkpoint_draft_publish(tn_checkpoint_draft *draft) {
  int old_count, count = draft->shard_count;
  TN_TRY(count_shards(draft, &old_count));
  if (old_count != count) return commit(draft, draft->shards, count, old_count);
  TN_TRY(commit_bridge(draft));
  /* The bridge is the new checkpoint, so nothing is lost if this fails. */
  if (draft->is_durable) tn_status_free(commit(draft, draft->shards, count, count + 1));
  return NULL;
}
