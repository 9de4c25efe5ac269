/* The optimizers' steps for one type; see tensor/each_loop_type.inc. */
#if !IS_INTEGER

static void NAME(descent)(const step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  for (int64_t i = 0; i < count; i++) variable[i] -= gradient[i] * rate;
}

static void NAME(momentum)(const step_operands *step, int64_t count) {
  T *variable = step->variables[0];
  T *velocity = step->variables[1];
  const T *gradient = step->gradient;
  const T *scalars = step->scalars;
  T rate = scalars[0];
  T momentum = scalars[1];
  bool is_nesterov = step->is_nesterov;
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
  bool is_nesterov = step->is_nesterov;
  for (int64_t i = 0; i < count; i++) {
    T slope = gradient[i];
    mean[i] += (slope - mean[i]) * (1 - beta1);
    mean_square[i] += (slope * slope - mean_square[i]) * (1 - beta2);
    T direction = is_nesterov ? slope * (1 - beta1) + beta1 * mean[i] : mean[i];
    variable[i] -= direction * rate / (sqrt(mean_square[i]) + epsilon);
  }
}

#endif
