/* The function that a fused routine applies to each result. All of them pass NaN on. */
#ifndef TENON_COMPUTE_ACTIVATION_H
#define TENON_COMPUTE_ACTIVATION_H

#include <stdbool.h>
#include <stdint.h>

#include "base/cpu.h"

typedef enum tn_activation_kind {
  TN_ACTIVATION_NONE,
  TN_ACTIVATION_RELU,
  TN_ACTIVATION_RELU6,
  TN_ACTIVATION_LEAKY_RELU,
  TN_ACTIVATION_TANH,
  TN_ACTIVATION_SIGMOID,
  TN_ACTIVATION_SWISH,     /* x * sigmoid(x) */
  TN_ACTIVATION_GELU,      /* The exact one: x / 2 * erfc(-x / sqrt(2)). */
  TN_ACTIVATION_TANH_GELU, /* x / 2 * (1 + tanh(TN_GELU_SLOPE * (x + TN_GELU_CUBIC x^3))). */
} tn_activation_kind;

#define TN_GELU_SLOPE 0.7978845608028654 /* sqrt(2 / pi) */
#define TN_GELU_CUBIC 0.044715

/* Zeroed, it changes nothing. A fused op spells it as the attrs `activation` (an int) and `alpha`.
 */
typedef struct tn_activation {
  tn_activation_kind kind;
  float alpha; /* Leaky ReLU's slope below zero. */
} tn_activation;

/* The part of an activation that products and stencils apply in registers: all of it, or none. */
static inline tn_activation_kind tn_clamp_of(tn_activation activation) {
  bool clamps = activation.kind == TN_ACTIVATION_RELU || activation.kind == TN_ACTIVATION_RELU6;
  return clamps ? activation.kind : TN_ACTIVATION_NONE;
}

/* Applies an activation to an array, on the thread pool. `y` may be `x`. */
void tn_activate_all(tn_isa isa, int threads, tn_activation activation, const float *x, float *y,
                     int64_t count);

#endif
