#include "tensor/arithmetic.h"

#include <inttypes.h>
#include <math.h>

#include "base/integer.h"
#include "tensor/convert.h"

#define LOOPS "tensor/arithmetic.inc"
#include "tensor/each_loop_type.inc"

const tn_binary tn_add = {.loops = {TN_NUMBER_LOOPS(add)}, .tuned = TN_TUNED(add)};
const tn_binary tn_subtract = {.loops = {TN_NUMBER_LOOPS(subtract)}, .tuned = TN_TUNED(subtract)};
const tn_binary tn_multiply = {.loops = {TN_NUMBER_LOOPS(multiply)}, .tuned = TN_TUNED(multiply)};
const tn_binary tn_divide = {.loops = {TN_NUMBER_LOOPS(divide)}, .tuned = TN_TUNED(divide)};
const tn_binary tn_minimum = {.loops = {TN_REAL_LOOPS(minimum)}, .tuned = TN_TUNED(minimum)};
const tn_binary tn_maximum = {.loops = {TN_REAL_LOOPS(maximum)}, .tuned = TN_TUNED(maximum)};

tn_status *tn_check_divisors(const tn_tensor *divisors) {
  if (!tn_dtype_in(divisors->dtype, TN_INTEGERS)) return NULL;
  enum { TILE = 1024 };
  bool is_nonzero[TILE];
  for (int64_t at = 0; at < divisors->count; at += TILE) {
    const int64_t length = tn_min(TILE, divisors->count - at);
    tn_convert(divisors->dtype, tn_tensor_at(divisors, at), TN_BOOL, is_nonzero, length);
    const bool *zero = memchr(is_nonzero, false, (size_t)length);
    if (zero) {
      return tn_invalid("integer division by zero, at element %" PRId64 " of the divisor",
                        at + (zero - is_nonzero));
    }
  }
  return NULL;
}
