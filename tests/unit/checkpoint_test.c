/* What the differential cases cannot reach: stored tensors, damage at every byte, compressed and
 * many-block tables, and failing allocations. Each test runs in an empty folder. */
#include "formats/checkpoint.h"

#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/crc32c.h"
#include "base/file.h"
#include "formats/checkpoint_writer.h"
#include "formats/snappy.h"
#include "formats/table.h"

static const char DATA[] = "ckpt.data-00000-of-00001";
static const float WEIGHTS[] = {1, 2, 3, 4, 5, 6};

static void succeed(tn_status *err) {
  if (err) fail_msg("%s", err->message);
}

static void refuse(tn_status *err, tn_code code, const char *mentioned) {
  assert_non_null(err);
  if (err->code != code || !strstr(err->message, mentioned))
    fail_msg("%d: %s", err->code, err->message);
  tn_status_free(err);
}

/* In place, and without emptying the file first, which makes some file systems flush it. */
static void write_file(const char *path, const char *data, size_t size) {
  int file = open(path, O_WRONLY | O_CREAT, 0666);
  assert_int_equal(write(file, data, size), size);
  assert_int_equal(ftruncate(file, (off_t)size), 0);
  assert_int_equal(close(file), 0);
}

static size_t count_files(const char *pattern) {
  glob_t files = {0};
  glob(pattern, 0, NULL, &files);
  size_t count = files.gl_pathc;
  globfree(&files);
  return count;
}

static int enter_new_folder(void **state) {
  char *folder = strdup("checkpoint-XXXXXX");
  *state = folder;
  return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state) {
  glob_t files = {0};
  glob("*", 0, NULL, &files);
  for (size_t i = 0; i < files.gl_pathc; i++) unlink(files.gl_pathv[i]);
  globfree(&files);
  int outcome = chdir("..") || rmdir(*state);
  free(*state);
  return outcome;
}

typedef tn_status *saver(const char *path, const tn_save_item *items, int count);

/* "w" is WEIGHTS, saved as two rows, and "s" is a string. */
static tn_status *save_sample(saver *save, const char *path) {
  tn_tensor *tensors[3] = {0};
  tn_status *err = tn_tensor_new_from(NULL, TN_FLOAT, TN_SHAPE(1, 3), WEIGHTS, &tensors[0]);
  if (!err) err = tn_tensor_new_from(NULL, TN_FLOAT, TN_SHAPE(1, 3), WEIGHTS + 3, &tensors[1]);
  if (!err) err = tn_tensor_new(NULL, TN_STRING, TN_SHAPE(2), &tensors[2]);
  if (!err) err = tn_string_set(tensors[2]->data, tn_str_of("a string too long to be inline"));
  const tn_save_item items[] = {{tn_str_of("w"), tensors[0], tn_str_of("2 3 0,1:-")},
                                {tn_str_of("w"), tensors[1], tn_str_of("2 3 1,1:-")},
                                {tn_str_of("s"), tensors[2], tn_str_of("")}};
  if (!err) err = save(path, items, TN_COUNT(items));
  for (int i = 0; i < TN_COUNT(tensors); i++) tn_tensor_release(tensors[i]);
  return err;
}

static tn_status *read_named(tn_checkpoint *checkpoint, const char *name, tn_tensor **out) {
  const tn_saved *saved;
  TN_TRY(tn_checkpoint_require(checkpoint, tn_str_of(name), &saved));
  return tn_checkpoint_read(checkpoint, saved, NULL, out);
}

/* Either fails, or finds the values of the sample. */
static tn_status *verify_sample(const char *path) {
  tn_checkpoint *checkpoint;
  TN_TRY(tn_checkpoint_open(path, &checkpoint));
  tn_tensor *weights = NULL;
  tn_tensor *strings = NULL;
  tn_status *err = read_named(checkpoint, "w", &weights);
  if (!err) err = read_named(checkpoint, "s", &strings);
  if (!err) {
    assert_int_equal(tn_checkpoint_count(checkpoint), 2);
    assert_true(tn_shape_equal(&weights->shape, TN_SHAPE(2, 3)));
    assert_memory_equal(weights->data, WEIGHTS, sizeof WEIGHTS);
    assert_true(tn_str_is(tn_tensor_str(strings, 0), "a string too long to be inline"));
  }
  tn_tensor_release(weights);
  tn_tensor_release(strings);
  tn_object_release(checkpoint);
  return err;
}

static tn_status *read_last_row_lazily(tn_tensor **stored) {
  tn_checkpoint *checkpoint;
  TN_TRY(tn_checkpoint_open("ckpt", &checkpoint));
  tn_shape whole;
  tn_slice slice;
  succeed(tn_slice_parse(tn_str_of("2 3 1,1:-"), &whole, &slice));
  const tn_saved *saved = tn_checkpoint_find(checkpoint, tn_str_of("w"));
  tn_status *err = tn_checkpoint_read_lazily(checkpoint, saved, &slice, stored);
  tn_object_release(checkpoint);
  return err;
}

static void a_stored_tensor_outlives_its_files(void **state) {
  (void)state;
  succeed(save_sample(tn_checkpoint_save, "ckpt"));
  tn_tensor *stored = NULL;
  succeed(read_last_row_lazily(&stored));
  assert_null(stored->data);
  assert_int_equal(unlink(DATA), 0);
  tn_tensor *loaded;
  succeed(tn_tensor_load(stored, &loaded));
  assert_memory_equal(loaded->data, WEIGHTS + 3, 3 * sizeof(float));
  tn_tensor_release(loaded);
  tn_tensor_release(stored);
  refuse(read_last_row_lazily(&stored), TN_NOT_FOUND, DATA);
}

static void a_stored_tensor_notices_damage(void **state) {
  (void)state;
  succeed(save_sample(tn_checkpoint_save, "ckpt"));
  tn_tensor *stored = NULL;
  tn_tensor *loaded;
  succeed(read_last_row_lazily(&stored));
  write_file(DATA, (char[64]){0}, 64);
  refuse(tn_tensor_load(stored, &loaded), TN_DATA_LOSS, DATA);
  assert_int_equal(truncate(DATA, sizeof WEIGHTS - 1), 0);
  refuse(tn_tensor_load(stored, &loaded), TN_OUT_OF_RANGE, DATA);
  tn_tensor_release(stored);
  refuse(read_last_row_lazily(&stored), TN_OUT_OF_RANGE, DATA);
}

/* Returns how many single-byte changes were harmless. Every truncation must be noticed. */
static size_t damage_each_byte(const char *path, const char *checkpoint) {
  tn_bytes sound = {0};
  succeed(tn_file_read(path, &sound));
  size_t harmless = 0;
  for (size_t i = 0; i < sound.size; i++) {
    write_file(path, sound.data, i);
    refuse(verify_sample(checkpoint), strstr(path, ".data") ? TN_OUT_OF_RANGE : TN_DATA_LOSS, path);
    sound.data[i] ^= 0x10;
    write_file(path, sound.data, sound.size);
    sound.data[i] ^= 0x10;
    tn_status *err = verify_sample(checkpoint);
    harmless += !err;
    if (err) refuse(err, TN_DATA_LOSS, path);
  }
  write_file(path, sound.data, sound.size);
  tn_bytes_free(&sound);
  return harmless;
}

static void damage_is_noticed_wherever_it_is(void **state) {
  (void)state;
  enum { UNREAD_BYTES = 13 + 40 }; /* A table's unused block, and its footer's padding. */
  succeed(save_sample(tn_checkpoint_save, "ckpt"));
  succeed(save_sample(tn_checkpoint_save_v1, "old"));
  assert_int_equal(damage_each_byte(DATA, "ckpt"), 0);
  assert_in_range(damage_each_byte("ckpt.index", "ckpt"), 0, UNREAD_BYTES);
  assert_in_range(damage_each_byte("old", "old"), 0, UNREAD_BYTES);
}

static void read_whatever_is_there(const char *path) {
  tn_checkpoint *checkpoint;
  tn_status *err = tn_checkpoint_open(path, &checkpoint);
  if (err) assert_non_null(strstr(err->message, path));
  tn_status_free(err);
  for (int i = 0; checkpoint && i < tn_checkpoint_count(checkpoint); i++) {
    const tn_saved *saved = tn_checkpoint_at(checkpoint, i);
    tn_tensor *tensor;
    tn_status_free(tn_checkpoint_read(checkpoint, saved, NULL, &tensor));
    if (tensor) assert_true(tn_shape_equal(&tensor->shape, &saved->shape));
    tn_tensor_release(tensor);
  }
  tn_object_release(checkpoint);
}

/* Changes each byte of a table's only data block, and mends the checksum so that it is parsed. */
static void garble_behind_the_checksum(const char *path, const char *checkpoint) {
  tn_bytes table = {0};
  succeed(tn_file_read(path, &table));
  tn_reader footer = tn_reader_of((tn_str){table.data + table.size - 48, 48});
  uint64_t block_end;
  assert_true(tn_read_scalar(&footer, TN_WIRE_VARINT, &block_end));
  size_t guarded = block_end - sizeof(uint32_t);
  static const uint8_t changes[] = {0x01, 0x06, 0x80, 0xff};
  for (size_t i = 0; i < guarded * sizeof changes; i++) {
    uint8_t *byte = (uint8_t *)table.data + i / sizeof changes;
    *byte ^= changes[i % sizeof changes];
    uint32_t checksum = tn_crc32c_mask(tn_crc32c(0, table.data, guarded));
    memcpy(table.data + guarded, &checksum, sizeof checksum);
    write_file(path, table.data, table.size);
    *byte ^= changes[i % sizeof changes];
    read_whatever_is_there(checkpoint);
  }
  tn_bytes_free(&table);
}

static void malformed_rows_are_refused_safely(void **state) {
  (void)state;
  succeed(save_sample(tn_checkpoint_save, "ckpt"));
  succeed(save_sample(tn_checkpoint_save_v1, "old"));
  garble_behind_the_checksum("ckpt.index", "ckpt");
  garble_behind_the_checksum("old", "old");
}

static tn_status *save_merge_and_verify(void) {
  TN_TRY(save_sample(tn_checkpoint_save, "part"));
  TN_TRY(tn_checkpoint_merge((const char *[]){"part"}, 1, "ckpt"));
  TN_TRY(verify_sample("ckpt"));
  TN_TRY(save_sample(tn_checkpoint_save_v1, "old"));
  return verify_sample("old");
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  succeed(save_sample(tn_checkpoint_save, "ckpt"));
  for (int64_t nth = 1;; nth++) {
    tn_alloc_fail_at(nth);
    tn_status *err = save_merge_and_verify();
    if (tn_alloc_fail_at(0) > 0) {
      succeed(err);
      break;
    }
    if (err) refuse(err, TN_RESOURCE_EXHAUSTED, "memory"); /* Or it only stopped some tidying. */
    succeed(verify_sample("ckpt"));
    assert_int_equal(count_files("*.tmp*"), 0);
  }
}

/* Saves two slices of a tensor, and reads all of it. */
static tn_status *assemble_from(const char *first, const char *second) {
  tn_save_item items[] = {{tn_str_of("w"), NULL, tn_str_of(first)},
                          {tn_str_of("w"), NULL, tn_str_of(second)}};
  tn_tensor *pieces[TN_COUNT(items)];
  for (int i = 0; i < TN_COUNT(items); i++) {
    tn_shape whole;
    tn_slice slice;
    succeed(tn_slice_parse(items[i].slice, &whole, &slice));
    succeed(tn_tensor_new_from(NULL, TN_FLOAT, &slice.shape, WEIGHTS, &pieces[i]));
    items[i].tensor = pieces[i];
  }
  succeed(tn_checkpoint_save("ckpt", items, TN_COUNT(items)));
  tn_checkpoint *checkpoint;
  succeed(tn_checkpoint_open("ckpt", &checkpoint));
  tn_tensor *whole = NULL;
  tn_status *err = read_named(checkpoint, "w", &whole);
  tn_tensor_release(whole);
  tn_object_release(checkpoint);
  for (int i = 0; i < TN_COUNT(pieces); i++) tn_tensor_release(pieces[i]);
  return err;
}

static void slices_must_cover_each_element_once(void **state) {
  (void)state;
  succeed(assemble_from("2 4 -:0,2", "2 4 -:2,2"));
  refuse(assemble_from("2 4 -:0,2", "2 4 -:3,1"), TN_INVALID_ARGUMENT, "only some");
  refuse(assemble_from("2 4 -:0,3", "2 4 -:2,2"), TN_INTERNAL, "overlap");
  /* The right number of elements, with some twice and some not at all. */
  refuse(assemble_from("2 4 -:0,2", "2 4 1,1:-"), TN_INTERNAL, "overlap");
}

static void a_table_of_many_blocks_finds_each_key(void **state) {
  (void)state;
  enum { ROWS = 40 };
  static char value[50000];
  char keys[ROWS][8];
  tn_table_row rows[ROWS];
  for (int i = 0; i < ROWS; i++) {
    snprintf(keys[i], sizeof keys[i], "key%02d", i);
    rows[ROWS - 1 - i] = (tn_table_row){tn_str_of(keys[i]), {value, sizeof value - (size_t)i}};
  }
  tn_bytes table = {0};
  succeed(tn_table_encode(rows, ROWS, &table));
  write_file("table", table.data, table.size);
  tn_bytes_free(&table);

  tn_open_file file = {.path = "table"};
  succeed(tn_file_open(file.path, &file.descriptor, &file.size));
  for (int first = 0; first < ROWS; first++) {
    tn_table_cursor cursor;
    tn_table_seek(&cursor, &file, tn_str_of(keys[first]));
    for (int i = first; i < ROWS; i++) {
      assert_true(tn_table_next(&cursor));
      assert_true(tn_str_is(cursor.key, keys[i]));
      assert_int_equal(cursor.value.size, sizeof value - (size_t)i);
    }
    assert_false(tn_table_next(&cursor));
    succeed(tn_table_finish(&cursor));
  }
  close(file.descriptor);
}

static void snappy_is_decompressed(void **state) {
  (void)state;
  if (getenv("TENON_TESTS_BARE")) skip(); /* See tests/api/support.h. */
  /* Ten bytes: the literal "ab", and eight copied from two back. */
  static const char compressed[] = {10, 0x04, 'a', 'b', 0x11, 2};
  tn_bytes text = {0};
  succeed(tn_snappy_decompress((tn_str){compressed, sizeof compressed}, &text));
  assert_string_equal(text.data, "ababababab");
  refuse(tn_snappy_decompress((tn_str){compressed, sizeof compressed - 1}, &text), TN_DATA_LOSS,
         "Snappy");
  refuse(tn_snappy_decompress(tn_str_of("\xff\xff\xff\xff\x0f"), &text), TN_DATA_LOSS, "Snappy");
  tn_bytes_free(&text);
}

#define TEST_IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST_IN_FOLDER(a_stored_tensor_outlives_its_files),
      TEST_IN_FOLDER(a_stored_tensor_notices_damage),
      TEST_IN_FOLDER(damage_is_noticed_wherever_it_is),
      TEST_IN_FOLDER(malformed_rows_are_refused_safely),
      TEST_IN_FOLDER(any_allocation_may_fail),
      TEST_IN_FOLDER(slices_must_cover_each_element_once),
      TEST_IN_FOLDER(a_table_of_many_blocks_finds_each_key),
      cmocka_unit_test(snappy_is_decompressed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
