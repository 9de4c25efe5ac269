/* Targets for what is read from files: checkpoint, tfrecord and csv. The last two take compressed
 * files as well. */
#include <unistd.h>

#include "base/file.h"
#include "base/file_write.h"
#include "base/integer.h"
#include "formats/checkpoint.h"
#include "formats/checkpoint_writer.h"
#include "formats/csv.h"
#include "formats/idx.h"
#include "formats/table.h"
#include "formats/tfrecord.h"
#include "fuzz.h"
#include "wire/writer.h"

/* A checkpoint is a message of these fields. Its table is given as a file or as rows, which can
 * change their lengths and still make a sound table. Without a shard, it is of the first format. */
enum { TABLE = 1, ROW = 2, SHARD = 3 };
enum { MOST_ROWS = 64 };

#define PREFIX "saved"
#define INDEX_PATH PREFIX ".index"
#define SHARD_PATH PREFIX ".data-00000-of-00001"

static void write_table(tn_str input, const char *path) {
  tn_table_row rows[MOST_ROWS];
  size_t count = 0;
  tn_reader reader = tn_reader_of(input);
  for (tn_str row; count < MOST_ROWS && tn_read_next(&reader, ROW, &row);) {
    rows[count] = (tn_table_row){tn_wire_bytes(row, TN_MAP_KEY), tn_wire_bytes(row, TN_MAP_VALUE)};
    size_t first = 0;
    while (!tn_str_equal(rows[first].key, rows[count].key)) first++;
    count += first == count;
  }
  tn_bytes table = {0};
  if (count > 0) must(tn_table_encode(rows, count, &table));
  must(tn_file_write(path, count > 0 ? tn_bytes_str(&table) : tn_wire_bytes(input, TABLE), false));
  tn_bytes_free(&table);
}

static void read_saved(tn_checkpoint *checkpoint, const tn_saved *saved, const tn_slice *slice) {
  tn_tensor *tensor, *loaded;
  if (!succeeds(tn_checkpoint_read_lazily(checkpoint, saved, slice, &tensor))) return;
  if (tensor->dtype != saved->dtype ||
      !tn_shape_equal(&tensor->shape, slice ? &slice->shape : &saved->shape)) {
    fuzz_fail("a tensor is not what the checkpoint lists");
  }
  if (tensor->data) {
    check_tensor(tensor, "a checkpoint");
  } else if (succeeds(tn_tensor_load(tensor, &loaded))) {
    tn_tensor_release(loaded);
  }
  tn_tensor_release(tensor);
}

static void run_checkpoint(tn_str input) {
  bool has_shard = tn_wire_count(input, SHARD) > 0;
  write_table(input, has_shard ? INDEX_PATH : PREFIX);
  if (has_shard) must(tn_file_write(SHARD_PATH, tn_wire_bytes(input, SHARD), false));
  tn_checkpoint *checkpoint;
  if (!succeeds(tn_checkpoint_open(PREFIX, &checkpoint))) return;
  for (int i = 0; i < tn_checkpoint_count(checkpoint); i++) {
    const tn_saved *saved = tn_checkpoint_at(checkpoint, i);
    read_saved(checkpoint, saved, NULL);
    if (saved->shape.rank == 0) continue;
    tn_slice half = tn_slice_whole(&saved->shape);
    half.start[0] = saved->shape.dims[0] / 3;
    half.shape.dims[0] /= 2;
    half.is_open[0] = false;
    read_saved(checkpoint, saved, &half);
  }
  tn_object_release(checkpoint);
  if (has_shard) succeeds(tn_checkpoint_merge((const char *[]){PREFIX}, 1, "merged"));
}

static void append_file(tn_bytes *seed, uint32_t number, const char *path) {
  size_t start = tn_write_begin(seed, number);
  must(tn_file_read(path, seed));
  tn_write_end(seed, start);
}

static void append_rows(tn_bytes *seed, const char *path) {
  tn_open_file file = {.path = path};
  must(tn_file_open(path, &file.descriptor, &file.size));
  tn_table_cursor cursor;
  tn_table_seek(&cursor, &file, tn_str_of(""));
  while (tn_table_next(&cursor)) {
    size_t start = tn_write_begin(seed, ROW);
    tn_write_bytes(seed, TN_MAP_KEY, cursor.key);
    tn_write_bytes(seed, TN_MAP_VALUE, cursor.value);
    tn_write_end(seed, start);
  }
  must(tn_table_finish(&cursor));
  close(file.descriptor);
}

/* `shard_path` is optional. */
static void add_checkpoint(corpus *seeds, const char *table_path, const char *shard_path) {
  for (int as_rows = 0; as_rows <= 1; as_rows++) {
    tn_bytes seed = {0};
    if (as_rows) append_rows(&seed, table_path);
    if (!as_rows) append_file(&seed, TABLE, table_path);
    if (shard_path) append_file(&seed, SHARD, shard_path);
    corpus_add(seeds, tn_bytes_str(&seed));
    tn_bytes_free(&seed);
  }
}

static void make_checkpoints(corpus *seeds) {
  tn_tensor *reals, *integers, *words;
  must(tn_tensor_new_from(NULL, TN_FLOAT, TN_SHAPE(2, 3), (float[]){1, 2, 3, 4, 5, 6}, &reals));
  must(tn_tensor_new_from(NULL, TN_INT64, &tn_scalar_shape, (int64_t[]){-7}, &integers));
  must(tn_tensor_new(NULL, TN_STRING, TN_SHAPE(2), &words));
  must(tn_string_set(words->data, tn_str_of("longer than a string holds in itself")));
  const tn_save_item items[] = {
      {tn_str_of("reals"), reals, tn_str_of("")},
      {tn_str_of("integer"), integers, tn_str_of("")},
      {tn_str_of("words"), words, tn_str_of("")},
      {tn_str_of("sliced"), reals, tn_str_of("4 3 0,2:-")},
      {tn_str_of("sliced"), reals, tn_str_of("4 3 2,2:0,3")},
  };
  must(tn_checkpoint_save(PREFIX, items, TN_COUNT(items)));
  add_checkpoint(seeds, INDEX_PATH, SHARD_PATH);
  must(tn_checkpoint_save_v1(PREFIX, items, TN_COUNT(items)));
  add_checkpoint(seeds, PREFIX, NULL);
  tn_tensor_release(reals);
  tn_tensor_release(integers);
  tn_tensor_release(words);
}

/* Streams. */

static const char STREAM_PATH[] = "stream";

/* Of the file that holds the input. */
static void read_stream(tn_compression compression, void (*read)(tn_stream *)) {
  tn_stream *stream;
  if (!succeeds(tn_stream_open(STREAM_PATH, compression, &stream))) return;
  read(stream);
  tn_stream_close(stream);
}

/* As it is, and in two compressed members of each kind. */
static void add_stream(corpus *seeds, tn_str contents) {
  corpus_add(seeds, contents);
  for (tn_compression compression = TN_GZIP; TENON_WITH_ZLIB && compression <= TN_ZLIB;
       compression++) {
    tn_bytes packed = {0};
    for (int i = 0; i < 2; i++) {
      tn_coder *deflater;
      must(tn_deflater_new(compression, &deflater));
      must(tn_deflate(deflater, contents, true, &packed));
      tn_coder_free(deflater);
    }
    corpus_add(seeds, tn_bytes_str(&packed));
    tn_bytes_free(&packed);
  }
}

static void read_records(tn_stream *stream) {
  uint64_t offset = 0;
  for (tn_str record; succeeds(tn_tfrecord_read(stream, &record)) && record.data;) {
    enum { FRAMING_BYTES = 16 };
    check_written(record.data, record.size, "a record");
    offset += record.size + FRAMING_BYTES;
    if (offset != tn_stream_offset(stream)) fuzz_fail("the records do not add up to the file");
  }
}

static void run_tfrecord(tn_str input) {
  must(tn_file_write(STREAM_PATH, input, false));
  read_stream(tn_compression_of(input), read_records);
  read_stream(TN_SNAPPY, read_records); /* It has no header to be known by. */
  succeeds(tn_idx_read_header(STREAM_PATH, &(tn_idx_header){0}));
}

/* In blocks that each hold one literal: the block's length, the text's, a tag, and the text. */
static void add_snappy_stream(corpus *seeds, tn_str contents) {
  enum { MOST_TEXT = 40 };
  tn_bytes packed = {0};
  for (size_t at = 0; at < contents.size; at += MOST_TEXT) {
    const uint8_t size = (uint8_t)tn_min(MOST_TEXT, (int64_t)(contents.size - at));
    const uint8_t head[] = {0, 0, 0, size + 2, size, (uint8_t)((size - 1) << 2)};
    tn_bytes_append(&packed, head, sizeof head);
    tn_bytes_append(&packed, contents.data + at, size);
  }
  corpus_add(seeds, tn_bytes_str(&packed));
  tn_bytes_free(&packed);
}

static void make_tfrecords(corpus *seeds) {
  static const char *const RECORDS[] = {"first", "", "a third, which is longer"};
  static const char IDX[] = "\0\0\10\2\0\0\0\2\0\0\0\3abcdef";
  tn_tfrecord_writer writer = {0};
  must(tn_tfrecord_create(&writer, STREAM_PATH, TN_UNCOMPRESSED));
  for (int i = 0; i < TN_COUNT(RECORDS); i++)
    must(tn_tfrecord_write(&writer, tn_str_of(RECORDS[i])));
  must(tn_tfrecord_finish(&writer));
  tn_tfrecord_discard(&writer);
  tn_bytes file = {0};
  must(tn_file_read(STREAM_PATH, &file));
  add_stream(seeds, tn_bytes_str(&file));
  add_snappy_stream(seeds, tn_bytes_str(&file));
  corpus_add(seeds, (tn_str){IDX, sizeof IDX - 1});
  tn_bytes_free(&file);
}

static void read_fields(tn_stream *stream, tn_csv_dialect dialect) {
  tn_bytes spare = {0};
  for (tn_str record; succeeds(tn_csv_read_record(stream, dialect, &record)) && record.data;) {
    size_t room = record.size;
    for (tn_str field;
         record.data && succeeds(tn_csv_cut_field(&record, dialect, &spare, &field));) {
      check_written(field.data, field.size, "a field");
      if (field.size > room) fuzz_fail("the fields are longer than their record");
      room -= field.size;
    }
  }
  tn_bytes_free(&spare);
}

static void read_quoted(tn_stream *stream) {
  read_fields(stream, (tn_csv_dialect){',', true});
}

static void read_unquoted(tn_stream *stream) {
  read_fields(stream, (tn_csv_dialect){'\t', false});
}

static void read_lines(tn_stream *stream) {
  succeeds(tn_stream_skip(stream, 3));
  for (tn_str line; succeeds(tn_stream_read_line(stream, &line)) && line.data;) {
    if (memchr(line.data, '\n', line.size)) fuzz_fail("a line holds a line break");
  }
}

static void run_csv(tn_str input) {
  must(tn_file_write(STREAM_PATH, input, false));
  read_stream(tn_compression_of(input), read_quoted);
  read_stream(tn_compression_of(input), read_unquoted);
  read_stream(tn_compression_of(input), read_lines);
}

static void make_csvs(corpus *seeds) {
  add_stream(seeds, tn_str_of("a,b,c\r\n1,\"x,\"\"y\"\"\nz\",\n\n\"\",2.5\t3\r\"last\""));
}

const fuzz_target file_targets[] = {
    {"checkpoint", run_checkpoint, mutate_message, make_checkpoints, .ignores_checksums = true},
    {"tfrecord", run_tfrecord, mutate_bytes, make_tfrecords, .ignores_checksums = true},
    {"csv", run_csv, mutate_bytes, .make_seeds = make_csvs},
    {0},
};
