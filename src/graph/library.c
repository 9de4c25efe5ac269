#include "graph/library.h"

#include "base/alloc.h"
#include "wire/writer.h"

enum { LIBRARY_FUNCTION = 1, LIBRARY_GRADIENT = 2, GRADIENT_OF = 1, GRADIENT_FUNCTION = 2 };

static void destroy_function(tn_object *object) {
  tn_function *function = (tn_function *)object;
  /* A caller decides how long this chain is, so it is released without recursion. */
  tn_function *older = function->predecessor;
  while (older && tn_object_is_unique(&older->object)) {
    tn_function *next = older->predecessor;
    older->predecessor = NULL;
    tn_object_release(older);
    older = next;
  }
  tn_object_release(older);
  tn_arena_free(&function->arena);
}

static tn_status *decode_function(tn_function *function, tn_str function_def) {
  tn_arena *arena = &function->arena;
  tn_str encoded = {tn_arena_string(arena, function_def), function_def.size};
  if (!encoded.data) return tn_out_of_memory();
  function->encoded = encoded;
  TN_TRY(tn_wire_check(encoded, "FunctionDef"));
  tn_str op_def = tn_wire_bytes(encoded, TN_FUNCTION_SIGNATURE);
  TN_TRY(tn_signature_decode(op_def, arena, &function->signature));
  return tn_attrs_decode(encoded, TN_FUNCTION_ATTR, arena, &function->attrs);
}

tn_status *tn_function_new(tn_str function_def, tn_function **out) {
  static const tn_class function_class = {"function", sizeof(tn_function), destroy_function, NULL};
  *out = tn_object_new(&function_class);
  tn_status *err = *out ? decode_function(*out, function_def) : tn_out_of_memory();
  if (err) {
    tn_object_release(*out);
    *out = NULL;
  }
  return err;
}

tn_status *tn_function_with_attr(const tn_function *function, tn_attr attr, tn_function **out) {
  *out = NULL;
  tn_bytes changed = {0};
  tn_reader reader = tn_reader_of(function->encoded);
  for (tn_field field; tn_read_field(&reader, &field);) {
    bool is_replaced = tn_field_is(&field, TN_FUNCTION_ATTR, TN_WIRE_BYTES) &&
                       tn_str_is(tn_wire_bytes(field.bytes, TN_MAP_KEY), attr.name);
    if (!is_replaced) tn_bytes_append_str(&changed, field.whole);
  }
  tn_attrs_encode((tn_attrs){&attr, 1}, TN_FUNCTION_ATTR, &changed);
  tn_status *err = tn_bytes_check(&changed);
  if (!err) err = tn_function_new(tn_bytes_str(&changed), out);
  tn_bytes_free(&changed);
  return err;
}

/* A hash of a message's fields that ignores their order, to `depth` levels. Writers order the
 * entries of a map as they please, so equal functions need not be equal bytes. */
static uint64_t unordered_hash(tn_str message, int depth) {
  uint64_t sum = 0;
  tn_reader reader = tn_reader_of(message);
  for (tn_field field; tn_read_field(&reader, &field);) {
    bool is_node = depth > 0 && tn_field_is(&field, TN_FUNCTION_NODE, TN_WIRE_BYTES);
    uint64_t hash = is_node ? unordered_hash(field.bytes, depth - 1) : tn_hash(field.whole);
    /* The order of a node's inputs, which share their field number with nodes, does matter. */
    if (depth == 0 && field.number == TN_FUNCTION_NODE) {
      sum += hash * (uint64_t)(field.whole.data - message.data);
    } else {
      sum += tn_hash((tn_str){(const char *)&hash, sizeof hash});
    }
  }
  return sum;
}

static bool functions_equal(const tn_function *a, const tn_function *b) {
  return a == b || (a->encoded.size == b->encoded.size &&
                    unordered_hash(a->encoded, 1) == unordered_hash(b->encoded, 1));
}

static tn_str name_of(const tn_function *function) {
  return tn_str_of(function->signature.name);
}

tn_function *tn_library_find(const tn_library *library, tn_str name) {
  return tn_map_get(&library->by_name, name);
}

static bool names_an_op(tn_str name) {
  const tn_signature *signature;
  tn_status *err = tn_signature_find(name, &signature);
  tn_status_free(err);
  return !err;
}

tn_status *tn_library_add(tn_library *library, tn_function *function) {
  tn_str name = name_of(function);
  const tn_function *namesake = tn_library_find(library, name);
  if (namesake && functions_equal(namesake, function)) return NULL;
  if (namesake || names_an_op(name)) {
    return tn_invalid("cannot add function '%s': %s has that name", name.data,
                      namesake ? "a different function" : "an op");
  }
  if (!tn_reserve(&library->functions, &library->capacity, (size_t)library->count + 1,
                  sizeof(tn_function *))) {
    return tn_out_of_memory();
  }
  TN_TRY(tn_map_put(&library->by_name, name, function));
  library->functions[library->count++] = tn_object_retain(function);
  return NULL;
}

static void remove_at(tn_library *library, int index) {
  tn_function **place = &library->functions[index];
  tn_map_remove(&library->by_name, name_of(*place));
  tn_free(tn_map_remove(&library->gradients, name_of(*place)));
  tn_object_release(*place);
  library->count--;
  memmove(place, place + 1, (size_t)(library->count - index) * sizeof(tn_function *));
}

tn_status *tn_library_remove(tn_library *library, tn_str name) {
  const tn_function *function = tn_library_find(library, name);
  if (!function) return tn_invalid("there is no function '%.*s' to remove", TN_STR_ARGS(name));
  int index = library->count - 1;
  while (library->functions[index] != function) index--;
  remove_at(library, index);
  return NULL;
}

tn_status *tn_library_set_gradient(tn_library *library, tn_str name, tn_str gradient) {
  const tn_function *function = tn_library_find(library, name);
  if (!function) return NULL; /* Pruned graphs keep the gradients of functions that are gone. */
  const char *present = tn_library_gradient(library, name);
  if (present && tn_str_is(gradient, present)) return NULL;
  if (present) {
    return tn_invalid("function '%.*s' already has the gradient function '%s'", TN_STR_ARGS(name),
                      present);
  }
  tn_bytes copy = {0};
  tn_bytes_append_str(&copy, gradient);
  tn_status *err = tn_bytes_check(&copy);
  if (!err && copy.data) err = tn_map_put(&library->gradients, name_of(function), copy.data);
  if (err) tn_bytes_free(&copy);
  return err;
}

const char *tn_library_gradient(const tn_library *library, tn_str name) {
  return tn_map_get(&library->gradients, name);
}

tn_status *tn_library_merge(tn_library *library, const tn_library *other) {
  for (int i = 0; i < other->count; i++) {
    tn_str name = name_of(other->functions[i]);
    TN_TRY(tn_library_add(library, other->functions[i]));
    const char *gradient = tn_library_gradient(other, name);
    if (gradient) TN_TRY(tn_library_set_gradient(library, name, tn_str_of(gradient)));
  }
  return NULL;
}

tn_status *tn_library_decode(tn_library *library, tn_str encoded) {
  tn_reader reader = tn_reader_of(encoded);
  for (tn_str function_def; tn_read_next(&reader, LIBRARY_FUNCTION, &function_def);) {
    tn_function *function;
    TN_TRY(tn_function_new(function_def, &function));
    tn_status *err = tn_library_add(library, function);
    tn_object_release(function);
    if (err) return err;
  }
  TN_TRY(tn_reader_check(&reader, "FunctionDefLibrary"));
  reader = tn_reader_of(encoded);
  for (tn_str pair; tn_read_next(&reader, LIBRARY_GRADIENT, &pair);) {
    TN_TRY(tn_library_set_gradient(library, tn_wire_bytes(pair, GRADIENT_OF),
                                   tn_wire_bytes(pair, GRADIENT_FUNCTION)));
  }
  return NULL;
}

void tn_library_encode(const tn_library *library, tn_bytes *out) {
  for (int i = 0; i < library->count; i++) {
    tn_write_bytes(out, LIBRARY_FUNCTION, library->functions[i]->encoded);
  }
  for (int i = 0; i < library->count; i++) {
    const tn_str name = name_of(library->functions[i]);
    const char *gradient = tn_library_gradient(library, name);
    if (!gradient) continue;
    size_t pair = tn_write_begin(out, LIBRARY_GRADIENT);
    tn_write_string(out, GRADIENT_OF, name.data);
    tn_write_string(out, GRADIENT_FUNCTION, gradient);
    tn_write_end(out, pair);
  }
}

void tn_library_truncate(tn_library *library, int count) {
  while (library->count > count) remove_at(library, library->count - 1);
}

void tn_library_free(tn_library *library) {
  tn_library_truncate(library, 0);
  tn_free(library->functions);
  tn_map_free(&library->gradients);
  tn_map_free(&library->by_name);
  *library = (tn_library){0};
}
