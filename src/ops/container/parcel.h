/* Parcels: variants that hold a fixed list of tensors, such as the parts of a ragged tensor. */
#ifndef TENON_OPS_CONTAINER_PARCEL_H
#define TENON_OPS_CONTAINER_PARCEL_H

#include "kernel/variant.h"
#include "ops/container/items.h"

typedef struct tn_parcel {
  tn_object object;
  tn_items parts;
  int nesting;
} tn_parcel;

/* Integer parts are taken to be structure, which ZerosLike and AddN keep as it is. */
extern const tn_variant_methods tn_parcel_methods;
void tn_parcel_destroy(tn_object *object);

/* The initializer of a kind of parcel's class. */
#define TN_PARCEL_CLASS(name) \
  { (name), sizeof(tn_parcel), tn_parcel_destroy, &tn_parcel_methods }

/* Makes an empty element of a variant tensor a parcel that shares those tensors. */
tn_status *tn_parcel_pack(const tn_class *kind, tn_tensors parts, tn_tensor *variants,
                          int64_t index);

/* Borrows an element of a variant tensor, or fails if it is not a parcel of that kind. */
tn_status *tn_parcel_at(const tn_class *kind, const tn_tensor *variants, int64_t index,
                        const tn_parcel **parcel);

#endif
