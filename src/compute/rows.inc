/* The routines of rows.h, for one instruction set. */
#include <stddef.h>

#include "base/integer.h"
#include "compute/elementwise.h"
#include "compute/rows.h"
#include "compute/vec_loops.h"
#include "compute/vec_math.h"

/* Long sums add runs of this many floats in a double, so their error does not grow. */
enum { RUN = 64 * VEC_LANES };

static const tn_elementwise_routines *const arrays = &TN_FOR_THIS_ISA(tn_elementwise);

/* The sum of function(x - center), whose terms are also stored unless `terms` is NULL. */
TN_INLINE float sum_about(vec (*function)(vec), const float *x, float center, float *terms,
                          int64_t count) {
  double total = 0;
  for (int64_t i = 0; i < count;) {
    int64_t end = tn_min(i + RUN, count);
    vec sum = vec_zero();
    for (; i + VEC_LANES <= end; i += VEC_LANES) {
      vec term = function(vec_load(x + i) - center);
      if (terms) vec_store(terms + i, term);
      sum += term;
    }
    if (i < end) {
      vec term = function(vec_load_first(x + i, end - i) - center);
      if (terms) vec_store_first(terms + i, term, end - i);
      sum += vec_keep_first(term, end - i, 0);
      i = end;
    }
    total += vec_sum(sum);
  }
  return (float)total;
}

/* NaN may be missed here: it reaches the sum of the exponentials anyway. */
static float row_maximum(const float *x, int64_t count) {
  return vec_largest(vec_fold(vec_max, -INFINITY, x, count));
}

static void softmax(const float *x, float *y, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; row++, x += columns, y += columns) {
    float scale = 1 / sum_about(vec_exp_of_negative, x, row_maximum(x, columns), y, columns);
    arrays->multiply(y, 1, &scale, 0, y, columns);
  }
}

/* Two subtractions, since a large maximum would absorb the logarithm. */
static void log_softmax(const float *x, float *y, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; row++, x += columns, y += columns) {
    float maximum = row_maximum(x, columns);
    float log_sum = logf(sum_about(vec_exp_of_negative, x, maximum, NULL, columns));
    arrays->subtract(x, 1, &maximum, 0, y, columns);
    arrays->subtract(y, 1, &log_sum, 0, y, columns);
  }
}

TN_INLINE vec apply_affine(tn_affine map, vec x, int64_t column, int64_t lanes) {
  if (map.scale) x *= vec_load_some(map.scale + column, lanes);
  if (map.shift) x += vec_load_some(map.shift + column, lanes);
  return x;
}

/* Applies `map` to (x - center) * gain. */
TN_INLINE void map_row(tn_affine map, float center, float gain, const float *x, float *y,
                       int64_t count) {
  int64_t i = 0;
  for (; i + VEC_LANES <= count; i += VEC_LANES) {
    vec_store(y + i, apply_affine(map, (vec_load(x + i) - center) * gain, i, VEC_LANES));
  }
  if (i == count) return;
  vec tail = (vec_load_first(x + i, count - i) - center) * gain;
  vec_store_first(y + i, apply_affine(map, tail, i, count - i), count - i);
}

static void affine(tn_affine map, const float *x, float *y, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; row++, x += columns, y += columns) {
    map_row(map, 0, 1, x, y, columns);
  }
}

TN_INLINE vec vec_square(vec x) {
  return x * x;
}

static void normalize(tn_affine map, float epsilon, const float *x, float *y, int64_t rows,
                      int64_t columns) {
  for (int64_t row = 0; row < rows; row++, x += columns, y += columns) {
    float mean = arrays->sum(x, columns) / (float)columns;
    float variance = sum_about(vec_square, x, mean, NULL, columns) / (float)columns;
    map_row(map, mean, 1 / sqrtf(variance + epsilon), x, y, columns);
  }
}

static void mask(const uint8_t *keeps, int64_t step, float fill, float *row, int64_t columns) {
  if (step == 0) {
    for (int64_t i = 0; !*keeps && i < columns; i++) row[i] = fill;
    return;
  }
#pragma omp simd
  for (int64_t i = 0; i < columns; i++) {
    const float kept = row[i];
    row[i] = keeps[i] ? kept : fill;
  }
}

const tn_rows_routines TN_FOR_THIS_ISA(tn_rows) = {
    .softmax = softmax,
    .log_softmax = log_softmax,
    .affine = affine,
    .normalize = normalize,
    .mask = mask,
};
