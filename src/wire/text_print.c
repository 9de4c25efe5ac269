/* One walk over an encoded message, which checks it and, if asked, prints it in the order met. */
#include <inttypes.h>

#include "base/literal.h"
#include "base/utf8.h"
#include "wire/schema.h"
#include "wire/text.h"

typedef struct level {
  const tn_schema_message *message;
  tn_reader reader;
} level;

typedef struct walker {
  tn_bytes *text; /* NULL when only checking. */
  int depth;
  level levels[TN_SCHEMA_MAX_DEPTH + 1];
} walker;

static void print_enum(tn_bytes *text, const tn_schema_enum *type, int32_t number) {
  for (int i = 0; i < type->value_count; i++) {
    if (type->values[i].number != number) continue;
    tn_bytes_append_str(text, tn_str_of(type->values[i].name));
    return;
  }
  tn_bytes_printf(text, "%" PRId32, number);
}

static void print_scalar(tn_bytes *text, const tn_schema_field *field, uint64_t bits) {
  double real;
  switch (field->type) {
    case TN_PROTO_BOOL:
      tn_bytes_append_str(text, tn_str_of(bits ? "true" : "false"));
      break;
    case TN_PROTO_ENUM:
      print_enum(text, &tn_schema_enums[field->target], (int32_t)bits);
      break;
    case TN_PROTO_FLOAT:
      tn_append_float(text, tn_wire_float(bits));
      break;
    case TN_PROTO_DOUBLE:
      memcpy(&real, &bits, sizeof real);
      tn_append_double(text, real);
      break;
    case TN_PROTO_INT32:
      tn_bytes_printf(text, "%" PRId32, (int32_t)bits);
      break;
    case TN_PROTO_INT64:
      tn_bytes_printf(text, "%" PRId64, (int64_t)bits);
      break;
    case TN_PROTO_SINT64:
      tn_bytes_printf(text, "%" PRId64, (int64_t)(bits >> 1 ^ (0 - (bits & 1))));
      break;
    case TN_PROTO_UINT32:
      tn_bytes_printf(text, "%" PRIu32, (uint32_t)bits);
      break;
    default:
      tn_bytes_printf(text, "%" PRIu64, bits);
  }
}

static void start_line(const walker *w, const char *name, const char *after) {
  if (w->text) tn_bytes_printf(w->text, "%*s%s%s", 2 * w->depth, "", name, after);
}

static tn_status *visit_scalars(const walker *w, const tn_schema_field *field, tn_str values) {
  tn_reader reader = tn_reader_of(values);
  for (uint64_t bits; tn_read_scalar(&reader, tn_schema_wire_type(field), &bits);) {
    if (!w->text) continue;
    start_line(w, field->name, ": ");
    print_scalar(w->text, field, bits);
    tn_bytes_append(w->text, "\n", 1);
  }
  return tn_reader_check(&reader, w->levels[w->depth].message->name);
}

static tn_status *visit_string(const walker *w, const tn_schema_field *field, tn_str value) {
  if (field->type == TN_PROTO_STRING && tn_utf8_valid_size(value) < value.size) {
    return tn_invalid("the field '%s' of a %s is not UTF-8", field->name,
                      w->levels[w->depth].message->name);
  }
  if (w->text) {
    start_line(w, field->name, ": \"");
    tn_append_escaped(w->text, value, false);
    tn_bytes_append(w->text, "\"\n", 2);
  }
  return NULL;
}

static tn_status *enter(walker *w, const tn_schema_field *field, tn_str message) {
  if (w->depth == TN_SCHEMA_MAX_DEPTH) {
    return tn_invalid("messages are nested more than %d deep", TN_SCHEMA_MAX_DEPTH);
  }
  start_line(w, field->name, " {\n");
  w->levels[++w->depth] = (level){&tn_schema_messages[field->target], tn_reader_of(message)};
  return NULL;
}

/* NULL for an unknown field, which is also what one of the wrong wire type counts as. */
static const tn_schema_field *identify(const tn_schema_message *message, const tn_field *found) {
  for (int i = 0; i < message->field_count; i++) {
    const tn_schema_field *field = &message->fields[i];
    if (field->number != found->number) continue;
    bool is_packed = field->label == TN_LABEL_REPEATED && found->type == TN_WIRE_BYTES;
    return is_packed || found->type == tn_schema_wire_type(field) ? field : NULL;
  }
  return NULL;
}

static tn_status *walk(const char *message_name, tn_str wire, tn_bytes *text) {
  walker w = {.text = text, .levels[0].reader = tn_reader_of(wire)};
  TN_TRY(tn_schema_find(tn_str_of(message_name), &w.levels[0].message));
  for (;;) {
    level *top = &w.levels[w.depth];
    tn_field found;
    if (!tn_read_field(&top->reader, &found)) {
      TN_TRY(tn_reader_check(&top->reader, top->message->name));
      if (w.depth-- == 0) return NULL;
      start_line(&w, "}", "\n");
      continue;
    }
    const tn_schema_field *field = identify(top->message, &found);
    if (!field) continue;
    if (field->type == TN_PROTO_MESSAGE) {
      TN_TRY(enter(&w, field, found.bytes));
    } else if (tn_schema_wire_type(field) == TN_WIRE_BYTES) {
      TN_TRY(visit_string(&w, field, found.bytes));
    } else {
      TN_TRY(visit_scalars(&w, field, found.bytes));
    }
  }
}

tn_status *tn_wire_to_text(const char *message_name, tn_str wire, tn_bytes *text) {
  TN_TRY(walk(message_name, wire, text));
  return tn_bytes_check(text);
}

tn_status *tn_wire_validate(const char *message_name, tn_str wire) {
  return walk(message_name, wire, NULL);
}
