/* Saving in the V1 format, which is one table that holds the elements too. */
#include "formats/checkpoint_draft.h"
#include "tensor/proto.h"
#include "wire/writer.h"

static void encode_values(const tn_tensor *tensor, tn_bytes *out) {
  tn_value_field field = tn_value_field_of(tensor->dtype);
  if (tensor->dtype == TN_STRING) {
    for (int64_t i = 0; i < tensor->count; i++) {
      tn_write_bytes(out, field.number, tn_tensor_str(tensor, i));
    }
    return;
  }
  if (tensor->count == 0) return;
  size_t start = tn_write_begin(out, field.number);
  if (field.type != TN_WIRE_VARINT) tn_bytes_append(out, tensor->data, tn_tensor_bytes(tensor));
  bool is_half = tn_dtype_in(tensor->dtype, TN_HALVES);
  for (int64_t i = 0; field.type == TN_WIRE_VARINT && i < tensor->count; i++) {
    int64_t value = is_half ? ((const uint16_t *)tensor->data)[i] : tn_tensor_int(tensor, i);
    tn_write_scalar(out, TN_WIRE_VARINT, (uint64_t)value);
  }
  tn_write_end(out, start);
}

static tn_status *encode_v1_item(tn_checkpoint_draft *draft, const tn_save_item *item,
                                 tn_table_row *row) {
  tn_dtype dtype = item->tensor->dtype;
  tn_shape whole;
  tn_slice slice;
  TN_TRY(tn_save_item_check(item, &whole, &slice));
  if (dtype > TN_HALF || dtype == TN_BFLOAT16) {
    /* The codes are the reference's. */
    bool is_wide_unsigned = dtype == TN_UINT32 || dtype == TN_UINT64;
    return tn_error(is_wide_unsigned ? TN_INVALID_ARGUMENT : TN_UNIMPLEMENTED,
                    "a V1 checkpoint cannot hold %s; use SaveV2", tn_dtype_name(dtype));
  }
  TN_TRY(tn_checkpoint_draft_list_slice(draft, item->name, dtype, &whole, &slice));
  tn_slice_key(item->name, &slice, &draft->buffer);
  TN_TRY(tn_checkpoint_draft_take_buffer(draft, &row->key));
  TN_TRY(tn_checkpoint_draft_add_entry(draft, row->key, dtype, &slice.shape,
                                       (tn_placement){0})); /* Refuses a repeat. */

  tn_bytes *out = &draft->buffer;
  size_t data = tn_write_begin(out, TN_ROW_DATA);
  tn_write_bytes(out, TN_DATA_NAME, item->name);
  tn_checkpoint_encode_slice(TN_DATA_SLICE, &slice, out);
  size_t values = tn_write_begin(out, TN_DATA_VALUES);
  encode_values(item->tensor, out);
  tn_write_end(out, values);
  tn_write_end(out, data);
  if (out->size <= INT32_MAX) return tn_checkpoint_draft_take_buffer(draft, &row->value);
  return tn_invalid("\"%.*s\" is too large for a V1 checkpoint; use SaveV2",
                    TN_STR_ARGS(item->name));
}

static void encode_v1_list(const tn_catalog *catalog, tn_bytes *out) {
  size_t meta = tn_write_begin(out, TN_ROW_META);
  for (size_t i = 0; i < catalog->count; i++) {
    const tn_saved *saved = catalog->tensors[i];
    size_t listed = tn_write_begin(out, TN_META_TENSOR);
    tn_write_bytes(out, TN_LISTED_NAME, saved->name);
    tn_checkpoint_encode_shape(TN_LISTED_SHAPE, &saved->shape, out);
    tn_write_varint(out, TN_LISTED_DTYPE, saved->dtype);
    for (const tn_piece *piece = saved->pieces; piece; piece = piece->next) {
      tn_checkpoint_encode_slice(TN_LISTED_SLICE, &piece->slice, out);
    }
    tn_write_end(out, listed);
  }
  tn_checkpoint_encode_version(TN_META_VERSION, out);
  tn_write_end(out, meta);
}

static tn_status *save_v1(tn_checkpoint_draft *draft, const tn_save_item *items, size_t count) {
  tn_table_row *rows = tn_arena_array(&draft->catalog.arena, count + 1, sizeof *rows);
  if (!rows) return tn_out_of_memory();
  for (size_t i = 0; i < count; i++) TN_TRY(encode_v1_item(draft, &items[i], &rows[i]));
  rows[count].key = tn_str_of("");
  tn_catalog_sort(&draft->catalog);
  encode_v1_list(&draft->catalog, &draft->buffer);
  TN_TRY(tn_checkpoint_draft_take_buffer(draft, &rows[count].value));
  tn_staged_file file = {0};
  tn_status *err = tn_checkpoint_draft_stage_table(draft, draft->prefix, rows, count + 1, &file);
  if (!err) err = tn_staged_file_publish(&file);
  tn_staged_file_discard(&file);
  return err;
}

tn_status *tn_checkpoint_save_v1(const char *path, const tn_save_item *items, int count) {
  tn_checkpoint_draft draft = {.prefix = path};
  tn_status *err = save_v1(&draft, items, (size_t)count);
  tn_checkpoint_draft_free(&draft);
  return err;
}
