#include "ops/registry.h"

extern const tn_op tn_composite_ops[];
extern const tn_op tn_list_element_ops[];
extern const tn_op tn_list_tensor_ops[];
extern const tn_op tn_optional_ops[];
extern const tn_op tn_stack_ops[];
extern const tn_op tn_tensor_array_ops[];
extern const tn_op tn_tensor_map_ops[];

const tn_op *const tn_container_family[] = {
    tn_composite_ops, tn_list_element_ops, tn_list_tensor_ops, tn_optional_ops,
    tn_stack_ops,     tn_tensor_array_ops, tn_tensor_map_ops,  NULL,
};
