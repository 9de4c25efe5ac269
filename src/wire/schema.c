#include "wire/schema.h"

tn_status *tn_schema_find(tn_str name, const tn_schema_message **message) {
  for (*message = tn_schema_messages; (*message)->name; ++*message) {
    if (tn_str_is(name, (*message)->name)) return NULL;
  }
  return tn_invalid("no message type is named '%.*s'", TN_STR_ARGS(name));
}

tn_wire_type tn_schema_wire_type(const tn_schema_field *field) {
  switch (field->type) {
    case TN_PROTO_FLOAT:
      return TN_WIRE_FIXED32;
    case TN_PROTO_DOUBLE:
    case TN_PROTO_FIXED64:
      return TN_WIRE_FIXED64;
    case TN_PROTO_STRING:
    case TN_PROTO_BYTES:
    case TN_PROTO_MESSAGE:
      return TN_WIRE_BYTES;
    default:
      return TN_WIRE_VARINT;
  }
}
