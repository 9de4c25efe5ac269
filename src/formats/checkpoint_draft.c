#include "formats/checkpoint_draft.h"

#include "tensor/proto.h"
#include "wire/writer.h"

void tn_checkpoint_draft_free(tn_checkpoint_draft *draft) {
  for (int i = 0; draft->shards && i < draft->shard_count; i++)
    tn_staged_file_discard(&draft->shards[i]);
  tn_bytes_free(&draft->buffer);
  tn_catalog_free(&draft->catalog);
}

/* The list of tensors. */

tn_status *tn_save_item_check(const tn_save_item *item, tn_shape *whole, tn_slice *slice) {
  const tn_tensor *tensor = item->tensor;
  if (item->name.size == 0 || item->name.data[0] == '\0') {
    return tn_invalid("a tensor's name cannot be empty or start with a NUL");
  }
  if (tensor->dtype != TN_STRING && !tn_dtype_is_plain(tensor->dtype)) {
    return tn_error(TN_UNIMPLEMENTED, "\"%.*s\" is a %s, which Tenon cannot save",
                    TN_STR_ARGS(item->name), tn_dtype_name(tensor->dtype));
  }
  *whole = tensor->shape;
  *slice = tn_slice_whole(whole);
  if (item->slice.size > 0) TN_TRY(tn_slice_parse(item->slice, whole, slice));
  if (tn_shape_equal(&slice->shape, &tensor->shape)) return NULL;
  return tn_invalid("the slice \"%.*s\" of \"%.*s\" has shape %s, but its values have shape %s",
                    TN_STR_ARGS(item->slice), TN_STR_ARGS(item->name),
                    tn_shape_text(&slice->shape).text, tn_shape_text(&tensor->shape).text);
}

static tn_status *saved_twice(tn_str name) {
  bool is_slice_key = name.data[0] == '\0';
  return tn_invalid("%s\"%s\" is saved twice; each tensor of a checkpoint needs its own name",
                    is_slice_key ? "a slice of " : "", name.data + is_slice_key);
}

tn_status *tn_checkpoint_draft_add_entry(tn_checkpoint_draft *draft, tn_str key, tn_dtype dtype,
                                         const tn_shape *shape, tn_placement placement) {
  tn_saved *saved = tn_map_get(&draft->catalog.by_name, key);
  if (saved) return saved_twice(saved->name);
  TN_TRY(tn_catalog_add(&draft->catalog, key, dtype, shape, &saved));
  saved->placement = placement;
  return NULL;
}

tn_status *tn_checkpoint_draft_list_slice(tn_checkpoint_draft *draft, tn_str name, tn_dtype dtype,
                                          const tn_shape *whole, const tn_slice *slice) {
  tn_saved *saved = tn_map_get(&draft->catalog.by_name, name);
  if (!saved) {
    TN_TRY(tn_catalog_add(&draft->catalog, name, dtype, whole, &saved));
  } else if (!saved->pieces) {
    return saved_twice(saved->name);
  } else if (saved->dtype != dtype || !tn_shape_equal(&saved->shape, whole)) {
    return tn_error(TN_INTERNAL, "the slices of \"%s\" disagree on its dtype or its shape",
                    saved->name.data);
  }
  return tn_catalog_add_piece(&draft->catalog, saved, slice, 0);
}

/* The index. */

void tn_checkpoint_encode_version(uint32_t number, tn_bytes *out) {
  size_t start = tn_write_begin(out, number);
  tn_write_varint(out, TN_VERSION_PRODUCER, TN_CHECKPOINT_VERSION);
  tn_write_end(out, start);
}

void tn_checkpoint_encode_shape(uint32_t number, const tn_shape *shape, tn_bytes *out) {
  size_t start = tn_write_begin(out, number);
  tn_shape_encode(shape, out);
  tn_write_end(out, start);
}

void tn_checkpoint_encode_slice(uint32_t number, const tn_slice *slice, tn_bytes *out) {
  size_t start = tn_write_begin(out, number);
  tn_slice_encode(slice, out);
  tn_write_end(out, start);
}

static void encode_entry(const tn_saved *saved, tn_bytes *out) {
  tn_write_varint(out, TN_ENTRY_DTYPE, saved->dtype);
  tn_checkpoint_encode_shape(TN_ENTRY_SHAPE, &saved->shape, out);
  for (const tn_piece *piece = saved->pieces; piece; piece = piece->next) {
    tn_checkpoint_encode_slice(TN_ENTRY_SLICES, &piece->slice, out);
  }
  if (saved->pieces) return;
  const tn_placement *placement = &saved->placement;
  if (placement->shard) tn_write_varint(out, TN_ENTRY_SHARD, placement->shard);
  if (placement->offset) tn_write_varint(out, TN_ENTRY_OFFSET, placement->offset);
  if (placement->size) tn_write_varint(out, TN_ENTRY_SIZE, placement->size);
  tn_write_tag(out, TN_ENTRY_CHECKSUM, TN_WIRE_FIXED32);
  tn_write_scalar(out, TN_WIRE_FIXED32, placement->checksum);
}

tn_status *tn_checkpoint_draft_take_buffer(tn_checkpoint_draft *draft, tn_str *taken) {
  TN_TRY(tn_bytes_check(&draft->buffer));
  *taken = (tn_str){tn_arena_string(&draft->catalog.arena, tn_bytes_str(&draft->buffer)),
                    draft->buffer.size};
  draft->buffer.size = 0;
  return taken->data ? NULL : tn_out_of_memory();
}

tn_status *tn_checkpoint_draft_stage_table(tn_checkpoint_draft *draft, const char *path,
                                           tn_table_row *rows, size_t count, tn_staged_file *file) {
  TN_TRY(tn_table_encode(rows, count, &draft->buffer));
  tn_str table = tn_bytes_str(&draft->buffer);
  draft->buffer.size = 0;
  TN_TRY(tn_staged_file_create(file, path));
  TN_TRY(tn_staged_file_append(file, table.data, table.size));
  return tn_staged_file_close(file);
}

tn_status *tn_checkpoint_draft_stage_index(tn_checkpoint_draft *draft, int shard_count,
                                           tn_staged_file *index) {
  const tn_map *entries = &draft->catalog.by_name;
  tn_table_row *rows = tn_arena_array(&draft->catalog.arena, entries->count + 1, sizeof *rows);
  const char *path = tn_index_path(&draft->catalog.arena, draft->prefix);
  if (!rows || !path) return tn_out_of_memory();

  size_t count = 0;
  tn_write_varint(&draft->buffer, TN_HEADER_SHARDS, (uint64_t)shard_count);
  tn_checkpoint_encode_version(TN_HEADER_VERSION, &draft->buffer);
  rows[count].key = tn_str_of("");
  TN_TRY(tn_checkpoint_draft_take_buffer(draft, &rows[count++].value));
  for (size_t i = 0; i < entries->capacity; i++) {
    const tn_saved *saved = entries->entries[i].value;
    if (!saved) continue;
    encode_entry(saved, &draft->buffer);
    rows[count].key = saved->name;
    TN_TRY(tn_checkpoint_draft_take_buffer(draft, &rows[count++].value));
  }

  return tn_checkpoint_draft_stage_table(draft, path, rows, count, index);
}
