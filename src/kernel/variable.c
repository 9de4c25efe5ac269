#include "kernel/variable.h"

#include "base/alloc.h"
#include "base/lock.h"

/* Below this, a second plan's trip to the disk costs more than the memory is worth. */
enum { LEAST_TRIMMED_BYTES = 16 << 10 };

struct tn_variable {
  tn_object object;
  char *name;
  tn_content declared;
  atomic_uint_fast64_t version;

  pthread_mutex_t lock;
  tn_tensor *value;  /* NULL if it is uninitialized, or not loaded. */
  tn_tensor *stored; /* Where the value can be loaded from, until it is written. */
};

static void destroy_variable(tn_object *object) {
  tn_variable *variable = (tn_variable *)object;
  tn_tensor_release(variable->value);
  tn_tensor_release(variable->stored);
  tn_free(variable->name);
  pthread_mutex_destroy(&variable->lock);
}

const tn_class tn_variable_class = {"variable", sizeof(tn_variable), destroy_variable, NULL};

static void advance_version(tn_variable *variable) {
  static atomic_uint_fast64_t latest;
  atomic_store(&variable->version, atomic_fetch_add(&latest, 1) + 1);
}

static tn_status *init_variable(tn_object *object, const void *argument) {
  tn_variable *variable = (tn_variable *)object;
  const tn_kernel *kernel = argument;
  pthread_mutex_init(&variable->lock, NULL);
  advance_version(variable);
  variable->declared.dtype = tn_attr_type(kernel->attrs, "dtype");
  variable->declared.shape = *tn_attr_shape(kernel->attrs, "shape");
  tn_bytes name = {0};
  tn_bytes_append_str(&name, tn_kernel_resource_key(kernel, &tn_variable_class).name);
  variable->name = name.data;
  return tn_bytes_check(&name);
}

tn_status *tn_variable_obtain(const tn_kernel *kernel, tn_variable **out) {
  tn_resource_key key = tn_kernel_resource_key(kernel, &tn_variable_class);
  return tn_resource_obtain(&kernel->host->resources, key, init_variable, kernel, out);
}

tn_status *tn_variable_named_by(const char *op_name, const tn_kernel *kernel, tn_variable **out) {
  *out = NULL;
  bool is_handle = tn_same(op_name, "VarHandleOp") && !tn_variable_is_anonymous(kernel->attrs);
  bool is_ref = tn_same(op_name, "VariableV2") || tn_same(op_name, "Variable");
  return is_handle || is_ref ? tn_variable_obtain(kernel, out) : NULL;
}

tn_status *tn_variable_new(const tn_kernel *kernel, tn_variable **out) {
  *out = tn_object_new(&tn_variable_class);
  tn_status *err = *out ? init_variable(&(*out)->object, kernel) : tn_out_of_memory();
  if (err) {
    tn_object_release(*out);
    *out = NULL;
  }
  return err;
}

const char tn_anonymous_name[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

bool tn_variable_is_anonymous(tn_attrs attrs) {
  return tn_str_is(tn_attr_string(attrs, "shared_name"), tn_anonymous_name);
}

tn_variable *tn_variable_of(const tn_tensor *handle) {
  if ((handle->dtype != TN_RESOURCE && handle->dtype != TN_REF) || handle->count != 1) return NULL;
  tn_object *object = *(tn_object **)handle->data;
  return object && object->type == &tn_variable_class ? (tn_variable *)object : NULL;
}

const char *tn_variable_name(const tn_variable *variable) {
  return variable->name;
}

const tn_content *tn_variable_declared(const tn_variable *variable) {
  return &variable->declared;
}

bool tn_variable_describe(tn_variable *variable, tn_content *content) {
  tn_lock(&variable->lock);
  const tn_tensor *value = variable->value ? variable->value : variable->stored;
  if (value) *content = (tn_content){value->dtype, value->shape};
  tn_unlock(&variable->lock);
  return value != NULL;
}

static tn_status *load(tn_variable *variable) {
  if (variable->value) return NULL;
  if (variable->stored) return tn_tensor_load(variable->stored, &variable->value);
  return tn_error(TN_FAILED_PRECONDITION,
                  "variable '%s' is uninitialized; run its initializer, or restore it, first",
                  variable->name);
}

tn_status *tn_variable_read(tn_variable *variable, tn_tensor **value) {
  tn_lock(&variable->lock);
  tn_status *err = load(variable);
  *value = err ? NULL : tn_tensor_retain(variable->value);
  tn_unlock(&variable->lock);
  return err;
}

tn_status *tn_variable_assign(tn_variable *variable, const tn_tensor *value) {
  tn_tensor *kept = NULL;
  if (value) TN_TRY(tn_tensor_keep(value, &kept));
  bool is_stored = kept && !kept->data;

  tn_lock(&variable->lock);
  tn_tensor *old_value = variable->value, *old_stored = variable->stored;
  variable->value = is_stored ? NULL : kept;
  variable->stored = is_stored ? kept : NULL;
  advance_version(variable);
  tn_unlock(&variable->lock);
  tn_tensor_release(old_value);
  tn_tensor_release(old_stored);
  return NULL;
}

/* The variable with the lowest address above `after`'s, or NULL. */
static tn_variable *next_in_order(tn_variable *const *variables, int count,
                                  const tn_variable *after) {
  tn_variable *next = NULL;
  for (int i = 0; i < count; i++) {
    uintptr_t address = (uintptr_t)variables[i];
    if (address > (uintptr_t)after && (!next || address < (uintptr_t)next)) next = variables[i];
  }
  return next;
}

static tn_status *make_writable(tn_variable *variable) {
  TN_TRY(load(variable));
  if (tn_tensor_is_unique(variable->value)) return NULL;
  tn_tensor *copy;
  TN_TRY(tn_tensor_copy(NULL, variable->value, &copy));
  tn_tensor_release(variable->value);
  variable->value = copy;
  return NULL;
}

tn_status *tn_variables_begin_update(tn_variable *const *variables, int count, tn_tensor **values) {
  for (tn_variable *next = NULL; (next = next_in_order(variables, count, next));) {
    tn_lock(&next->lock);
  }
  for (int i = 0; i < count; i++) {
    tn_status *err = make_writable(variables[i]);
    if (err) {
      tn_variables_end_update(variables, count);
      return err;
    }
    values[i] = variables[i]->value;
  }
  return NULL;
}

void tn_variables_end_update(tn_variable *const *variables, int count) {
  for (tn_variable *next = NULL; (next = next_in_order(variables, count, next));) {
    if (next->value) {
      tn_tensor_release(next->stored);
      next->stored = NULL;
    }
    advance_version(next);
    tn_unlock(&next->lock);
  }
}

uint64_t tn_variable_version(const tn_variable *variable) {
  return atomic_load_explicit(&variable->version, memory_order_acquire);
}

tn_tensor *tn_variable_trim(tn_variable *variable) {
  tn_lock(&variable->lock);
  tn_tensor *value = variable->value;
  bool can_go = variable->stored && value && tn_tensor_bytes(value) >= LEAST_TRIMMED_BYTES &&
                tn_tensor_is_unique(value);
  if (can_go) variable->value = NULL;
  tn_unlock(&variable->lock);
  return can_go ? value : NULL;
}
