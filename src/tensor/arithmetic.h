/* The arithmetic that several op families share:
 *   tn_binary_apply(&tn_add, dtype, total, update, total, count);
 *   tn_map_binary(c->threads, &tn_subtract, value, delta, value); */
#ifndef TENON_TENSOR_ARITHMETIC_H
#define TENON_TENSOR_ARITHMETIC_H

#include "tensor/elementwise.h"

/* For all numbers. Integers wrap. Their division rounds towards zero, and gives zero for a divisor
 * of zero; see tn_check_divisors. */
extern const tn_binary tn_add;
extern const tn_binary tn_subtract;
extern const tn_binary tn_multiply;
extern const tn_binary tn_divide;

/* For real numbers and bools. A NaN on either side is the result. */
extern const tn_binary tn_minimum;
extern const tn_binary tn_maximum;

/* Fails if a tensor of integers holds a zero. */
tn_status *tn_check_divisors(const tn_tensor *divisors);

#endif
