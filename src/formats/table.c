/* A file is blocks of rows, an index block with one row for each of them, and a footer.
 *
 *   row:     varints: bytes shared with the previous key, other key bytes, value bytes; the bytes
 *   block:   rows, the 32-bit offsets of those that share nothing, how many such offsets there are
 *   trailer: after each block, a compression byte and the masked CRC of the block and that byte
 *   handle:  varints: a block's offset and size
 *   footer:  the handles of an unused block and of the index block, padding, a magic number */
#include "formats/table.h"

#include <stdlib.h>

#include "base/crc32c.h"
#include "base/file.h"
#include "formats/snappy.h"
#include "wire/writer.h"

enum { TRAILER_BYTES = 5, HANDLES_BYTES = 40, FOOTER_BYTES = 48, BLOCK_BYTES = 256 << 10 };
enum { RESTART_INTERVAL = 16 }; /* In data blocks; no row of an index shares anything. */
enum { UNCOMPRESSED = 0, SNAPPY = 1 };

static const uint64_t MAGIC = 0xdb4775248b80fb57;

typedef struct block_handle {
  uint64_t offset;
  uint64_t size;
} block_handle;

static uint32_t load_fixed32(const char *bytes) {
  uint32_t value;
  memcpy(&value, bytes, sizeof value);
  return value;
}

static tn_status *damaged(const tn_open_file *file, const char *symptom) {
  return tn_error(TN_DATA_LOSS, "%s is damaged, or is no checkpoint: %s", file->path, symptom);
}

static bool read_handle(tn_reader *reader, block_handle *handle) {
  return tn_read_scalar(reader, TN_WIRE_VARINT, &handle->offset) &&
         tn_read_scalar(reader, TN_WIRE_VARINT, &handle->size);
}

static tn_status *decompress(const tn_open_file *file, tn_bytes *contents) {
  tn_bytes plain = {0};
  tn_status *err = tn_snappy_decompress(tn_bytes_str(contents), &plain);
  tn_bytes_free(contents);
  *contents = plain;
  return err ? tn_annotate(err, "%s", file->path) : NULL;
}

static tn_status *read_contents(const tn_open_file *file, block_handle handle, tn_bytes *contents) {
  uint64_t limit = file->size - TRAILER_BYTES;
  if (handle.offset > limit || handle.size > limit - handle.offset) {
    return damaged(file, "a block lies past its end");
  }
  contents->size = 0;
  char *bytes = tn_bytes_extend(contents, handle.size + TRAILER_BYTES);
  if (!bytes) return tn_out_of_memory();
  TN_TRY(tn_file_read_at(file->descriptor, file->path, handle.offset, contents->size, bytes));

  const char *trailer = bytes + handle.size;
  if (tn_crc32c_mask(tn_crc32c(0, bytes, handle.size + 1)) != load_fixed32(trailer + 1)) {
    return damaged(file, "a block fails its checksum");
  }
  contents->size = handle.size;
  if (trailer[0] == SNAPPY) return decompress(file, contents);
  return trailer[0] == UNCOMPRESSED ? NULL : damaged(file, "a block's compression is unknown");
}

static tn_status *load_block(const tn_open_file *file, block_handle handle, tn_table_block *block) {
  TN_TRY(read_contents(file, handle, &block->contents));
  tn_str rows = tn_bytes_str(&block->contents);
  if (rows.size < sizeof(uint32_t)) return damaged(file, "a block is too short");
  uint64_t offset_count = load_fixed32(rows.data + rows.size - sizeof(uint32_t));
  uint64_t tail_bytes = (offset_count + 1) * sizeof(uint32_t);
  if (tail_bytes > rows.size) return damaged(file, "a block is too short");
  rows.size -= tail_bytes;
  block->rows = tn_reader_of(rows);
  block->key.size = 0;
  return NULL;
}

static bool has_rows(const tn_table_block *block) {
  return block->rows.next != block->rows.end;
}

static tn_status *read_row(const tn_open_file *file, tn_table_block *block) {
  tn_reader *rows = &block->rows;
  uint64_t shared;
  uint64_t unshared;
  uint64_t value_size;
  bool has_sizes = tn_read_scalar(rows, TN_WIRE_VARINT, &shared) &&
                   tn_read_scalar(rows, TN_WIRE_VARINT, &unshared) &&
                   tn_read_scalar(rows, TN_WIRE_VARINT, &value_size);
  uint64_t room = (uint64_t)(rows->end - rows->next);
  if (!has_sizes || shared > block->key.size || unshared > room || value_size > room - unshared) {
    return damaged(file, "a row is malformed");
  }
  block->key.size = shared;
  tn_bytes_append(&block->key, rows->next, unshared);
  block->value = (tn_str){(const char *)rows->next + unshared, value_size};
  rows->next += unshared + value_size;
  return tn_bytes_check(&block->key);
}

static tn_status *load_index(const tn_open_file *file, tn_table_block *index) {
  char footer[FOOTER_BYTES];
  if (file->size < sizeof footer) return damaged(file, "it is too short");
  TN_TRY(tn_file_read_at(file->descriptor, file->path, file->size - sizeof footer, sizeof footer,
                         footer));
  tn_reader handles = tn_reader_of((tn_str){footer, HANDLES_BYTES});
  block_handle unused;
  block_handle handle;
  if (memcmp(footer + HANDLES_BYTES, &MAGIC, sizeof MAGIC) != 0 ||
      !read_handle(&handles, &unused) || !read_handle(&handles, &handle)) {
    return damaged(file, "it does not end as one does");
  }
  return load_block(file, handle, index);
}

void tn_table_seek(tn_table_cursor *cursor, const tn_open_file *file, tn_str first_key) {
  *cursor = (tn_table_cursor){.file = file, .first_key = first_key};
  cursor->failure = load_index(file, &cursor->index);
}

static bool is_wanted(const tn_table_cursor *cursor, const tn_table_block *block) {
  return tn_str_compare(tn_bytes_str(&block->key), cursor->first_key) >= 0;
}

/* No key in a block exceeds that of its row in the index, so unwanted blocks are never read. */
static tn_status *enter_next_block(tn_table_cursor *cursor) {
  TN_TRY(read_row(cursor->file, &cursor->index));
  if (!is_wanted(cursor, &cursor->index)) return NULL;
  tn_reader reader = tn_reader_of(cursor->index.value);
  block_handle handle;
  if (!read_handle(&reader, &handle)) return damaged(cursor->file, "its index is malformed");
  return load_block(cursor->file, handle, &cursor->data);
}

bool tn_table_next(tn_table_cursor *cursor) {
  while (!cursor->failure) {
    if (!has_rows(&cursor->data)) {
      if (!has_rows(&cursor->index)) return false;
      cursor->failure = enter_next_block(cursor);
      continue;
    }
    cursor->failure = read_row(cursor->file, &cursor->data);
    if (!cursor->failure && is_wanted(cursor, &cursor->data)) {
      cursor->key = tn_bytes_str(&cursor->data.key);
      cursor->value = cursor->data.value;
      return true;
    }
  }
  return false;
}

tn_status *tn_table_finish(tn_table_cursor *cursor) {
  tn_bytes_free(&cursor->index.contents);
  tn_bytes_free(&cursor->index.key);
  tn_bytes_free(&cursor->data.contents);
  tn_bytes_free(&cursor->data.key);
  return cursor->failure;
}

/* Writing. */

typedef struct block_builder {
  tn_bytes rows;
  tn_bytes offsets;
  size_t count;
} block_builder;

/* Without a previous key, a reader may start at the row. */
static void add_row(block_builder *block, const tn_str *previous, tn_str key, tn_str value) {
  size_t shared = 0;
  while (previous && shared < previous->size && shared < key.size &&
         previous->data[shared] == key.data[shared]) {
    shared++;
  }
  if (!previous) tn_write_scalar(&block->offsets, TN_WIRE_FIXED32, block->rows.size);
  tn_write_scalar(&block->rows, TN_WIRE_VARINT, shared);
  tn_write_scalar(&block->rows, TN_WIRE_VARINT, key.size - shared);
  tn_write_scalar(&block->rows, TN_WIRE_VARINT, value.size);
  tn_bytes_append(&block->rows, key.data + shared, key.size - shared);
  tn_bytes_append_str(&block->rows, value);
  block->count++;
}

/* Moves the block into the file, and appends its handle to `handles`. */
static void flush_block(block_builder *block, tn_bytes *file, tn_bytes *handles) {
  if (block->offsets.size == 0) tn_write_scalar(&block->offsets, TN_WIRE_FIXED32, 0);
  size_t start = file->size;
  tn_bytes_append_str(file, tn_bytes_str(&block->rows));
  tn_bytes_append_str(file, tn_bytes_str(&block->offsets));
  tn_write_scalar(file, TN_WIRE_FIXED32, block->offsets.size / sizeof(uint32_t));
  tn_write_scalar(handles, TN_WIRE_VARINT, start);
  tn_write_scalar(handles, TN_WIRE_VARINT, file->size - start);

  tn_bytes_append(file, &(char){UNCOMPRESSED}, 1);
  uint32_t crc = tn_crc32c(0, tn_bytes_str(file).data + start, file->size - start);
  tn_write_scalar(file, TN_WIRE_FIXED32, tn_crc32c_mask(crc));

  file->failed |= block->rows.failed || block->offsets.failed || handles->failed;
  tn_bytes_free(&block->rows);
  tn_bytes_free(&block->offsets);
  *block = (block_builder){0};
}

static int compare_rows(const void *a, const void *b) {
  return tn_str_compare(((const tn_table_row *)a)->key, ((const tn_table_row *)b)->key);
}

tn_status *tn_table_encode(tn_table_row *rows, size_t count, tn_bytes *file) {
  qsort(rows, count, sizeof *rows, compare_rows);
  block_builder data = {0};
  block_builder index = {0};
  tn_bytes handles = {0};
  for (size_t i = 0; i < count; i++) {
    tn_str key = rows[i].key;
    add_row(&data, data.count % RESTART_INTERVAL ? &rows[i - 1].key : NULL, key, rows[i].value);
    bool is_last = i + 1 == count;
    if (data.rows.size < BLOCK_BYTES && !is_last) continue;
    flush_block(&data, file, &handles);
    /* Any bound on the last block's keys would do; with this one, the file equals TensorFlow's. */
    uint8_t bound = key.size > 0 ? (uint8_t)(key.data[0] + 1) : 0;
    if (is_last && bound > 0) key = (tn_str){(const char *)&bound, 1};
    add_row(&index, NULL, key, tn_bytes_str(&handles));
    handles.size = 0;
  }
  flush_block(&data, file, &handles); /* The unused block. */
  flush_block(&index, file, &handles);

  char footer[FOOTER_BYTES] = {0};
  memcpy(footer, tn_bytes_str(&handles).data, handles.size);
  memcpy(footer + HANDLES_BYTES, &MAGIC, sizeof MAGIC);
  tn_bytes_append(file, footer, sizeof footer);
  tn_bytes_free(&handles);
  return tn_bytes_check(file);
}
