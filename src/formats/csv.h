/* Comma-separated values, as in RFC 4180. */
#ifndef TENON_FORMATS_CSV_H
#define TENON_FORMATS_CSV_H

#include "formats/stream.h"

typedef struct tn_csv_dialect {
  char delimiter;
  bool has_quotes; /* Otherwise a quote is an ordinary character. */
} tn_csv_dialect;

/* The text of the next record, or NULL data at the end. It lasts as a peek does. A record ends at
 * "\n", "\r" or "\r\n" outside quotes, and is consumed even if its fields prove malformed. */
tn_status *tn_csv_read_record(tn_stream *stream, tn_csv_dialect dialect, tn_str *record);

/* Takes a field and its delimiter from the front of a record; after the last field, rest->data is
 * NULL. The field lies in the record, or in `spare` if it had escaped quotes. */
tn_status *tn_csv_cut_field(tn_str *rest, tn_csv_dialect dialect, tn_bytes *spare, tn_str *field);

#endif
