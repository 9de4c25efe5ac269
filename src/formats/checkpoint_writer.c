/* Saving in the V2 format. */
#include "formats/checkpoint_writer.h"

#include "base/alloc.h"
#include "base/crc32c.h"
#include "formats/checkpoint_draft.h"
#include "wire/writer.h"

/* Returns the CRC. */
static uint32_t encode_strings(const tn_tensor *strings, tn_bytes *out) {
  uint32_t crc = 0;
  for (int64_t i = 0; i < strings->count; i++) {
    size_t length = tn_tensor_str(strings, i).size;
    tn_write_scalar(out, TN_WIRE_VARINT, length);
    crc = tn_crc32c_of_length(crc, length);
  }
  size_t start = out->size;
  tn_write_scalar(out, TN_WIRE_FIXED32, tn_crc32c_mask(crc));
  for (int64_t i = 0; i < strings->count; i++) tn_bytes_append_str(out, tn_tensor_str(strings, i));
  return tn_crc32c(crc, tn_bytes_str(out).data + start, out->size - start);
}

static tn_status *save_elements(tn_checkpoint_draft *draft, tn_str key, const tn_tensor *tensor) {
  tn_str bytes = {tensor->data, tn_tensor_bytes(tensor)};
  uint32_t crc;
  if (tensor->dtype == TN_STRING) {
    crc = encode_strings(tensor, &draft->buffer);
    TN_TRY(tn_bytes_check(&draft->buffer));
    bytes = tn_bytes_str(&draft->buffer);
    draft->buffer.size = 0;
  } else {
    crc = tn_crc32c(0, bytes.data, bytes.size);
  }
  tn_placement placement = {0, draft->shards->size, bytes.size, tn_crc32c_mask(crc)};
  TN_TRY(tn_checkpoint_draft_add_entry(draft, key, tensor->dtype, &tensor->shape, placement));
  return tn_staged_file_append(draft->shards, bytes.data, bytes.size);
}

tn_status *tn_checkpoint_writer_add(tn_checkpoint_writer *draft, const tn_save_item *item) {
  const tn_tensor *tensor = item->tensor;
  tn_shape whole;
  tn_slice slice;
  TN_TRY(tn_save_item_check(item, &whole, &slice));
  if (tn_shape_equal(&slice.shape, &whole)) return save_elements(draft, item->name, tensor);

  TN_TRY(tn_checkpoint_draft_list_slice(draft, item->name, tensor->dtype, &whole, &slice));
  tn_str key;
  tn_slice_key(item->name, &slice, &draft->buffer);
  TN_TRY(tn_checkpoint_draft_take_buffer(draft, &key));
  return save_elements(draft, key, tensor);
}

tn_status *tn_checkpoint_writer_new(const char *prefix, tn_checkpoint_writer **out) {
  tn_checkpoint_draft *draft = *out = tn_zalloc(sizeof *draft);
  if (!draft) return tn_out_of_memory();
  *draft = (tn_checkpoint_draft){.prefix = prefix, .shard_count = 1};
  const char *data_path = tn_shard_path(&draft->catalog.arena, prefix, 0, 1);
  draft->shards = tn_arena_alloc(&draft->catalog.arena, sizeof *draft->shards);
  if (!data_path || !draft->shards) return tn_out_of_memory();
  tn_remove_abandoned(prefix);
  return tn_staged_file_create(draft->shards, data_path);
}

tn_status *tn_checkpoint_writer_finish(tn_checkpoint_writer *draft) {
  TN_TRY(tn_staged_file_close(draft->shards));
  return tn_checkpoint_draft_publish(draft);
}

void tn_checkpoint_writer_free(tn_checkpoint_writer *draft) {
  if (draft) tn_checkpoint_draft_free(draft);
  tn_free(draft);
}

tn_status *tn_checkpoint_save(const char *prefix, const tn_save_item *items, int count) {
  tn_checkpoint_draft *draft;
  tn_status *err = tn_checkpoint_writer_new(prefix, &draft);
  for (int i = 0; i < count && !err; i++) err = tn_checkpoint_writer_add(draft, &items[i]);
  if (!err) err = tn_checkpoint_writer_finish(draft);
  tn_checkpoint_writer_free(draft);
  return err;
}
