/* Functions, kept as their FunctionDefs until they are called, and libraries of them. */
#ifndef TENON_GRAPH_LIBRARY_H
#define TENON_GRAPH_LIBRARY_H

#include "base/map.h"
#include "graph/signature.h"

enum {
  TN_FUNCTION_SIGNATURE = 1,
  TN_FUNCTION_NODE = 3,
  TN_FUNCTION_RESULT = 4,
  TN_FUNCTION_ATTR = 5,
  TN_FUNCTION_CONTROL_RESULT = 6,
  TN_FUNCTION_ARG_ATTR = 7,
};

/* Immutable and reference-counted. */
typedef struct tn_function {
  tn_object object;
  tn_arena arena;
  tn_str encoded;
  tn_signature signature;
  tn_attrs attrs;
  struct tn_function *predecessor; /* Optional: released with this one. */
} tn_function;

/* Copies the FunctionDef. */
tn_status *tn_function_new(tn_str function_def, tn_function **out);

/* A copy of the function with one attr added or replaced. */
tn_status *tn_function_with_attr(const tn_function *function, tn_attr attr, tn_function **out);

/* Zeroed is empty and ready. Not thread-safe. */
typedef struct tn_library {
  tn_function **functions; /* In the order of their adding. */
  int count;
  size_t capacity;
  tn_map by_name;
  tn_map gradients; /* From a function's name to that of the one that computes its gradient. */
} tn_library;

tn_function *tn_library_find(const tn_library *library, tn_str name);

/* Retains the function. Adding an equal one again does nothing; a different namesake fails. */
tn_status *tn_library_add(tn_library *library, tn_function *function);
tn_status *tn_library_remove(tn_library *library, tn_str name);

/* Names the gradient of one of the library's functions. It cannot be changed afterwards. */
tn_status *tn_library_set_gradient(tn_library *library, tn_str name, tn_str gradient);
const char *tn_library_gradient(const tn_library *library, tn_str name);

/* Adds all that another library, or a FunctionDefLibrary, holds. */
tn_status *tn_library_merge(tn_library *library, const tn_library *other);
tn_status *tn_library_decode(tn_library *library, tn_str encoded);

/* Appends the fields of a FunctionDefLibrary. */
void tn_library_encode(const tn_library *library, tn_bytes *out);

/* Removes the functions added since the library had `count`. */
void tn_library_truncate(tn_library *library, int count);
void tn_library_free(tn_library *library);

#endif
