#include "ops/dense/deferred.h"

enum { LEAST_RESULTS = 64 * 1024 }; /* Fewer would stay in the cache until they are used. */

static void destroy_product(tn_object *object) {
  tn_deferred_product *product = (tn_deferred_product *)object;
  for (int i = 0; i < TN_COUNT(product->factors); i++) tn_tensor_release(product->factors[i]);
}

const tn_class tn_deferred_product_class = {
    .name = "deferred product", .size = sizeof(tn_deferred_product), .destroy = destroy_product};

bool tn_is_worth_deferring(const tn_product *product) {
  if (product->depth == 0 || product->depth > TN_MOST_SINK_DEPTH) return false;
  const double results = (double)product->rows * (double)product->columns;
  const double factors = (double)(product->depth * (product->rows + product->columns));
  return results >= LEAST_RESULTS && factors < results;
}

tn_status *tn_output_deferred(tn_call *c, const tn_product *product) {
  tn_deferred_product *deferred = tn_object_new(&tn_deferred_product_class);
  if (!deferred) return tn_out_of_memory();
  for (int i = 0; i < TN_COUNT(deferred->factors); i++) {
    deferred->factors[i] = tn_tensor_retain(tn_input(c, i));
  }
  deferred->shape = *TN_SHAPE(product->rows, product->columns);
  deferred->job = tn_multiplication_of(product);
  tn_status *err = tn_output_object(c, 0, TN_VARIANT, deferred);
  tn_object_release(deferred);
  return err;
}
