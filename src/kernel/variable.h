/* A mutable tensor: the object behind both resource handles and refs. Readers get a snapshot, and
 * writers copy the value first if anyone shares it. Thread-safe.
 *
 * A variable that was assigned a stored tensor loads it on first use, and until the next write can
 * drop the elements and load them again. That is how a packed weight is held only once. */
#ifndef TENON_KERNEL_VARIABLE_H
#define TENON_KERNEL_VARIABLE_H

#include "graph/infer.h"
#include "kernel/kernel.h"

typedef struct tn_variable tn_variable;

extern const tn_class tn_variable_class;

/* The variable that a VarHandleOp, Variable or VariableV2 kernel names, or a new, anonymous one.
 * Either starts uninitialized, with the kernel's `dtype` and `shape` attrs. The caller releases it
 * by tn_object_release. */
tn_status *tn_variable_obtain(const tn_kernel *kernel, tn_variable **out);
tn_status *tn_variable_new(const tn_kernel *kernel, tn_variable **out);

/* The same for a node of any op; *out is NULL unless the node names one variable for all runs. */
tn_status *tn_variable_named_by(const char *op_name, const tn_kernel *kernel, tn_variable **out);

/* Whether a VarHandleOp's attrs ask for a new variable on every run. */
bool tn_variable_is_anonymous(tn_attrs attrs);
extern const char tn_anonymous_name[]; /* The shared_name that does. */

/* The variable that a handle or a ref points to, borrowed; NULL for any other tensor. */
tn_variable *tn_variable_of(const tn_tensor *handle);

const char *tn_variable_name(const tn_variable *variable);

/* What the op that made the variable declared. */
const tn_content *tn_variable_declared(const tn_variable *variable);

/* The dtype and shape of the value, without loading it. False if there is none. */
bool tn_variable_describe(tn_variable *variable, tn_content *content);

/* The caller releases *value. An uninitialized variable gives TN_FAILED_PRECONDITION. */
tn_status *tn_variable_read(tn_variable *variable, tn_tensor **value);

/* Replaces the value, with no checks; NULL makes the variable uninitialized. */
tn_status *tn_variable_assign(tn_variable *variable, const tn_tensor *value);

/* Locks distinct or repeated variables, in an order that cannot deadlock, and lends their values
 * for writing. On success, and only then, tn_variables_end_update must follow. */
tn_status *tn_variables_begin_update(tn_variable *const *variables, int count, tn_tensor **values);
void tn_variables_end_update(tn_variable *const *variables, int count);

/* Changes with every write. No two variables ever have the same version. */
uint64_t tn_variable_version(const tn_variable *variable);

/* Gives up the value if nothing shares it and it can be loaded again; otherwise NULL. */
tn_tensor *tn_variable_trim(tn_variable *variable);

#endif
