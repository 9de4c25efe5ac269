/* Reads attrs from a text such as "axis=1, strides=[1,2]". The signature says what each must be. */
#include "capi/attrs.h"

typedef struct scanner {
  const char *at;
  tn_arena *arena;
} scanner;

static bool take(scanner *s, char wanted) {
  s->at += strspn(s->at, " ");
  if (*s->at != wanted) return false;
  s->at += wanted != '\0';
  return true;
}

static tn_status *expect(scanner *s, char wanted) {
  return take(s, wanted) ? NULL : tn_invalid("expected '%c' at \"%s\"", wanted, s->at);
}

static tn_status *read_word(scanner *s, const char **word) {
  bool is_quoted = take(s, '\'');
  size_t length = strcspn(s->at, is_quoted ? "'" : " ,=[]");
  *word = tn_arena_string(s->arena, (tn_str){s->at, length});
  s->at += length;
  if (!*word) return tn_out_of_memory();
  return is_quoted ? expect(s, '\'') : NULL;
}

static bool parse_integer(tn_attr_kind kind, const char *word, int64_t *value) {
  if (kind == TN_ATTR_BOOL) {
    *value = tn_same(word, "true");
    return *value || tn_same(word, "false");
  }
  if (kind != TN_ATTR_TYPE) return tn_str_to_int(tn_str_of(word), value);
  for (*value = TN_FLOAT; *value < TN_DTYPE_COUNT; ++*value) {
    if (tn_same(word, tn_dtype_name((tn_dtype)*value))) return true;
  }
  return false;
}

static tn_status *read_items(scanner *s, tn_attr *list);

static tn_status *read_shape(scanner *s, tn_shape *shape) {
  tn_attr dims = {.kind = TN_ATTR_INT};
  TN_TRY(read_items(s, &dims));
  return tn_partial_shape_from(dims.integers, dims.count, shape);
}

static size_t item_bytes(tn_attr_kind kind) {
  if (kind == TN_ATTR_SHAPE) return sizeof(tn_shape);
  if (kind == TN_ATTR_FUNC) return sizeof(tn_func_ref);
  if (kind == TN_ATTR_STRING) return sizeof(tn_str);
  return kind == TN_ATTR_FLOAT ? sizeof(float) : sizeof(int64_t);
}

/* `item` is of the type that item_bytes measures. */
static tn_status *read_item(scanner *s, tn_attr_kind kind, void *item) {
  if (kind == TN_ATTR_SHAPE) return read_shape(s, item);
  if (kind == TN_ATTR_TENSOR) return tn_invalid("a tensor cannot be given as text");
  const char *word;
  char *end;
  TN_TRY(read_word(s, &word));
  bool is_valid = true;
  if (kind == TN_ATTR_STRING) {
    *(tn_str *)item = tn_str_of(word);
  } else if (kind == TN_ATTR_FUNC) {
    *(tn_func_ref *)item = (tn_func_ref){.name = word};
  } else if (kind == TN_ATTR_FLOAT) {
    *(float *)item = (float)tn_parse_double(word, &end);
    is_valid = *word && !*end;
  } else {
    is_valid = parse_integer(kind, word, item);
  }
  return is_valid ? NULL : tn_invalid("'%s' is no %s", word, tn_attr_kind_name(kind));
}

static tn_status *read_items(scanner *s, tn_attr *list) {
  TN_TRY(expect(s, '['));
  if (take(s, ']')) return NULL;
  size_t size = item_bytes(list->kind);
  char *items = NULL;
  do {
    if (!tn_arena_make_room(s->arena, &items, list->count, size)) return tn_out_of_memory();
    TN_TRY(read_item(s, list->kind, items + (size_t)list->count++ * size));
  } while (take(s, ','));
  list->integers = (void *)items;
  return expect(s, ']');
}

static tn_status *read_value(scanner *s, tn_attr *attr) {
  TN_TRY(expect(s, '='));
  if (attr->is_list) return read_items(s, attr);
  void *item = &attr->string; /* Large enough for whichever member the kind has. */
  if (attr->kind == TN_ATTR_SHAPE || attr->kind == TN_ATTR_FUNC) {
    attr->shape = item = tn_arena_alloc(s->arena, item_bytes(attr->kind));
  }
  return item ? read_item(s, attr->kind, item) : tn_out_of_memory();
}

tn_status *tn_draft_parse(tn_attr_draft *draft, const tn_signature *signature, const char *text) {
  for (scanner s = {text, &draft->arena}; !take(&s, '\0');) {
    const char *name;
    TN_TRY(read_word(&s, &name));
    const tn_attr_spec *spec = tn_signature_attr(signature, name);
    if (!spec) return tn_invalid("%s has no attr '%s'", signature->name, name);
    tn_attr attr = {.name = name, .kind = spec->kind, .is_list = spec->is_list};
    tn_status *err = read_value(&s, &attr);
    if (!err && !take(&s, '\0')) err = expect(&s, ',');
    if (err) return tn_annotate(err, "attr '%s' of %s", name, signature->name);
    TN_TRY(tn_attrs_set(&draft->attrs, attr, &draft->arena));
  }
  return NULL;
}
