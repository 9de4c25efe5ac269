/* Dense, row-major, reference-counted tensors. Only a tensor's sole owner may change it. */
#ifndef TENON_TENSOR_TENSOR_H
#define TENON_TENSOR_TENSOR_H

#include <stdatomic.h>

#include "base/object.h"
#include "base/status.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"
#include "tensor/string.h"

typedef struct tn_tensor tn_tensor;
typedef struct tn_recycler tn_recycler;

/* The `methods` of an object that can produce a stored tensor's elements, again and again. */
typedef struct tn_origin_methods {
  tn_status *(*read)(const tn_object *origin, tn_tensor *into);
} tn_origin_methods;

struct tn_tensor {
  /* Aligned to the element at least; nothing may be read past the last one. NULL only in a stored
   * tensor (see tn_tensor_new_stored), which kernels do not meet unless they ask to. */
  void *data;
  int64_t count;
  tn_dtype dtype;

  /* Private to this layer. */
  atomic_int references;
  uint8_t size_class; /* Nonzero if a recycler may keep the memory. */
  bool exposed;       /* A caller of the library holds a pointer to the elements. */
  tn_tensor *base;    /* The owner of the elements, if this is a view. */
  tn_object *keeper;  /* The owner of foreign elements, or a stored tensor's origin. */

  tn_shape shape;
};

/* Plain elements are left unwritten; strings start empty and objects NULL. The data is aligned to
 * TN_ALIGNMENT. `recycler` is optional here and below. */
tn_status *tn_tensor_new(tn_recycler *recycler, tn_dtype dtype, const tn_shape *shape,
                         tn_tensor **out);

/* A new tensor holding a copy of `elements`. */
tn_status *tn_tensor_new_from(tn_recycler *recycler, tn_dtype dtype, const tn_shape *shape,
                              const void *elements, tn_tensor **out);

/* Shares base's elements from the `first` on, under another shape, which must fit. */
tn_status *tn_tensor_view(tn_recycler *recycler, const tn_tensor *base, int64_t first,
                          const tn_shape *shape, tn_tensor **out);

/* Over memory that `keeper`, which is retained, frees. Tenon never writes to it. */
tn_status *tn_tensor_wrap(tn_dtype dtype, const tn_shape *shape, void *data, tn_object *keeper,
                          tn_tensor **out);

/* The same, over memory that nobody changes any more, so that the tensor is not exposed. */
tn_status *tn_tensor_wrap_fixed(tn_dtype dtype, const tn_shape *shape, void *data,
                                tn_object *keeper, tn_tensor **out);

/* What tn_tensor_wrap was given; NULL for a tensor that it did not make. */
static inline tn_object *tn_tensor_keeper(const tn_tensor *tensor) {
  return tensor->data ? tensor->keeper : NULL;
}

/* A tensor whose elements stay with `origin`, which is retained, until tn_tensor_load. */
tn_status *tn_tensor_new_stored(tn_dtype dtype, const tn_shape *shape, tn_object *origin,
                                tn_tensor **out);
tn_status *tn_tensor_load(const tn_tensor *stored, tn_tensor **out);

/* A scalar TN_RESOURCE, TN_VARIANT or TN_REF that retains `object`. */
tn_status *tn_tensor_of_object(tn_recycler *recycler, tn_dtype dtype, tn_object *object,
                               tn_tensor **out);

tn_status *tn_tensor_copy(tn_recycler *recycler, const tn_tensor *tensor, tn_tensor **out);

static inline tn_tensor *tn_tensor_retain(const tn_tensor *tensor) {
  tn_tensor *shared = (tn_tensor *)tensor;
  atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
  return shared;
}

/* Both drop a reference, and accept NULL. */
void tn_tensor_release(tn_tensor *tensor);
void tn_tensor_recycle(tn_recycler *recycler, tn_tensor *tensor);

/* Whether the holder of one reference may write to the elements. */
bool tn_tensor_is_unique(const tn_tensor *tensor);

/* Whether a caller of the library may still write to the elements: state must keep a copy. */
bool tn_tensor_is_exposed(const tn_tensor *tensor);

/* A reference that is safe to keep past the current run: a copy, if the tensor is exposed. */
tn_status *tn_tensor_keep(const tn_tensor *tensor, tn_tensor **out);

/* Turns a reference into one that a caller of the library may write through: aligned, and shared
 * with nothing. On failure it is released, and *tensor is NULL. */
tn_status *tn_tensor_expose(tn_tensor **tensor);

static inline size_t tn_tensor_bytes(const tn_tensor *tensor) {
  return (size_t)tensor->count * tn_dtype_size(tensor->dtype);
}

static inline void *tn_tensor_at(const tn_tensor *tensor, int64_t index) {
  return (char *)tensor->data + (size_t)index * tn_dtype_size(tensor->dtype);
}

/* An element of a tensor of any integer dtype, or of bools. */
int64_t tn_tensor_int(const tn_tensor *tensor, int64_t index);
void tn_tensor_set_int(tn_tensor *tensor, int64_t index, int64_t value);

/* An element of any numeric dtype; of a complex number, the real part. Not for inner loops. */
double tn_tensor_real(const tn_tensor *tensor, int64_t index);
void tn_tensor_set_real(tn_tensor *tensor, int64_t index, double value);

static inline tn_str tn_tensor_str(const tn_tensor *tensor, int64_t index) {
  return tn_string_get((const tn_string *)tensor->data + index);
}

/* Reads an integer tensor's elements as dimensions, without checking their signs. */
tn_status *tn_tensor_to_shape(const tn_tensor *tensor, tn_shape *shape);

/* Assigns elements of any dtype, between ranges that do not overlap. Plain dtypes cannot fail. */
tn_status *tn_copy_elements(tn_dtype dtype, void *to, const void *from, int64_t count);

/* Makes elements zero, empty or NULL, letting go of what they held. */
void tn_clear_elements(tn_dtype dtype, void *elements, int64_t count);

#endif
