/* The layout of TensorFlow's messages, as constant tables. */
#ifndef TENON_WIRE_SCHEMA_H
#define TENON_WIRE_SCHEMA_H

#include "wire/reader.h"

enum {
  TN_SCHEMA_MAX_FIELDS = 64,
  TN_SCHEMA_MAX_DEPTH = 100, /* Of messages inside the outermost, as in protocol buffers. */
};

typedef enum tn_proto_type {
  TN_PROTO_BOOL,
  TN_PROTO_INT32,
  TN_PROTO_INT64,
  TN_PROTO_UINT32,
  TN_PROTO_UINT64,
  TN_PROTO_SINT64,
  TN_PROTO_FIXED64,
  TN_PROTO_ENUM,
  TN_PROTO_FLOAT,
  TN_PROTO_DOUBLE,
  TN_PROTO_STRING,
  TN_PROTO_BYTES,
  TN_PROTO_MESSAGE,
} tn_proto_type;

typedef enum tn_label {
  TN_LABEL_IMPLICIT, /* Zero or empty is the same as absent. */
  TN_LABEL_OPTIONAL,
  TN_LABEL_REPEATED,
} tn_label;

typedef struct tn_schema_field {
  const char *name;
  uint16_t number;
  uint16_t target; /* Its type's place in tn_schema_messages or tn_schema_enums. */
  uint8_t type;    /* A tn_proto_type. */
  uint8_t label;   /* A tn_label. */
  uint8_t oneof;   /* Fields that share a nonzero value exclude each other. */
} tn_schema_field;

typedef struct tn_schema_message {
  const char *name; /* Without the "tensorflow." package. */
  const tn_schema_field *fields;
  int field_count;
} tn_schema_message;

typedef struct tn_schema_value {
  const char *name;
  int32_t number;
} tn_schema_value;

typedef struct tn_schema_enum {
  const char *name;
  const tn_schema_value *values;
  int value_count;
} tn_schema_enum;

/* Both end with {0}. */
extern const tn_schema_message tn_schema_messages[];
extern const tn_schema_enum tn_schema_enums[];

tn_status *tn_schema_find(tn_str name, const tn_schema_message **message);

/* How one value of the field is encoded. */
tn_wire_type tn_schema_wire_type(const tn_schema_field *field);

#endif
