/* One run of one kernel. The number and dtypes of the inputs agree with the op's signature; their
 * shapes and values are the user's, and unchecked. */
#ifndef TENON_KERNEL_CALL_H
#define TENON_KERNEL_CALL_H

#include "base/pool.h"
#include "kernel/kernel.h"
#include "kernel/run.h"

struct tn_call {
  const tn_kernel *kernel;
  tn_tensor *const *inputs;
  const bool *spent; /* Per input: nothing reads it after this call. NULL means none is. */
  tn_tensor **outputs;
  int input_count;
  int output_count;
  int threads;
  tn_run *run;
};

static inline const tn_tensor *tn_input(const tn_call *c, int index) {
  return c->inputs[index];
}

/* What `prepare` made. Reading attrs by name is slower, so ops that run often use this. */
static inline const void *tn_state(const tn_call *c) {
  return c->kernel->state;
}

static inline tn_attrs tn_call_attrs(const tn_call *c) {
  return c->kernel->attrs;
}

const void *tn_variant(const tn_call *c);

/* For timings, from kernels that multiply: each of so many results sums `terms` products. */
static inline void tn_count_operations(const tn_call *c, int64_t results, int64_t terms) {
  c->run->operations += 2.0 * (double)results * (double)terms;
}

/* Checked reads of inputs. `what` names the input in the message. */
tn_status *tn_input_ranked(const tn_call *c, int index, int rank, const char *what,
                           const tn_tensor **input);
tn_status *tn_input_int(const tn_call *c, int index, const char *what,
                        int64_t *value); /* Scalar. */
tn_status *tn_input_shape(const tn_call *c, int index, const char *what, tn_shape *shape);

/* The object of class `type` that a resource, variant or ref input points to, borrowed. `object`
 * is the address of a pointer to the class's struct. */
tn_status *tn_input_object(const tn_call *c, int index, const tn_class *type, void *object);

/* Whether the kernel may change an input in place: it is spent, and nothing else shares it. */
bool tn_input_is_reusable(const tn_call *c, int index);

/* Each of these sets an output, which the call then owns. */

/* A new tensor; see tn_tensor_new. */
tn_status *tn_output(tn_call *c, int index, tn_dtype dtype, const tn_shape *shape, tn_tensor **out);
tn_status *tn_output_zeros(tn_call *c, int index, tn_dtype dtype, const tn_shape *shape,
                           tn_tensor **out);

/* Of the dtype and shape of `like`; it is `like` itself if that is a reusable input. */
tn_status *tn_output_reusing(tn_call *c, int index, const tn_tensor *like, tn_tensor **out);

/* Shares any tensor, as it is or under another shape with as many elements. Nothing is copied. */
tn_status *tn_output_share(tn_call *c, int index, const tn_tensor *tensor);
tn_status *tn_output_reshaped(tn_call *c, int index, const tn_tensor *tensor,
                              const tn_shape *shape);

/* Shares the elements of `tensor` from the `first` on. */
tn_status *tn_output_view(tn_call *c, int index, const tn_tensor *tensor, int64_t first,
                          const tn_shape *shape);

/* A scalar of an integer dtype, or a bool. */
tn_status *tn_output_int(tn_call *c, int index, tn_dtype dtype, int64_t value);

/* A scalar TN_RESOURCE, TN_VARIANT or TN_REF that retains `object`. */
tn_status *tn_output_object(tn_call *c, int index, tn_dtype dtype, void *object);

/* Temporaries last until the kernel returns, so TN_TRY stays safe. They are recycled, and only the
 * calling thread may ask for them. A temporary tensor may be shared as an output. */
tn_status *tn_temporary(tn_call *c, tn_dtype dtype, const tn_shape *shape, tn_tensor **out);
tn_status *tn_temporary_view(tn_call *c, const tn_tensor *tensor, const tn_shape *shape,
                             tn_tensor **out);

/* Unwritten, aligned memory. `memory` is the address of a pointer. */
tn_status *tn_scratch(tn_call *c, int64_t count, size_t item_bytes, void *memory);

/* Makes a temporary of a reference that the kernel owns; on failure, releases it. */
tn_status *tn_adopt(tn_call *c, tn_tensor *tensor);

typedef struct tn_tensors {
  const tn_tensor *const *items;
  int count;
} tn_tensors;

#define TN_TENSORS(...)                                  \
  ((tn_tensors){(const tn_tensor *const[]){__VA_ARGS__}, \
                TN_COUNT(((const tn_tensor *const[]){__VA_ARGS__}))})

/* Runs another op, for the rarer paths of a kernel; it costs about a microsecond. Attrs that the
 * inputs imply, and defaults, are filled in. The first result is returned, as a temporary:
 *   TN_TRY(tn_apply(c, "Transpose", TN_TENSORS(x, order), TN_NO_ATTRS, &moved)); */
tn_status *tn_apply(tn_call *c, const char *op_name, tn_tensors inputs, tn_attrs attrs,
                    const tn_tensor **result);

/* `tensor` itself if it has that dtype, or else a temporary made by Cast. */
tn_status *tn_converted(tn_call *c, const tn_tensor *tensor, tn_dtype dtype,
                        const tn_tensor **result);

/* For executors: runs c->kernel and frees its temporaries, and on failure its outputs. */
tn_status *tn_call_run(tn_call *c);

/* Prepares a kernel whose `state` is NULL, runs it on borrowed inputs, and releases it. */
tn_status *tn_kernel_run_once(tn_kernel kernel, tn_run *run, tn_tensors inputs, tn_tensor **outputs,
                              int output_count);

#endif
