#include "plan/fuse.h"
#include "plan/passes.h"

tn_ir_pass *const tn_fusion_passes[] = {
    tn_loosen_controls,
    tn_fuse_descent,
    tn_fuse_gelu_gradient,
    tn_fuse_activations,
    tn_fuse_tanh_gelu,
    tn_fuse_padding,
    tn_fuse_layers,
    tn_fuse_expansions,
    tn_fuse_gates,
    tn_fuse_attention,
    tn_fuse_biases,
    tn_fuse_pool_gradients,
    tn_defer_weight_gradients,
    tn_fuse_layer_norm,
    tn_fuse_indices,
    tn_repeat_scalings,
    tn_fuse_elementwise,
    NULL,
};
