/* Sorted tables of keys and values in LevelDB's file format, which checkpoints are built on:
 *
 *   tn_table_cursor cursor;
 *   tn_table_seek(&cursor, file, first_key);
 *   while (tn_table_next(&cursor)) use(cursor.key, cursor.value);
 *   return tn_table_finish(&cursor);
 */
#ifndef TENON_FORMATS_TABLE_H
#define TENON_FORMATS_TABLE_H

#include "wire/reader.h"

typedef struct tn_open_file {
  const char *path;
  int descriptor;
  uint64_t size;
} tn_open_file;

typedef struct tn_table_block {
  tn_bytes contents;
  tn_reader rows;
  tn_bytes key;
  tn_str value;
} tn_table_block;

typedef struct tn_table_cursor {
  tn_str key; /* These two last until the cursor moves. */
  tn_str value;

  /* Private. */
  const tn_open_file *file;
  tn_str first_key;
  tn_table_block index;
  tn_table_block data;
  tn_status *failure;
} tn_table_cursor;

/* Starts before the first row whose key is not less than `first_key`, which is borrowed. */
void tn_table_seek(tn_table_cursor *cursor, const tn_open_file *file, tn_str first_key);

/* False at the end, and on failure. */
bool tn_table_next(tn_table_cursor *cursor);

/* Frees what the cursor holds, and returns the failure that stopped it, if any. */
tn_status *tn_table_finish(tn_table_cursor *cursor);

typedef struct tn_table_row {
  tn_str key;
  tn_str value;
} tn_table_row;

/* Sorts the rows, whose keys are distinct, and fills the empty `file` with their table. */
tn_status *tn_table_encode(tn_table_row *rows, size_t count, tn_bytes *file);

#endif
