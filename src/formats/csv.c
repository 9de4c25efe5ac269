#include "formats/csv.h"

typedef enum scan_state { FIELD_START, UNQUOTED, QUOTED, AFTER_QUOTE, RECORD_END } scan_state;

static bool is_line_break(char c) {
  return c == '\n' || c == '\r';
}

static scan_state advance(scan_state state, char c, tn_csv_dialect dialect) {
  if (state == QUOTED) return c == '"' ? AFTER_QUOTE : QUOTED;
  if (state == FIELD_START && dialect.has_quotes && c == '"') return QUOTED;
  if (c == dialect.delimiter) return FIELD_START;
  if (is_line_break(c)) return RECORD_END;
  return state == AFTER_QUOTE ? QUOTED : UNQUOTED;
}

tn_status *tn_csv_read_record(tn_stream *stream, tn_csv_dialect dialect, tn_str *record) {
  tn_str ahead;
  size_t size = 0;
  scan_state state = FIELD_START;
  while (state != RECORD_END) {
    TN_TRY(tn_stream_peek(stream, size + 1, &ahead));
    if (ahead.size == size) break;
    while (size < ahead.size && state != RECORD_END) {
      state = advance(state, ahead.data[size++], dialect);
    }
  }
  size_t text_size = size - (state == RECORD_END);
  if (state == RECORD_END && ahead.data[text_size] == '\r') {
    TN_TRY(tn_stream_peek(stream, size + 1, &ahead));
    if (ahead.size > size && ahead.data[size] == '\n') size++;
  }
  *record = (tn_str){size ? ahead.data : NULL, text_size};
  tn_stream_consume(stream, size);
  return NULL;
}

static tn_status *cut_quoted(tn_str *rest, char delimiter, tn_bytes *spare, tn_str *field) {
  tn_str_cut(rest, '"');
  *field = tn_str_cut(rest, '"');
  spare->size = 0;
  while (rest->size && rest->data[0] == '"') {
    tn_bytes_append(spare, field->data, field->size + 1);
    tn_str_cut(rest, '"');
    *field = tn_str_cut(rest, '"');
  }
  if (!rest->data) return tn_invalid("a quoted field has no closing quote");
  if (tn_str_cut(rest, delimiter).size) {
    return tn_invalid("a quote inside a quoted field must be written twice");
  }
  if (spare->size) {
    tn_bytes_append_str(spare, *field);
    *field = tn_bytes_str(spare);
  }
  return tn_bytes_check(spare);
}

tn_status *tn_csv_cut_field(tn_str *rest, tn_csv_dialect dialect, tn_bytes *spare, tn_str *field) {
  if (dialect.has_quotes && rest->size && rest->data[0] == '"') {
    return cut_quoted(rest, dialect.delimiter, spare, field);
  }
  *field = tn_str_cut(rest, dialect.delimiter);
  for (size_t i = 0; i < field->size; i++) {
    if (is_line_break(field->data[i]) || (dialect.has_quotes && field->data[i] == '"')) {
      return tn_invalid("a field that holds a quote or a line break must be quoted");
    }
  }
  return NULL;
}
