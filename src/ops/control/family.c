#include "ops/registry.h"

extern const tn_op tn_source_ops[];
extern const tn_op tn_identity_ops[];
extern const tn_op tn_frame_ops[];
extern const tn_op tn_functional_ops[];

const tn_op *const tn_control_family[] = {tn_source_ops, tn_identity_ops, tn_frame_ops,
                                          tn_functional_ops, NULL};
