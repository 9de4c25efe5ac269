/* The protocol buffer text format, and whole-message validation, for the messages that
 * tools/generate_schema.py lists and all that they contain. `message_name` is a short name, such as
 * "GraphDef". Malformed input gives TN_INVALID_ARGUMENT. */
#ifndef TENON_WIRE_TEXT_H
#define TENON_WIRE_TEXT_H

#include "base/status.h"
#include "base/str.h"

/* Appends the encoding of `text` to `wire`. A failure gives the line and the column. */
tn_status *tn_text_to_wire(const char *message_name, tn_str text, tn_bytes *wire);

/* Appends the text form of `wire` to `text`, leaving out fields that the schema lacks. */
tn_status *tn_wire_to_text(const char *message_name, tn_str wire, tn_bytes *text);

/* Checks what a protocol buffer parser would: that every nested message and packed field is
 * well-formed, that `string` fields are UTF-8, and that nesting is at most 100 deep. */
tn_status *tn_wire_validate(const char *message_name, tn_str wire);

#endif
