/* The gradient of a wide layer's weights is a product that is larger than its two factors, unless
 * the batch is large. _DeferredMatMul then outputs the factors, in a variant. The optimizer that
 * takes it multiplies a few rows at a time and uses them at once, so the gradient is not stored,
 * and the variables are fetched while the FMA units work. Otherwise the op is a MatMul of floats.
 */
#ifndef TENON_OPS_DENSE_DEFERRED_H
#define TENON_OPS_DENSE_DEFERRED_H

#include "ops/dense/product.h"

typedef struct tn_deferred_product {
  tn_object object;
  tn_tensor *factors[2];
  tn_shape shape;
  tn_multiplication job; /* Without an output. */
} tn_deferred_product;

extern const tn_class tn_deferred_product_class;

bool tn_is_worth_deferring(const tn_product *product);

/* For a product of the call's two inputs. */
tn_status *tn_output_deferred(tn_call *c, const tn_product *product);

#endif
