#include "ops/registry.h"

extern const tn_op tn_conv_forms_ops[], tn_conv_ops[], tn_einsum_ops[], tn_layer_ahead_ops[],
    tn_layer_expansion_ops[], tn_layer_prepare_ops[], tn_layer_run_ops[], tn_matmul_ops[];

const tn_op *const tn_dense_family[] = {tn_conv_forms_ops,
                                        tn_conv_ops,
                                        tn_einsum_ops,
                                        tn_layer_ahead_ops,
                                        tn_layer_expansion_ops,
                                        tn_layer_prepare_ops,
                                        tn_layer_run_ops,
                                        tn_matmul_ops,
                                        NULL};
