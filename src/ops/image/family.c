#include "ops/registry.h"

extern const tn_op tn_codec_ops[];
extern const tn_op tn_color_ops[];
extern const tn_op tn_crop_ops[];
extern const tn_op tn_glimpse_ops[];
extern const tn_op tn_outline_ops[];
extern const tn_op tn_resize_ops[];
extern const tn_op tn_sample_box_ops[];
extern const tn_op tn_scale_ops[];
extern const tn_op tn_suppress_classes_ops[];
extern const tn_op tn_suppress_ops[];
extern const tn_op tn_warp_ops[];

const tn_op *const tn_image_family[] = {
    tn_codec_ops,      tn_color_ops,   tn_crop_ops,
    tn_glimpse_ops,    tn_outline_ops, tn_resize_ops,
    tn_sample_box_ops, tn_scale_ops,   tn_suppress_classes_ops,
    tn_suppress_ops,   tn_warp_ops,    NULL,
};
