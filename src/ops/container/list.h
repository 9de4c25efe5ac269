/* Tensor lists. A list is a value: an op that changes one gives a new list, which is the old one
 * changed in place when nothing else can see it. */
#ifndef TENON_OPS_CONTAINER_LIST_H
#define TENON_OPS_CONTAINER_LIST_H

#include "ops/container/items.h"

enum { TN_NO_LIMIT = -1 };

typedef struct tn_list {
  tn_object object;
  tn_content element; /* The shape may be partial. */
  int64_t limit;      /* On pushing. */
  int nesting;
  tn_items items;
} tn_list;

extern const tn_class tn_list_class;

/* Stores a new list where the caller will release it whatever happens: like `model`, with its items
 * only if `with_items`. */
tn_status *tn_list_new_like(const tn_list *model, bool with_items, tn_object **owner);

/* Sets an element, after checking it; `list` is a tn_list. */
tn_status *tn_list_put(tn_call *c, void *list, int64_t index, const tn_tensor *item);

tn_status *tn_list_check_dtype(const tn_list *list, tn_dtype dtype);
tn_status *tn_list_check_index(const tn_list *list, int64_t index);

/* Kernels. Those that have the attr element_dtype keep it as their state. */

tn_status *tn_list_prepare(tn_kernel *kernel);

#define TN_LIST_STATE .state_size = sizeof(tn_dtype), .prepare = tn_list_prepare

/* Input 0, checked against element_dtype if the kernel has it. */
tn_status *tn_input_list(const tn_call *c, const tn_list **list);

/* A partial shape: a vector with -1 for unknown dimensions, or a scalar -1 for an unknown rank. */
tn_status *tn_input_element_shape(const tn_call *c, int index, tn_shape *shape);

/* Both make a list output 0: an empty one for elements of the shape in input `shape_index`, and one
 * that equals input 0 and may be changed. */
tn_status *tn_output_new_list(tn_call *c, int shape_index, tn_list **list);
tn_status *tn_output_changed_list(tn_call *c, tn_list **list);

/* The complete shape of the list's elements, from input `shape_index`, the list's own partial shape
 * and, if that is incomplete, those of `items` that are set. */
tn_status *tn_list_element_shape(const tn_call *c, const tn_list *list, int shape_index,
                                 tn_tensor *const *items, int64_t count, tn_shape *shape);

/* Shape functions. */

/* What is known of the elements of input 0, checked against element_dtype. */
tn_status *tn_infer_list_element(const tn_infer *c, tn_shape *shape);

/* The same, with what input `shape_index` spells. */
tn_status *tn_infer_wanted_element(tn_infer *c, int shape_index, tn_shape *shape);

/* Output 0 is a list: of elements of that shape, or like input 0. */
tn_status *tn_infer_set_list(tn_infer *c, const tn_shape *element_shape);
tn_status *tn_infer_same_list(tn_infer *c);

/* Gradients. */

tn_value tn_emit_list_op(tn_grad *g, const char *op_name, tn_values inputs); /* With the dtype. */
tn_value tn_emit_element_shape(tn_grad *g, tn_value list);
tn_value tn_emit_unset_list_like(tn_grad *g, tn_value list);
tn_value tn_emit_resized_like(tn_grad *g, tn_value list, tn_value model);

#endif
