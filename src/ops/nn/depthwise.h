/* The internal ops of depthwise convolution, which the planner may emit. Both are pure.
 *
 * _FusedDepthwise(x, filter, [bias]) is activation(DepthwiseConv2dNative(x, filter) + bias), for
 * floats. It takes that op's attrs (EXPLICIT padding absorbs a Pad), and `activation` and `alpha`
 * as compute/activation.h spells them. The bias has one element for each output channel.
 *
 * _ScaleDepthwise(filter, scale) multiplies each output channel's taps by its element of `scale`.
 * The result is a filter of the same shape: filters need no other packing. */
#ifndef TENON_OPS_NN_DEPTHWISE_H
#define TENON_OPS_NN_DEPTHWISE_H

#include "kernel/op.h"

extern const tn_op tn_depthwise_ops[];

#endif
