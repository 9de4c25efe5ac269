#include "ops/container/parcel.h"

void tn_parcel_destroy(tn_object *object) {
  tn_items_free(&((tn_parcel *)object)->parts);
}

/* A parcel like `model`, whose parts are still unset, where the caller will release it. */
static tn_status *new_like(const tn_parcel *model, tn_object **owner, tn_parcel **made) {
  *made = tn_object_new(model->object.type);
  if (!*made) return tn_out_of_memory();
  *owner = &(*made)->object;
  (*made)->nesting = model->nesting;
  return tn_items_resize(&(*made)->parts, model->parts.count);
}

static bool is_structure(const tn_tensor *part) {
  return tn_dtype_in(part->dtype, TN_INTEGERS);
}

static tn_status *parcel_zeros_like(tn_call *c, const tn_object *object, tn_object **result) {
  const tn_parcel *model = (const tn_parcel *)object;
  tn_parcel *zeros;
  TN_TRY(new_like(model, result, &zeros));
  for (int64_t i = 0; i < model->parts.count; i++) {
    const tn_tensor *part = model->parts.at[i];
    TN_TRY(is_structure(part) ? tn_items_put(&zeros->parts, i, part)
                              : tn_zeros_like(c, part, &zeros->parts.at[i]));
  }
  return NULL;
}

static tn_status *parcel_add(tn_call *c, const tn_object *left, const tn_object *right,
                             tn_object **result) {
  const tn_parcel *a = (const tn_parcel *)left, *b = (const tn_parcel *)right;
  if (a->parts.count != b->parts.count) {
    return tn_invalid("cannot add a %s to one of another structure", left->type->name);
  }
  tn_parcel *sum;
  TN_TRY(new_like(a->nesting > b->nesting ? a : b, result, &sum));
  for (int64_t i = 0; i < a->parts.count; i++) {
    const tn_tensor *part = a->parts.at[i];
    TN_TRY(is_structure(part) ? tn_items_put(&sum->parts, i, part)
                              : tn_sum_of(c, part, b->parts.at[i], &sum->parts.at[i]));
  }
  return NULL;
}

static int parcel_nesting(const tn_object *object) {
  return ((const tn_parcel *)object)->nesting;
}

const tn_variant_methods tn_parcel_methods = {parcel_zeros_like, parcel_add, parcel_nesting};

tn_status *tn_parcel_pack(const tn_class *kind, tn_tensors parts, tn_tensor *variants,
                          int64_t index) {
  tn_parcel *parcel = tn_object_new(kind);
  if (!parcel) return tn_out_of_memory();
  ((tn_object **)variants->data)[index] = &parcel->object;
  parcel->nesting = 1;
  for (int i = 0; i < parts.count; i++) {
    TN_TRY(tn_variant_admit(parts.items[i], &parcel->nesting));
    TN_TRY(tn_items_put(&parcel->parts, i, parts.items[i]));
  }
  return NULL;
}

tn_status *tn_parcel_at(const tn_class *kind, const tn_tensor *variants, int64_t index,
                        const tn_parcel **parcel) {
  const tn_object *object = ((tn_object *const *)variants->data)[index];
  *parcel = (const tn_parcel *)object;
  if (object && object->type == kind) return NULL;
  return tn_invalid("variant %lld must hold a %s, but holds %s%s", (long long)index, kind->name,
                    object ? "a " : "nothing", object ? object->type->name : "");
}
