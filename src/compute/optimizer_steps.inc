/* The optimizers' loops for one type. The includer defines, and this file undefines:
 *   T         the element
 *   IS_REAL   0 if that is complex
 *   NAME(x)   a name for the type's own x
 *   TABLE     the name of the tn_step_loops
 *
 * A loop that tests a flag is not vectorised, so it is built once for each of the flag's values. */
#include <tgmath.h>

#include "compute/optimizer.h"

static void NAME(descent)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) variable[i] -= gradient[i] * rate;
}

TN_INLINE void NAME(momentum_with)(const tn_step_operands *step, int64_t count, bool is_nesterov) {
  T *variable = step->variables[0];
  T *velocity = step->variables[1];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T momentum = scalars[1];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T speed = velocity[i] * momentum + gradient[i];
    velocity[i] = speed;
    variable[i] -= is_nesterov ? gradient[i] * rate + speed * momentum * rate : speed * rate;
  }
}

static void NAME(momentum)(const tn_step_operands *step, int64_t count) {
  if (step->options.is_nesterov) {
    NAME(momentum_with)(step, count, true);
  } else {
    NAME(momentum_with)(step, count, false);
  }
}

TN_INLINE void NAME(adam_with)(const tn_step_operands *step, int64_t count, bool is_nesterov) {
  T *variable = step->variables[0];
  T *mean = step->variables[1];
  T *mean_square = step->variables[2];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T beta1_power = scalars[0];
  T beta2_power = scalars[1];
  T rate = scalars[2] * sqrt(1 - beta2_power) / (1 - beta1_power);
  T beta1 = scalars[3];
  T beta2 = scalars[4];
  T epsilon = scalars[5];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T slope = gradient[i];
    T first = mean[i] + (slope - mean[i]) * (1 - beta1);
    T second = mean_square[i] + (slope * slope - mean_square[i]) * (1 - beta2);
    T direction = is_nesterov ? slope * (1 - beta1) + beta1 * first : first;
    variable[i] -= direction * rate / (sqrt(second) + epsilon);
    mean[i] = first;
    mean_square[i] = second;
  }
}

static void NAME(adam)(const tn_step_operands *step, int64_t count) {
  if (step->options.is_nesterov) {
    NAME(adam_with)(step, count, true);
  } else {
    NAME(adam_with)(step, count, false);
  }
}

/* The velocity includes the rate, and points the other way. */
TN_INLINE void NAME(keras_momentum_with)(const tn_step_operands *step, int64_t count,
                                         bool is_nesterov) {
  T *variable = step->variables[0];
  T *velocity = step->variables[1];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T momentum = scalars[1];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T speed = velocity[i] * momentum - gradient[i] * rate;
    velocity[i] = speed;
    variable[i] += is_nesterov ? speed * momentum - gradient[i] * rate : speed;
  }
}

static void NAME(keras_momentum)(const tn_step_operands *step, int64_t count) {
  if (step->options.is_nesterov) {
    NAME(keras_momentum_with)(step, count, true);
  } else {
    NAME(keras_momentum_with)(step, count, false);
  }
}

TN_INLINE void NAME(adagrad_with)(const tn_step_operands *step, int64_t count, bool updates_slots) {
  T *variable = step->variables[0];
  T *sum_of_squares = step->variables[1];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T epsilon = scalars[1];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    if (updates_slots) sum_of_squares[i] += gradient[i] * gradient[i];
    variable[i] -= gradient[i] * rate / (sqrt(sum_of_squares[i]) + epsilon);
  }
}

static void NAME(adagrad)(const tn_step_operands *step, int64_t count) {
  if (step->options.updates_slots) {
    NAME(adagrad_with)(step, count, true);
  } else {
    NAME(adagrad_with)(step, count, false);
  }
}

static void NAME(rms_prop)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *mean_square = step->variables[1];
  T *velocity = step->variables[2];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T decay = scalars[1];
  T momentum = scalars[2];
  T epsilon = scalars[3];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    mean_square[i] += (gradient[i] * gradient[i] - mean_square[i]) * (1 - decay);
    velocity[i] = velocity[i] * momentum + gradient[i] * rate / sqrt(mean_square[i] + epsilon);
    variable[i] -= velocity[i];
  }
}

static void NAME(centered_rms_prop)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *mean = step->variables[1];
  T *mean_square = step->variables[2];
  T *velocity = step->variables[3];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T decay = scalars[1];
  T momentum = scalars[2];
  T epsilon = scalars[3];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T slope = gradient[i];
    mean_square[i] += (slope * slope - mean_square[i]) * (1 - decay);
    mean[i] += (slope - mean[i]) * (1 - decay);
    T variance = mean_square[i] - mean[i] * mean[i];
    velocity[i] = velocity[i] * momentum + slope * rate / sqrt(variance + epsilon);
    variable[i] -= velocity[i];
  }
}

static void NAME(adadelta)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *mean_square = step->variables[1];
  T *mean_square_update = step->variables[2];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T decay = scalars[1];
  T epsilon = scalars[2];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T slope = gradient[i];
    mean_square[i] = mean_square[i] * decay + slope * slope * (1 - decay);
    T update = sqrt(mean_square_update[i] + epsilon) / sqrt(mean_square[i] + epsilon) * slope;
    variable[i] -= update * rate;
    mean_square_update[i] = mean_square_update[i] * decay + update * update * (1 - decay);
  }
}

#if IS_REAL

/* Unlike fmax, this is one instruction. A NaN in `x` is passed on. */
static inline T NAME(at_least)(T x, T bound) {
  return x < bound ? bound : x;
}

static inline T NAME(sign)(T x) {
  return x > 0 ? 1 : x < 0 ? -1 : x;
}

/* Moves x towards zero, but not past it. */
static inline T NAME(shrunk)(T x, T distance) {
  return copysign(NAME(at_least)(fabs(x) - distance, 0), x);
}

/* Adam, scaled by the largest mean square so far. */
static void NAME(amsgrad)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *mean = step->variables[1];
  T *mean_square = step->variables[2];
  T *largest = step->variables[3];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T beta1_power = scalars[0];
  T beta2_power = scalars[1];
  T beta1 = scalars[3];
  T beta2 = scalars[4];
  T epsilon = scalars[5];
  T rate = scalars[2] * sqrt(1 - beta2_power) / (1 - beta1_power);
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T slope = gradient[i];
    mean[i] += (slope - mean[i]) * (1 - beta1);
    mean_square[i] += (slope * slope - mean_square[i]) * (1 - beta2);
    largest[i] = NAME(at_least)(largest[i], mean_square[i]);
    variable[i] -= mean[i] * rate / (sqrt(largest[i]) + epsilon);
  }
}

static void NAME(adamax)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *mean = step->variables[1];
  T *norm = step->variables[2];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T beta1_power = scalars[0];
  T beta1 = scalars[2];
  T beta2 = scalars[3];
  T epsilon = scalars[4];
  T rate = scalars[1] / (1 - beta1_power);
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T slope = gradient[i];
    mean[i] += (slope - mean[i]) * (1 - beta1);
    norm[i] = NAME(at_least)(beta2 * norm[i], fabs(slope));
    variable[i] -= rate * (mean[i] / (norm[i] + epsilon));
  }
}

static void NAME(add_sign)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *mean = step->variables[1];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T alpha = scalars[1];
  T sign_decay = scalars[2];
  T beta = scalars[3];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T slope = gradient[i];
    mean[i] = mean[i] * beta + slope * (1 - beta);
    T agreement = NAME(sign)(slope) * NAME(sign)(mean[i]);
    variable[i] -= rate * (alpha + sign_decay * agreement) * slope;
  }
}

static void NAME(power_sign)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *mean = step->variables[1];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T log_base = scalars[1];
  T sign_decay = scalars[2];
  T beta = scalars[3];
  T boost = exp(log_base * sign_decay);
  T damping = exp(-log_base * sign_decay);
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T slope = gradient[i];
    mean[i] = mean[i] * beta + slope * (1 - beta);
    T agreement = NAME(sign)(slope) * NAME(sign)(mean[i]);
    T scale = agreement > 0 ? boost : agreement < 0 ? damping : 1 + agreement;
    variable[i] -= rate * scale * slope;
  }
}

static void NAME(proximal_descent)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T l2 = scalars[2];
  T l1 = NAME(at_least)(scalars[1], 0);
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    variable[i] = NAME(shrunk)(variable[i] - gradient[i] * rate, rate * l1) / (1 + l2 * rate);
  }
}

static void NAME(proximal_adagrad)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *sum_of_squares = step->variables[1];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T base_rate = scalars[0];
  T l1 = scalars[1];
  T l2 = scalars[2];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    sum_of_squares[i] += gradient[i] * gradient[i];
    T rate = base_rate / sqrt(sum_of_squares[i]);
    variable[i] = NAME(shrunk)(variable[i] - gradient[i] * rate, rate * l1) / (1 + l2 * rate);
  }
}

/* The variable follows from the sums alone. */
static void NAME(dual_averaging)(const tn_step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *sum = step->variables[1];
  T *sum_of_squares = step->variables[2];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T l2 = scalars[2];
  T steps = scalars[3];
  T l1 = NAME(at_least)(scalars[1], 0);
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    sum[i] += gradient[i];
    sum_of_squares[i] += gradient[i] * gradient[i];
    T curvature = l2 * steps * rate + sqrt(sum_of_squares[i]);
    variable[i] = -rate * NAME(shrunk)(sum[i], steps * l1) / curvature;
  }
}

TN_INLINE void NAME(ftrl_with)(const tn_step_operands *step, int64_t count, T power, bool is_root) {
  T *variable = step->variables[0];
  T *sum_of_squares = step->variables[1];
  T *linear = step->variables[2];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T scale = step->options.scales_by_rate ? rate : 1;
  T divisor = step->options.scales_by_rate ? 1 : rate;
  T l1 = scalars[1] * scale;
  T l2 = scalars[2] * scale;
  T shrinkage = step->options.has_shrinkage ? scalars[3] : 0;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T sum = sum_of_squares[i] + gradient[i] * gradient[i];
    T before = is_root ? sqrt(sum_of_squares[i]) : pow(sum_of_squares[i], power);
    T after = is_root ? sqrt(sum) : pow(sum, power);
    T slope = gradient[i] + 2 * shrinkage * variable[i];
    linear[i] += slope * scale - (after - before) / divisor * variable[i];
    T solution = ((linear[i] < 0 ? -l1 : l1) - linear[i]) / (after / divisor + 2 * l2);
    variable[i] = fabs(linear[i]) > l1 ? solution : 0;
    sum_of_squares[i] = sum;
  }
}

/* The usual power gets a loop of its own, since pow() keeps a loop from being vectorised. */
static void NAME(ftrl)(const tn_step_operands *step, int64_t count) {
  const T *scalars = step->scalars;
  T power = -scalars[step->options.has_shrinkage ? 4 : 3];
  if (power == (T)0.5) {
    NAME(ftrl_with)(step, count, power, true);
  } else {
    NAME(ftrl_with)(step, count, power, false);
  }
}

#endif

const tn_step_loops TABLE = {{
    [TN_STEP_DESCENT] = NAME(descent),
    [TN_STEP_MOMENTUM] = NAME(momentum),
    [TN_STEP_KERAS_MOMENTUM] = NAME(keras_momentum),
    [TN_STEP_ADAGRAD] = NAME(adagrad),
    [TN_STEP_ADADELTA] = NAME(adadelta),
    [TN_STEP_RMS_PROP] = NAME(rms_prop),
    [TN_STEP_CENTERED_RMS_PROP] = NAME(centered_rms_prop),
    [TN_STEP_ADAM] = NAME(adam),
#if IS_REAL
    [TN_STEP_AMSGRAD] = NAME(amsgrad),
    [TN_STEP_ADAMAX] = NAME(adamax),
    [TN_STEP_ADD_SIGN] = NAME(add_sign),
    [TN_STEP_POWER_SIGN] = NAME(power_sign),
    [TN_STEP_PROXIMAL_DESCENT] = NAME(proximal_descent),
    [TN_STEP_PROXIMAL_ADAGRAD] = NAME(proximal_adagrad),
    [TN_STEP_DUAL_AVERAGING] = NAME(dual_averaging),
    [TN_STEP_FTRL] = NAME(ftrl),
#endif
}};

#undef T
#undef IS_REAL
#undef NAME
#undef TABLE
