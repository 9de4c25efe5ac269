/* Record files and Examples, cut short, altered at every byte, and short of memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/crc32c.h"
#include "base/file.h"
#include "base/file_write.h"
#include "formats/csv.h"
#include "formats/example.h"
#include "formats/tfrecord.h"
#include "ops/parsing/columns.h"

static const char path[] = "records_test.tfrecord";
static const char *const texts[] = {"first", "", "the third and the last"};
static const size_t ends[] = {21, 37, 75}; /* Of those records, uncompressed. */
enum { RECORD_COUNT = 3, LAST_COMPRESSION = TENON_WITH_ZLIB ? TN_ZLIB : TN_UNCOMPRESSED };

static const char json[] =
    "{'features': {'feature': {'i': {'int64List': {'value': [1, -2, '300']}},"
    "'f': {'floatList': {'value': [0.5, 'NaN']}}, '\\u0073': {'bytesList': {'value': ['YWI=']}}}}}";

static void must(tn_status *err) {
  if (err) fail_msg("%s", err->message);
}

static tn_code code_of(tn_status *err) {
  tn_code code = err ? err->code : TN_OK;
  tn_status_free(err);
  return code;
}

static tn_status *write_records(tn_compression compression) {
  tn_tfrecord_writer writer = {0};
  tn_status *err = tn_tfrecord_create(&writer, path, compression);
  for (int i = 0; !err && i < RECORD_COUNT; i++)
    err = tn_tfrecord_write(&writer, tn_str_of(texts[i]));
  if (!err) err = tn_tfrecord_finish(&writer);
  tn_tfrecord_discard(&writer);
  return err;
}

/* Whatever is delivered must be right. */
static tn_status *read_records(tn_compression compression, int *count) {
  tn_stream *stream;
  tn_str record;
  tn_status *err = tn_stream_open(path, compression, &stream);
  for (*count = 0; !err && !(err = tn_tfrecord_read(stream, &record)) && record.data; ++*count) {
    assert_true(*count < RECORD_COUNT && tn_str_is(record, texts[*count]));
  }
  tn_stream_close(stream);
  return err;
}

static tn_bytes sound_file(tn_compression compression) {
  tn_bytes file = {0};
  must(write_records(compression));
  must(tn_file_read(path, &file));
  return file;
}

static int records_within(size_t size) {
  int count = 0;
  while (count < RECORD_COUNT && ends[count] <= size) count++;
  return count;
}

static void expect_fault_after(int sound_records) {
  char place[64];
  snprintf(place, sizeof place, "%s at offset %zu:", path,
           sound_records ? ends[sound_records - 1] : 0);
  int count;
  tn_status *err = read_records(TN_UNCOMPRESSED, &count);
  assert_true(err && strstr(err->message, place));
  assert_int_equal(code_of(err), TN_DATA_LOSS);
  assert_int_equal(count, sound_records);
}

static void every_cut_and_every_altered_byte_is_located(void **state) {
  (void)state;
  tn_bytes file = sound_file(TN_UNCOMPRESSED);
  assert_int_equal(file.size, ends[RECORD_COUNT - 1]);
  for (size_t at = 0; at < file.size; at++) {
    file.data[at] ^= 0x10;
    must(tn_file_write(path, tn_bytes_str(&file), false));
    file.data[at] ^= 0x10;
    expect_fault_after(records_within(at));
    if (at == 0 || at == ends[0] || at == ends[1]) continue;
    must(tn_file_write(path, (tn_str){file.data, at}, false));
    expect_fault_after(records_within(at));
  }
  tn_bytes_free(&file);
}

static void every_cut_of_a_compressed_file_is_found(void **state) {
  (void)state;
  if (!TENON_WITH_ZLIB) skip();
  for (tn_compression compression = TN_GZIP; compression <= TN_ZLIB; compression++) {
    tn_bytes file = sound_file(compression);
    int count = 0;
    for (size_t size = 1; size < file.size; size++) {
      must(tn_file_write(path, (tn_str){file.data, size}, false));
      assert_int_equal(code_of(read_records(compression, &count)), TN_DATA_LOSS);
    }
    assert_int_equal(count, RECORD_COUNT); /* Only the trailer was cut. */
    tn_bytes_free(&file);
  }
}

static void absurd_length_is_refused_without_reading_on(void **state) {
  (void)state;
  if (!TENON_WITH_ZLIB) skip();
  static char plain[1 << 24];
  uint64_t length = (uint64_t)1 << 40;
  uint32_t checksum = tn_crc32c_mask(tn_crc32c(0, &length, sizeof length));
  memcpy(plain, &length, sizeof length);
  memcpy(plain + sizeof length, &checksum, sizeof checksum);
  tn_coder *deflater;
  tn_bytes packed = {0};
  must(tn_deflater_new(TN_GZIP, &deflater));
  must(tn_deflate(deflater, (tn_str){plain, sizeof plain}, true, &packed));
  tn_stream *stream;
  tn_str ahead;
  must(tn_stream_open_memory("zeros", tn_bytes_str(&packed), TN_GZIP, &stream));
  assert_int_equal(code_of(tn_tfrecord_read(stream, &ahead)), TN_DATA_LOSS);
  must(tn_stream_peek(stream, 0, &ahead));
  assert_in_range(ahead.size, 1, sizeof plain / 16);
  tn_stream_close(stream);
  tn_coder_free(deflater);
  tn_bytes_free(&packed);
}

static void writer_leaves_a_pipe_alone(void **state) {
  (void)state;
  remove(path);
  assert_int_equal(mkfifo(path, 0600), 0);
  assert_int_equal(code_of(write_records(TN_UNCOMPRESSED)), TN_FAILED_PRECONDITION);
  remove(path);
}

/* Into a column of each layout. */
static tn_status *parse(tn_str record, bool are_sequences) {
  tn_tensor *records, *padding = NULL;
  TN_TRY(tn_tensor_new(NULL, TN_STRING, TN_SHAPE(1), &records));
  tn_status *err = tn_string_set(records->data, record);
  if (!err) err = tn_tensor_new_from(NULL, TN_FLOAT, &tn_scalar_shape, &(float){0}, &padding);
  tn_column columns[] = {
      {.name = {"i", 1}, .layout = TN_SPARSE_COLUMN, .dtype = TN_INT64},
      {.name = {"s", 1}, .layout = TN_RAGGED_COLUMN, .dtype = TN_STRING, .split_dtype = TN_INT32},
      {.name = {"f", 1},
       .layout = TN_DENSE_COLUMN,
       .dtype = TN_FLOAT,
       .shape = TN_SHAPE(-1, 2),
       .fallback = padding},
      {.name = {"i", 1}, .layout = TN_SPARSE_COLUMN, .dtype = TN_INT64, .is_list = are_sequences},
  };
  tn_examples examples = {.records = records, .is_batch = true, .are_sequences = are_sequences};
  if (!err) err = tn_parse_columns(&examples, columns, TN_COUNT(columns), 1);
  for (int i = 0; i < TN_COUNT(columns); i++) {
    for (int k = 0; k < TN_MAX_COLUMN_RESULTS; k++) tn_tensor_release(columns[i].results[k]);
  }
  tn_tensor_release(records);
  tn_tensor_release(padding);
  return err;
}

static tn_status *parse_both_ways(tn_str record) {
  tn_status *as_example = parse(record, false), *as_sequence = parse(record, true);
  if (as_example) tn_status_free(as_sequence);
  return as_example ? as_example : as_sequence;
}

static tn_status *parse_json(tn_str text) {
  tn_bytes example = {0};
  tn_status *err = tn_example_from_json(text, &example);
  if (!err) err = parse_both_ways(tn_bytes_str(&example));
  tn_bytes_free(&example);
  return err;
}

static tn_status *cut_csv(tn_str record) {
  tn_bytes spare = {0};
  tn_status *err = NULL;
  for (tn_str field; !err && record.data;) {
    err = tn_csv_cut_field(&record, (tn_csv_dialect){',', true}, &spare, &field);
  }
  tn_bytes_free(&spare);
  return err;
}

/* Every prefix, with its last byte or one in the whole text set to every value. Each is a block of
 * its own, so that a sanitizer sees reads past its end. */
static void survive_alterations(tn_str sound, tn_status *(*read)(tn_str)) {
  must(read(sound));
  int refusals = 0;
  for (size_t at = 0; at < sound.size; at++) {
    for (int variation = 0; variation < 2 * 256; variation++) {
      size_t size = variation % 2 ? at + 1 : sound.size;
      char *text = memcpy(tn_alloc(size), sound.data, size);
      text[at] = (char)(variation / 2);
      tn_code code = code_of(read((tn_str){text, size}));
      assert_true(code == TN_OK || code == TN_INVALID_ARGUMENT);
      refusals += code != TN_OK;
      tn_free(text);
    }
  }
  assert_true(refusals > 0);
}

static void parsers_survive_any_altered_byte(void **state) {
  (void)state;
  static const char lists[] = "\x12\x10\n\x0e\n\x01i\x12\x09\n\x05\x1a\x03\n\x01\x07\n\x00";
  tn_bytes example = {0};
  must(tn_example_from_json(tn_str_of(json), &example));
  tn_bytes_append(&example, lists, sizeof lists - 1);
  survive_alterations(tn_bytes_str(&example), parse_both_ways);
  survive_alterations(tn_str_of(json), parse_json);
  survive_alterations(tn_str_of("a,\"b\"\"c\",,\"\""), cut_csv);
  tn_bytes_free(&example);
}

/* As in TensorFlow's wheel. Builds with a newer protobuf write a zero, so no op case has this. */
static void null_in_a_json_list_is_skipped(void **state) {
  (void)state;
  tn_bytes example = {0};
  must(tn_example_from_json(
      tn_str_of("{'features': {'feature': {'i': {'int64List': {'value': [null, 7]}}}}}"),
      &example));
  assert_true(tn_str_is(tn_bytes_str(&example), "\n\x0b\n\x09\n\x01i\x12\x04\x1a\x02\x08\x07"));
  tn_bytes_free(&example);
}

static void each_allocation_may_fail(void **state) {
  (void)state;
  for (int compression = TN_UNCOMPRESSED; compression <= LAST_COMPRESSION; compression++) {
    for (int64_t nth = 1, left = 0; left == 0; nth++) {
      int count = 0;
      tn_alloc_fail_at(nth);
      tn_status *err = write_records((tn_compression)compression);
      if (!err) err = read_records((tn_compression)compression, &count);
      if (!err) err = parse_json(tn_str_of(json));
      left = tn_alloc_fail_at(0);
      assert_int_equal(code_of(err), left ? TN_OK : TN_RESOURCE_EXHAUSTED);
      assert_true(left == 0 || count == RECORD_COUNT);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_cut_and_every_altered_byte_is_located),
      cmocka_unit_test(every_cut_of_a_compressed_file_is_found),
      cmocka_unit_test(absurd_length_is_refused_without_reading_on),
      cmocka_unit_test(writer_leaves_a_pipe_alone),
      cmocka_unit_test(parsers_survive_any_altered_byte),
      cmocka_unit_test(null_in_a_json_list_is_skipped),
      cmocka_unit_test(each_allocation_may_fail),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  remove(path);
  return failures;
}
