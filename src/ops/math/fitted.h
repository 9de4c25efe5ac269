/* Speeds up a costly function for floats and halves. When the kernel is prepared, it interpolates
 * the function by a polynomial on each of some hundred short pieces, to well beyond a float's
 * precision. Doubles, and arguments outside the pieces, go to the function itself. */
#ifndef TENON_OPS_MATH_FITTED_H
#define TENON_OPS_MATH_FITTED_H

#include "ops/math/common.h"

/* The last is odd about 1/2. */
typedef enum tn_symmetry { TN_ASYMMETRIC, TN_EVEN, TN_ODD, TN_QUANTILE } tn_symmetry;

typedef struct tn_fitted {
  double (*function)(double);
  tn_symmetry symmetry;
  /* The pieces end here, at 32 or before. Each is a sixteenth of a power of two wide, and the
   * function must be smooth on that scale. */
  float limit;
} tn_fitted;

/* The fields of an op's record, but for its flags and gradient. */
#define TN_FITTED_OP(op_name, ...)                                                            \
  .name = (op_name), .variant = &(const tn_fitted){__VA_ARGS__}, .shape = tn_infer_unchanged, \
  .state_size = sizeof(void *), .prepare = tn_fitted_prepare, .release = tn_fitted_release,   \
  .run = tn_fitted_run

tn_status *tn_fitted_prepare(tn_kernel *kernel);
void tn_fitted_release(void *state);
tn_status *tn_fitted_run(tn_call *c);

#endif
