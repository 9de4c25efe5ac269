/* Seeded random graphs give the same results with and without the optimizing passes. */
#include <math.h>

#include "support.h"

enum { SEEDS = 150, STEPS = 14, SIDE = 6, CHANNELS = 8, MOST_VARIABLES = 4 * STEPS };

/* Every value is a batch of pictures of one shape, so that any op may follow any other. */
typedef struct maker {
  unsigned short random[3];
  TF_Output values[STEPS + 1];
  int count;
  struct {
    TF_Operation *assign;
    TF_Output input;
    TF_Tensor *first, *second;
  } variables[MOST_VARIABLES];
  int variable_count;
} maker;

static int below(maker *m, int limit) {
  return (int)(nrand48(m->random) % limit);
}

static TF_Tensor *noise(maker *m, const int64_t *dims, int rank, double low, double high) {
  static float values[3 * 3 * CHANNELS * CHANNELS + 2 * SIDE * SIDE * CHANNELS];
  for (int i = 0; i < COUNT(values); i++)
    values[i] = (float)(low + (high - low) * erand48(m->random));
  return tensor_of(TF_FLOAT, dims, rank, values);
}

/* A constant, or a variable with a second value for later. */
static TF_Output weight(maker *m, const int64_t *dims, int rank, double low, double high) {
  if (below(m, 3) == 0) return constant(NULL, noise(m, dims, rank, low, high));
  TF_OperationDescription *description = begin("VarHandleOp", NULL);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrShape(description, "shape", dims, rank);
  const char *name = format("v%d", m->variable_count);
  TF_SetAttrString(description, "shared_name", name, strlen(name));
  TF_Output handle = finish(description), input = placeholder(NULL, TF_FLOAT);
  m->variables[m->variable_count].assign = OP("AssignVariableOp", NULL, handle, input).oper;
  m->variables[m->variable_count].input = input;
  m->variables[m->variable_count].first = noise(m, dims, rank, low, high);
  m->variables[m->variable_count++].second = noise(m, dims, rank, low, high);
  return read_variable(handle);
}

static TF_Output per_channel(maker *m) {
  return weight(m, DIMS(CHANNELS), 0.5, 1.5);
}

/* Mostly the latest, which makes the chains that passes look for. */
static TF_Output earlier(maker *m) {
  return m->values[below(m, 4) ? m->count - 1 : below(m, m->count)];
}

static TF_Output convolved(maker *m, TF_Output x) {
  bool is_depthwise = below(m, 3) == 0, is_padded = below(m, 3) == 0;
  int64_t taps = is_padded || below(m, 2) ? 3 : 1;
  if (is_padded) x = OP("Pad", NULL, x, constant(NULL, matrix(4, 2, INTS(0, 0, 2, 0, 1, 1, 0, 0))));
  TF_Output filter =
      weight(m, DIMS(taps, taps, CHANNELS, is_depthwise ? 1 : CHANNELS), -0.25, 0.25);
  TF_OperationDescription *d =
      BEGIN(is_depthwise ? "DepthwiseConv2dNative" : "Conv2D", NULL, x, filter);
  const char *padding = is_padded ? "VALID" : "SAME";
  TF_SetAttrString(d, "padding", padding, strlen(padding));
  TF_SetAttrIntList(d, "strides", DIMS(1, 1, 1, 1));
  return finish(d);
}

static TF_Output dense(maker *m, TF_Output x) {
  TF_Output w = weight(m, DIMS(CHANNELS, CHANNELS), -0.5, 0.5);
  if (below(m, 2)) return OP("BatchMatMulV2", NULL, x, w);
  TF_Output rows = OP("Reshape", NULL, x, constant(NULL, INTS(-1, CHANNELS)));
  return OP("Reshape", NULL, OP("MatMul", NULL, rows, w), OP("Shape", NULL, x));
}

static TF_Output batch_norm(maker *m, TF_Output x) {
  TF_OperationDescription *d = begin("FusedBatchNormV3", NULL);
  TF_AddInput(d, x);
  for (int i = 0; i < 4; i++) TF_AddInput(d, per_channel(m));
  TF_SetAttrBool(d, "is_training", false);
  return finish(d);
}

static TF_Output mean(TF_Output x, TF_Tensor *axes) {
  TF_OperationDescription *d = BEGIN("Mean", NULL, x, constant(NULL, axes));
  TF_SetAttrBool(d, "keep_dims", true);
  return finish(d);
}

static TF_Output layer_norm(maker *m, TF_Output x) {
  TF_Output centre = mean(x, INTS(-1));
  TF_Output variance = mean(OP("SquaredDifference", NULL, x, centre), INTS(-1));
  TF_Output factor = OP("Rsqrt", NULL, OP("AddV2", NULL, variance, number(0.1F)));
  return OP("Mul", NULL, OP("Mul", NULL, OP("Sub", NULL, x, centre), factor), per_channel(m));
}

static TF_Output activated(maker *m, TF_Output x) {
  static const char *const plain[] = {"Relu",    "Relu6", "LeakyRelu", "Tanh",
                                      "Sigmoid", "Neg",   "Identity"};
  int choice = below(m, COUNT(plain) + 2);
  if (choice < COUNT(plain)) return OP(plain[choice], NULL, x);
  if (choice == COUNT(plain)) return OP("Mul", NULL, x, OP("Sigmoid", NULL, x));
  TF_Output gate = OP("Erfc", NULL, OP("Mul", NULL, x, number((float)-M_SQRT1_2)));
  return OP("Mul", NULL, OP("Mul", NULL, number(0.5F), x), gate);
}

static TF_Output next_value(maker *m) {
  static const char *const arithmetic[] = {"BiasAdd", "AddV2", "Sub", "Mul", "RealDiv"};
  TF_Output x = earlier(m);
  switch (below(m, 12)) {
    case 0:
    case 1:
      return convolved(m, x);
    case 2:
      return dense(m, x);
    case 3:
      return batch_norm(m, x);
    case 4:
      return layer_norm(m, x);
    case 5:
      return OP("AddV2", NULL, x, m->values[below(m, m->count)]);
    case 6:
      return OP("Mul", NULL, x, OP("Sigmoid", NULL, mean(x, INTS(1, 2))));
    case 7:
      return OP("AddV2", NULL, weight(m, DIMS(SIDE, 1), -1, 1), x);
    case 8:
    case 9: {
      const char *op = arithmetic[below(m, COUNT(arithmetic))];
      return OP(op, NULL, x, per_channel(m));
    }
    default:
      return activated(m, x);
  }
}

static TF_Session *open_with(const char *optimize) {
  setenv("TENON_OPTIMIZE", optimize, true);
  TF_Session *opened = TF_NewSession(graph, NULL, status);
  unsetenv("TENON_OPTIMIZE");
  return opened;
}

static void assign(const maker *m, int variable, bool is_second) {
  TF_Tensor *value = is_second ? m->variables[variable].second : m->variables[variable].first;
  const TF_Operation *target = m->variables[variable].assign;
  TF_SessionRun(session, NULL, &m->variables[variable].input, &value, 1, NULL, NULL, 0, &target, 1,
                NULL, status);
  assert_ok();
}

/* By the measure of tools/replay.py. */
static void assert_close(const TF_Tensor *got, const TF_Tensor *wanted, int seed) {
  int64_t count = TF_TensorElementCount(wanted);
  assert_int_equal(TF_TensorElementCount(got), count);
  const float *a = TF_TensorData(got), *b = TF_TensorData(wanted);
  double squares = 0;
  for (int64_t i = 0; i < count; i++) squares += (double)b[i] * b[i];
  for (int64_t i = 0; i < count; i++) {
    if (fabsf(a[i] - b[i]) <= 1e-4 * (fabsf(b[i]) + sqrt(squares / (double)count))) continue;
    fail_msg("seed %d: element %d is %g, but %g without the passes", seed, (int)i, a[i], b[i]);
  }
}

static void check_seed(int seed) {
  maker m = {
      .random = {0, (unsigned short)seed, 0}, .values = {placeholder("x", TF_FLOAT)}, .count = 1};
  for (; m.count <= STEPS; m.count++) m.values[m.count] = next_value(&m);
  TF_Tensor *inputs[] = {noise(&m, DIMS(2, SIDE, SIDE, CHANNELS), -1, 1),
                         noise(&m, DIMS(1, SIDE, SIDE, CHANNELS), -1, 1)};
  const TF_Tensor *results[2][2];
  for (int optimizes = 0; optimizes < 2; optimizes++) {
    session = open_with(optimizes ? "1" : "0");
    for (int turn = 0; turn < 2; turn++) {
      for (int i = 0; i < m.variable_count; i += 1 + turn) assign(&m, i, turn);
      results[optimizes][turn] = RUN(m.values[STEPS], {m.values[0], inputs[turn]});
      assert_ok();
    }
    close_session();
  }
  for (int turn = 0; turn < 2; turn++) assert_close(results[1][turn], results[0][turn], seed);
}

TEST(results_agree_before_and_after_assignments) {
  for (int seed = 0; seed < SEEDS; seed++) {
    check_seed(seed);
    tear_down(NULL);
    set_up(NULL);
  }
}

static bool runs_op(const char *optimize, TF_Output x, TF_Output y, const char *label) {
  session = open_with(optimize);
  TF_Tensor *input = matrix(1, 1, FLOATS(2)), *result;
  TF_Buffer *metadata = new_buffer();
  TF_SessionRun(session, keep_buffer(TF_CreateRunOptions(true)), &x, &input, 1, &y, &result, 1,
                NULL, 0, metadata, status);
  assert_tensor(keep_tensor(result), "float[1,1] 6");
  close_session();
  return buffer_contains(metadata, label);
}

TEST(the_switch_leaves_ops_as_they_are_written) {
  TF_Output x = placeholder("x", TF_FLOAT);
  TF_Output y = OP("Relu", NULL, OP("MatMul", NULL, x, constant(NULL, matrix(1, 1, FLOATS(3)))));
  assert_true(runs_op("0", x, y, "= Relu("));
  assert_false(runs_op("1", x, y, "= Relu("));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(results_agree_before_and_after_assignments),
      CASE(the_switch_leaves_ops_as_they_are_written),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
