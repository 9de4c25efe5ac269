/* Text to wire, in one pass. Fields are written in the order in which they are met. */
#include "wire/text.h"
#include "wire/text_scanner.h"
#include "wire/writer.h"

enum { ANY_TYPE_URL = 1, ANY_VALUE = 2 };

/* A message that is still open. */
typedef struct frame {
  const tn_schema_message *message;
  uint64_t given;              /* A bit for each singular field that has been set. */
  size_t start;                /* For tn_write_end. */
  char closer;                 /* '}' or '>'; NUL for the outermost. */
  const tn_schema_field *list; /* The field, if this message is an item between [ and ]. */
} frame;

typedef struct parser {
  tn_scanner scanner;
  tn_bytes *out;
  const tn_schema_field *packed; /* The field whose values are being packed together, if any. */
  size_t packed_start;
  int depth;
  frame frames[TN_SCHEMA_MAX_DEPTH + 1];
} parser;

static void end_packed(parser *p) {
  if (p->packed) tn_write_end(p->out, p->packed_start);
  p->packed = NULL;
}

static void skip_separator(parser *p) {
  if (!tn_scan_symbol(&p->scanner, ';')) tn_scan_symbol(&p->scanner, ',');
}

static tn_status *expect(parser *p, char symbol) {
  return tn_scan_symbol(&p->scanner, symbol) ? NULL : tn_invalid("expected '%c'", symbol);
}

static tn_status *open_message(parser *p, uint32_t number, const tn_schema_message *message,
                               const tn_schema_field *list) {
  char closer = '>';
  if (!tn_scan_symbol(&p->scanner, '<')) {
    TN_TRY(expect(p, '{'));
    closer = '}';
  }
  if (p->depth == TN_SCHEMA_MAX_DEPTH) {
    return tn_invalid("messages are nested more than %d deep", TN_SCHEMA_MAX_DEPTH);
  }
  p->frames[++p->depth] = (frame){message, 0, tn_write_begin(p->out, number), closer, list};
  return NULL;
}

static tn_status *close_message(parser *p) {
  frame closed = p->frames[p->depth--];
  end_packed(p);
  tn_write_end(p->out, closed.start);
  if (closed.list && tn_scan_symbol(&p->scanner, ',')) {
    return open_message(p, closed.list->number, closed.message, closed.list);
  }
  if (closed.list) TN_TRY(expect(p, ']'));
  skip_separator(p);
  return NULL;
}

/* What follows the bracket of an Any written as  [host/package.Type] { ... }. */
static tn_status *open_any(parser *p) {
  tn_str host = tn_scan_word(&p->scanner);
  TN_TRY(expect(p, '/'));
  tn_str type = tn_scan_word(&p->scanner), name = type;
  if (tn_str_starts_with(name, "tensorflow.")) tn_str_cut(&name, '.');
  const tn_schema_message *message;
  TN_TRY(tn_schema_find(name, &message));
  TN_TRY(expect(p, ']'));
  tn_scan_symbol(&p->scanner, ':');

  size_t start = tn_write_begin(p->out, ANY_TYPE_URL);
  tn_bytes_printf(p->out, "%.*s/%.*s", TN_STR_ARGS(host), TN_STR_ARGS(type));
  tn_write_end(p->out, start);
  return open_message(p, ANY_VALUE, message, NULL);
}

/* *written is false for a value that is the same as none. */
static tn_status *parse_value(parser *p, const tn_schema_field *field, bool *written) {
  tn_wire_type type = tn_schema_wire_type(field);
  if (type == TN_WIRE_BYTES) {
    size_t before = p->out->size, start = tn_write_begin(p->out, field->number);
    size_t first = p->out->size;
    TN_TRY(tn_scan_string(&p->scanner, p->out));
    TN_TRY(tn_bytes_check(p->out));
    *written = p->out->size > first || field->label != TN_LABEL_IMPLICIT;
    tn_write_end(p->out, start);
    if (!*written) p->out->data[p->out->size = before] = '\0';
    return NULL;
  }
  uint64_t bits;
  TN_TRY(tn_scan_scalar(&p->scanner, field, &bits));
  *written = bits != 0 || field->label != TN_LABEL_IMPLICIT;
  if (!*written) return NULL;
  if (field->label != TN_LABEL_REPEATED) {
    tn_write_tag(p->out, field->number, type);
  } else if (!p->packed) {
    p->packed = field;
    p->packed_start = tn_write_begin(p->out, field->number);
  }
  tn_write_scalar(p->out, type, bits);
  return NULL;
}

static tn_status *parse_field_name(parser *p, const tn_schema_field **field) {
  const frame *top = &p->frames[p->depth];
  tn_str name = tn_scan_word(&p->scanner);
  if (name.size == 0) return tn_invalid("expected a field of %s", top->message->name);
  const tn_schema_field *fields = top->message->fields, *end = fields + top->message->field_count;
  const tn_schema_field *found = fields;
  while (found < end && !tn_str_is(name, found->name)) found++;
  if (found == end) {
    return tn_invalid("%s has no field named '%.*s'", top->message->name, TN_STR_ARGS(name));
  }
  for (uint64_t rest = top->given; rest; rest &= rest - 1) {
    const tn_schema_field *other = &fields[__builtin_ctzll(rest)];
    if (other == found) return tn_invalid("'%s' is given twice", found->name);
    if (found->oneof && other->oneof == found->oneof) {
      return tn_invalid("'%s' and '%s' exclude each other", other->name, found->name);
    }
  }
  *field = found;
  return NULL;
}

/* Reads a whole scalar field, or the opening of a message. */
static tn_status *parse_field(parser *p) {
  frame *top = &p->frames[p->depth];
  const tn_schema_field *field;
  TN_TRY(parse_field_name(p, &field));
  if (field != p->packed) end_packed(p);
  bool is_message = field->type == TN_PROTO_MESSAGE;
  if (!tn_scan_symbol(&p->scanner, ':') && !is_message) return tn_invalid("expected ':'");

  bool is_repeated = field->label == TN_LABEL_REPEATED;
  bool is_list = is_repeated && tn_scan_symbol(&p->scanner, '[');
  if (is_list && tn_scan_symbol(&p->scanner, ']')) {
    skip_separator(p);
    return NULL;
  }
  bool written = true;
  if (is_message) {
    const tn_schema_message *message = &tn_schema_messages[field->target];
    TN_TRY(open_message(p, field->number, message, is_list ? field : NULL));
  } else {
    do {
      TN_TRY(parse_value(p, field, &written));
    } while (is_list && tn_scan_symbol(&p->scanner, ','));
    if (is_list) TN_TRY(expect(p, ']'));
    skip_separator(p);
  }
  if (written && !is_repeated) top->given |= (uint64_t)1 << (field - top->message->fields);
  return NULL;
}

static tn_status *parse(parser *p) {
  while (!tn_scan_is_done(&p->scanner)) {
    const frame *top = &p->frames[p->depth];
    if (top->closer && tn_scan_symbol(&p->scanner, top->closer)) {
      TN_TRY(close_message(p));
    } else if (tn_same(top->message->name, "google.protobuf.Any") &&
               tn_scan_symbol(&p->scanner, '[')) {
      TN_TRY(open_any(p));
    } else {
      TN_TRY(parse_field(p));
    }
  }
  if (p->depth > 0) return tn_invalid("the text ends inside %s", p->frames[p->depth].message->name);
  end_packed(p);
  return NULL;
}

static tn_status *locate(tn_status *failure, const char *start, const char *at) {
  size_t line = 1;
  const char *line_start = start;
  for (const char *c = start; c < at; c++) {
    if (*c != '\n') continue;
    line++;
    line_start = c + 1;
  }
  return tn_annotate(failure, "line %zu, column %zu", line, (size_t)(at - line_start) + 1);
}

tn_status *tn_text_to_wire(const char *message_name, tn_str text, tn_bytes *wire) {
  const char *start = text.size ? text.data : "";
  parser p = {.scanner = {start, start + text.size, start}, .out = wire};
  TN_TRY(tn_schema_find(tn_str_of(message_name), &p.frames[0].message));
  tn_status *err = parse(&p);
  return err ? locate(err, start, p.scanner.token) : tn_bytes_check(wire);
}
