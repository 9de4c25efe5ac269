#include "ops/registry.h"

extern const tn_op tn_codec_ops[];
extern const tn_op tn_resize_ops[];

const tn_op *const tn_image_family[] = {
    tn_codec_ops,
    tn_resize_ops,
    NULL,
};
