/* Collects the attrs that a caller sets on a node or an op. Most setters have no status, so the
 * first failure is kept for the call that finishes the op. Zeroed is empty and ready. */
#ifndef TENON_CAPI_ATTRS_H
#define TENON_CAPI_ATTRS_H

#include "capi/status.h"
#include "graph/signature.h"

typedef struct tn_attr_draft {
  tn_arena arena;
  tn_attrs attrs;
  tn_status *failure;

  bool repeats_must_agree; /* Either way the first setting stands, save for colocation. */
} tn_attr_draft;

void tn_draft_free(tn_attr_draft *draft);

/* Keeps a failure, unless there is one already. */
void tn_draft_note(tn_attr_draft *draft, tn_status *failure);

/* All these copy their arguments, and accept a NULL draft. */
void tn_draft_set(tn_attr_draft *draft, tn_attr attr);
void tn_draft_set_text(tn_attr_draft *draft, const char *name, tn_attr_kind kind, const void *value,
                       size_t length);
void tn_draft_set_strings(tn_attr_draft *draft, const char *name, const void *const *values,
                          const size_t *lengths, int count);
void tn_draft_set_floats(tn_attr_draft *draft, const char *name, const float *values, int count);
void tn_draft_set_bools(tn_attr_draft *draft, const char *name, const unsigned char *values,
                        int count);
void tn_draft_set_types(tn_attr_draft *draft, const char *name, const TF_DataType *values,
                        int count);
void tn_draft_set_func_name(tn_attr_draft *draft, const char *name, const char *value,
                            size_t length);

/* These can fail by their arguments. With `is_list` false, there is one value. */
tn_status *tn_draft_set_shapes(tn_attr_draft *draft, const char *name, bool is_list,
                               const int64_t *const *dims, const int *ranks, int count);
tn_status *tn_draft_set_shape_protos(tn_attr_draft *draft, const char *name, bool is_list,
                                     const void *const *protos, const size_t *lengths, int count);
tn_status *tn_draft_set_tensors(tn_attr_draft *draft, const char *name, bool is_list,
                                TF_Tensor *const *values, int count);
tn_status *tn_draft_set_proto(tn_attr_draft *draft, const char *name, tn_str attr_value);

/* Sets the attrs of a text such as "axis=1, strides=[1,2], DstT=int32"; see TenonApply. */
tn_status *tn_draft_parse(tn_attr_draft *draft, const tn_signature *signature, const char *text);

/* A caller's shape, where a negative rank or dimension is unknown. */
tn_status *tn_partial_shape_from(const int64_t *dims, int rank, tn_shape *shape);

#endif
