/* The internal ops of attention, for floats. All are pure.
 *
 * _Mask(keeps, x) is SelectV2(keeps, x, fill), where `fill` is an attr.
 *
 * _ScoresShape(query, key) is the shape of their product, as `out_type`. The attr `axes` has the
 * axis of the query that gives each size, and for the last size that of the key.
 *
 * _Attention(inputs...) has a recipe (see kernel/recipe.h): a product of the query and the key, a
 * chain of steps on those scores that has a Softmax in it, a product with the value, and Transposes
 * around them. Its further attrs are:
 *   sources   the positions of the query, the key and the value among the inputs
 *   rank      that those must have, or 0 for any
 *   axes      for those three and the result, the axis that is each of compute/attention.h's, after
 *             leading ones have brought the rank up to TN_ATTENTION_RANK */
#ifndef TENON_OPS_NN_ATTENTION_H
#define TENON_OPS_NN_ATTENTION_H

#include <stdbool.h>

#include "compute/attention.h"

typedef enum tn_attention_operand {
  TN_QUERY,
  TN_KEY,
  TN_VALUE,
  TN_ATTENDED,
  TN_ATTENTION_OPERANDS,
} tn_attention_operand;

/* False if the op cannot be a step on the scores. */
bool tn_score_step_of(const char *op_name, tn_score_step_kind *kind);

#endif
