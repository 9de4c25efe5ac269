/* Appends protocol buffer fields to a tn_bytes. */
#ifndef TENON_WIRE_WRITER_H
#define TENON_WIRE_WRITER_H

#include "base/str.h"
#include "wire/reader.h"

/* A bare value, as inside a packed field. */
void tn_write_scalar(tn_bytes *out, tn_wire_type type, uint64_t value);

void tn_write_tag(tn_bytes *out, uint32_t number, tn_wire_type type);
void tn_write_varint(tn_bytes *out, uint32_t number, uint64_t value);
void tn_write_float(tn_bytes *out, uint32_t number, float value);
void tn_write_bytes(tn_bytes *out, uint32_t number, tn_str bytes);

/* Writes nothing for an empty string, as proto3 does for a singular field. */
void tn_write_string(tn_bytes *out, uint32_t number, const char *text);

/* Bracket a nested message or a packed field: pass tn_write_end what tn_write_begin returned. */
size_t tn_write_begin(tn_bytes *out, uint32_t number);
void tn_write_end(tn_bytes *out, size_t start);

#endif
