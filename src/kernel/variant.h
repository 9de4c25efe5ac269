/* What every kind of variant (a tensor list, an optional) can do, so that gradients flow through
 * it: ZerosLike and AddN call these functions for tensors of TN_VARIANT. */
#ifndef TENON_KERNEL_VARIANT_H
#define TENON_KERNEL_VARIANT_H

#include "kernel/call.h"

/* The `methods` of a variant's class, which may be NULL, as may the first two. The caller releases
 * *result. */
typedef struct tn_variant_methods {
  tn_status *(*zeros_like)(tn_call *c, const tn_object *object, tn_object **result);
  /* Both operands are of this class. */
  tn_status *(*add)(tn_call *c, const tn_object *a, const tn_object *b, tn_object **result);
  /* How many levels of variants the object holds, itself included. An upper bound will do. */
  int (*nesting)(const tn_object *object);
} tn_variant_methods;

/* The whole of ZerosLike's and of AddN's kernel, for variants. */
tn_status *tn_variant_zeros_like_run(tn_call *c);
tn_status *tn_variant_add_n_run(tn_call *c);

/* For the methods themselves: tensors of any dtype. The caller releases *result. */
tn_status *tn_zeros_like(tn_call *c, const tn_tensor *tensor, tn_tensor **result);
tn_status *tn_sum_of(tn_call *c, const tn_tensor *a, const tn_tensor *b, tn_tensor **result);

/* The deepest nesting among the elements of a tensor of any dtype. */
int tn_variant_nesting(const tn_tensor *item);

/* Call this before a variant whose nesting is *nesting takes `item` in; it raises *nesting to fit.
 * Freeing and adding variants recurse, so it refuses to nest them deeply. */
tn_status *tn_variant_admit(const tn_tensor *item, int *nesting);

#endif
