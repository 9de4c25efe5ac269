#include "ops/registry.h"

extern const tn_op tn_audio_ops[];
extern const tn_op tn_fourier_ops[];

const tn_op *const tn_signal_family[] = {
    tn_audio_ops,
    tn_fourier_ops,
    NULL,
};
