/* Turns CSV records into typed values, for DecodeCSV and the CSV datasets. */
#ifndef TENON_OPS_PARSING_CSV_H
#define TENON_OPS_PARSING_CSV_H

#include "formats/csv.h"
#include "kernel/op.h"

/* Borrows everything. */
typedef struct tn_csv_format {
  tn_csv_dialect dialect;
  tn_str missing;      /* Stands for an empty field. */
  tn_tensors defaults; /* One for each result; empty if its field is required. */

  /* The columns that are wanted, or else those that are not. None means that all are wanted. */
  const int64_t *columns;
  int64_t column_count;
  bool excludes_columns;

  /* As DecodeCSV reads: line breaks before a field are skipped, an empty record has no fields,
   * and what follows the last wanted column is not looked at. */
  bool is_lax;
} tn_csv_format;

/* Sets the delimiter, and checks it and the rest. */
tn_status *tn_csv_format_finish(tn_csv_format *format, tn_str delimiter);

/* Sets element `index` of each result. `spare` is working memory, which the caller frees. */
tn_status *tn_csv_parse(const tn_csv_format *format, tn_str record, tn_bytes *spare,
                        tn_tensor *const *results, int64_t index);

#endif
