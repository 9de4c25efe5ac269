/* The tokens of the text format. Every function first skips white space and comments. */
#ifndef TENON_WIRE_TEXT_SCANNER_H
#define TENON_WIRE_TEXT_SCANNER_H

#include "wire/schema.h"

typedef struct tn_scanner {
  const char *next;
  const char *end;
  const char *token; /* Where the latest one starts, for messages. */
} tn_scanner;

bool tn_scan_is_done(tn_scanner *scanner);

/* Consumes the symbol if it comes next. */
bool tn_scan_symbol(tn_scanner *scanner, char symbol);

/* A name or a number, without its sign; empty if something else comes next. */
tn_str tn_scan_word(tn_scanner *scanner);

/* Appends the bytes of one or more adjacent string literals. */
tn_status *tn_scan_string(tn_scanner *scanner, tn_bytes *out);

/* A value of a numeric, bool or enum field, as the bits that the wire holds. */
tn_status *tn_scan_scalar(tn_scanner *scanner, const tn_schema_field *field, uint64_t *bits);

#endif
