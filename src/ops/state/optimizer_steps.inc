/* The optimizers' steps for one type; see tensor/each_loop_type.inc. */
#if !IS_INTEGER

static void NAME(descent)(const step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) variable[i] -= gradient[i] * rate;
}

static void NAME(momentum)(const step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *velocity = step->variables[1];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T momentum = scalars[1];
  bool is_nesterov = step->options.is_nesterov;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T speed = velocity[i] * momentum + gradient[i];
    velocity[i] = speed;
    variable[i] -= is_nesterov ? gradient[i] * rate + speed * momentum * rate : speed * rate;
  }
}

static void NAME(adam)(const step_operands *step, int64_t count) {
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
  bool is_nesterov = step->options.is_nesterov;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T slope = gradient[i];
    mean[i] += (slope - mean[i]) * (1 - beta1);
    mean_square[i] += (slope * slope - mean_square[i]) * (1 - beta2);
    T direction = is_nesterov ? slope * (1 - beta1) + beta1 * mean[i] : mean[i];
    variable[i] -= direction * rate / (sqrt(mean_square[i]) + epsilon);
  }
}

/* The velocity includes the rate, and points the other way. */
static void NAME(keras_momentum)(const step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *velocity = step->variables[1];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T momentum = scalars[1];
  bool is_nesterov = step->options.is_nesterov;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    T speed = velocity[i] * momentum - gradient[i] * rate;
    velocity[i] = speed;
    variable[i] += is_nesterov ? speed * momentum - gradient[i] * rate : speed;
  }
}

static void NAME(adagrad)(const step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *sum_of_squares = step->variables[1];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T epsilon = scalars[1];
  bool updates_slots = step->options.updates_slots;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    sum_of_squares[i] += updates_slots ? gradient[i] * gradient[i] : 0;
    variable[i] -= gradient[i] * rate / (sqrt(sum_of_squares[i]) + epsilon);
  }
}

static void NAME(rms_prop)(const step_operands *step, int64_t count) {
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

#endif
