/* That the passes of plan/fuse.h fire. The op cases check the results, which unfused ops give too.
 */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "plan/plan.h"
#include "runtime/engine.h"

static tn_graph *graph;
static tn_edge x;

static tn_edge add(const char *op, const tn_edge *inputs, int count, tn_attrs attrs) {
  const char *name = tn_arena_printf(&graph->arena, "node%d", graph->node_count);
  const tn_node_spec spec = {
      .name = name, .attrs = attrs, .op = tn_str_of(op), .inputs = inputs, .input_count = count};
  tn_node *node;
  assert_null(tn_graph_apply(graph, &spec, &node));
  return (tn_edge){node, 0};
}

static tn_edge unary(const char *op, tn_edge a) {
  return add(op, &a, 1, TN_NO_ATTRS);
}

static tn_edge binary(const char *op, tn_edge a, tn_edge b) {
  return add(op, (tn_edge[]){a, b}, 2, TN_NO_ATTRS);
}

static tn_edge constant(tn_dtype dtype, const tn_shape *shape, const void *elements) {
  tn_tensor *tensor;
  tn_attr value;
  assert_null(tn_tensor_new_from(NULL, dtype, shape, elements, &tensor));
  assert_null(tn_tensor_attr("value", tensor, &graph->arena, &value));
  tn_tensor_release(tensor);
  return add("Const", NULL, 0, TN_ATTRS(tn_type_attr("dtype", dtype), value));
}

static tn_edge scalar(float value) {
  return constant(TN_FLOAT, &tn_scalar_shape, &value);
}

/* Of at most four elements. */
static tn_edge weights(const tn_shape *shape) {
  return constant(TN_FLOAT, shape, (const float[]){1, 2, 3, 4});
}

static int start_graph(void **state) {
  (void)state;
  assert_null(tn_graph_new(&tn_inference_hooks, &graph));
  x = add("Placeholder", NULL, 0, TN_ATTRS(tn_type_attr("dtype", TN_FLOAT)));
  return 0;
}

static int end_graph(void **state) {
  (void)state;
  tn_object_release(graph);
  return 0;
}

/* `expected` lists, each followed by a space, the kernels of every run and the prepared layers. */
static void assert_plan(tn_edge y, const char *expected) {
  tn_engine engine;
  tn_engine_init(&engine, graph, &(tn_config){.threads = 1});
  const tn_plan_request request = {
      .graph = graph,
      .scope = "",
      .spec = {.feeds = &x, .feed_count = 1, .fetches = &y, .fetch_count = 1}};
  tn_plan *plan;
  assert_null(tn_plan_new(&engine.host, &request, &plan));
  tn_bytes names = {0};
  for (int i = 0; i < plan->step_count; i++) {
    const tn_step *step = &plan->steps[i];
    if (step->role != TN_ROLE_KERNEL) continue;
    if (i >= plan->prelude_count || tn_same(step->op_name, "_PrepareLayer")) {
      tn_bytes_printf(&names, "%s ", step->op_name);
    }
  }
  assert_string_equal(tn_bytes_str(&names).data, expected);
  tn_bytes_free(&names);
  tn_plan_free(plan);
  tn_engine_destroy(&engine);
}

static void a_residual_block_is_one_step(void **state) {
  (void)state;
  const tn_edge border = constant(TN_INT32, TN_SHAPE(4, 2), (int32_t[]){0, 0, 1, 0, 0, 0, 0, 0});
  const tn_edge channel = weights(TN_SHAPE(2));
  const char *const ops[] = {"Conv2D", "DepthwiseConv2dNative"};
  for (int i = 0; i < TN_COUNT(ops); i++) {
    tn_edge y = add(ops[i], (tn_edge[]){binary("Pad", x, border), weights(TN_SHAPE(2, 1, 1, 2))}, 2,
                    TN_ATTRS(tn_string_attr("padding", "VALID"),
                             tn_ints_attr("strides", (int64_t[]){1, 1, 1, 1}, 4)));
    y = binary("Mul", binary("BiasAdd", y, channel), unary("Rsqrt", channel));
    y = add("FusedBatchNormV3", (tn_edge[]){y, channel, channel, channel, channel}, 5,
            TN_ATTRS(tn_bool_attr("is_training", false)));
    assert_plan(unary("Relu", binary("AddV2", x, y)), "_PrepareLayer _RunLayer ");
  }
}

static tn_edge convolution(const char *op, tn_edge input) {
  return add(op, (tn_edge[]){input, weights(TN_SHAPE(1, 1, 2, 2))}, 2,
             TN_ATTRS(tn_string_attr("padding", "SAME"),
                      tn_ints_attr("strides", (int64_t[]){1, 1, 1, 1}, 4)));
}

static void a_depthwise_layer_joins_the_convolution_before_it(void **state) {
  (void)state;
  const tn_edge expanded = unary("Relu6", convolution("Conv2D", x));
  assert_plan(unary("Relu6", convolution("DepthwiseConv2dNative", expanded)),
              "_PrepareLayer _PrepareLayer _RunExpansion ");
}

static void a_gate_joins_the_convolution_after_it(void **state) {
  (void)state;
  const tn_edge gate = unary("Sigmoid", convolution("Conv2D", x));
  assert_plan(binary("AddV2", convolution("Conv2D", binary("Mul", x, gate)), x),
              "_PrepareLayer _PrepareLayer _RunLayer _RunGatedLayer ");
}

static void a_dense_layer_takes_its_reshape_and_gelu(void **state) {
  (void)state;
  tn_edge y = binary("MatMul", x, weights(TN_SHAPE(2, 2)));
  y = binary("Reshape", y, constant(TN_INT32, TN_SHAPE(3), (int32_t[]){1, -1, 2}));
  y = binary("BiasAdd", y, weights(TN_SHAPE(2)));
  const tn_edge gate = unary("Erfc", binary("Mul", unary("Neg", y), scalar((float)M_SQRT1_2)));
  assert_plan(binary("Mul", binary("Mul", scalar(0.5F), y), gate), "_PrepareLayer _RunLayer ");
}

static void activations_are_recognized_alone(void **state) {
  (void)state;
  assert_plan(binary("Mul", x, unary("Sigmoid", binary("Mul", scalar(1), x))), "_Activate ");
  const tn_edge erf = unary("Erf", binary("RealDiv", x, scalar((float)M_SQRT2)));
  const tn_edge gate = binary("Mul", scalar(0.5F), binary("Add", erf, scalar(1)));
  assert_plan(binary("Mul", gate, x), "_Activate ");
}

static void gelu_by_tanh_is_recognized(void **state) {
  (void)state;
  const tn_edge cubic =
      binary("AddV2", x, binary("Mul", scalar(0.044715F), binary("Pow", x, scalar(3))));
  const tn_edge tanh = unary("Tanh", binary("Mul", scalar(0.7978846F), cubic));
  assert_plan(binary("Mul", binary("Mul", scalar(0.5F), x), binary("AddV2", scalar(1), tanh)),
              "_Activate ");
}

static tn_edge einsum(const char *equation, tn_edge a, tn_edge b) {
  return add("Einsum", (tn_edge[]){a, b}, 2, TN_ATTRS(tn_string_attr("equation", equation)));
}

static tn_edge heads_first(tn_edge a) {
  return binary("Transpose", a, constant(TN_INT32, TN_SHAPE(4), (int32_t[]){0, 2, 1, 3}));
}

static tn_edge masked(tn_edge keeps, tn_edge a) {
  return add("SelectV2", (tn_edge[]){keeps, a, scalar(-1e9F)}, 3, TN_NO_ATTRS);
}

static void each_spelling_of_attention_is_one_step(void **state) {
  (void)state;
  const tn_edge mask = constant(TN_BOOL, TN_SHAPE(2), (bool[]){true, false});
  tn_edge y = binary("Mul", einsum("BTNH,BSNH->BNTS", x, x), scalar(2));
  const tn_edge ones =
      binary("Fill", unary("Shape", y), constant(TN_BOOL, &tn_scalar_shape, &(bool){true}));
  y = unary("Softmax", masked(binary("LogicalAnd", ones, mask), y));
  assert_plan(einsum("BNTS,BSNH->BTNH", y, x), "_Attention ");

  y = masked(mask, unary("Softmax", masked(mask, einsum("aecd,abcd->acbe", x, x))));
  assert_plan(einsum("acbe,aecd->abcd", y, x), "_Attention ");

  y = add("BatchMatMul", (tn_edge[]){heads_first(x), heads_first(x)}, 2,
          TN_ATTRS(tn_bool_attr("adj_y", true)));
  y = unary("Softmax", binary("Add", binary("RealDiv", y, scalar(8)), x));
  assert_plan(heads_first(binary("BatchMatMul", y, heads_first(x))), "_Attention ");

  y = binary("BatchMatMulV2", heads_first(x), heads_first(x));
  y = binary("Transpose", y, constant(TN_INT32, TN_SHAPE(4), (int32_t[]){0, 1, 3, 2}));
  assert_plan(binary("BatchMatMulV2", unary("Softmax", y), x), "_Attention ");

  y = einsum("BTNH,BSNH->BNTS", x, x);
  const tn_edge causal =
      add("Cast", (tn_edge[]){unary("Shape", y)}, 1, TN_ATTRS(tn_type_attr("DstT", TN_BOOL)));
  assert_plan(einsum("BNTS,BSNH->BTNH", unary("Softmax", masked(causal, y)), x),
              "_ScoresShape Cast _Attention ");
}

static void shared_weights_are_prepared_once(void **state) {
  (void)state;
  const tn_edge w = weights(TN_SHAPE(2, 2));
  const tn_edge first = unary("Tanh", binary("MatMul", x, w));
  const tn_edge second = add("Einsum", (tn_edge[]){first, w}, 2,
                             TN_ATTRS(tn_string_attr("equation", "...a,ab->...b")));
  assert_plan(second, "_PrepareLayer _RunLayer _RunLayer ");
}

static tn_edge row_mean(tn_edge a) {
  const tn_edge axis = constant(TN_INT32, TN_SHAPE(1), (int32_t[]){-1});
  return add("Mean", (tn_edge[]){a, axis}, 2, TN_ATTRS(tn_bool_attr("keep_dims", true)));
}

static void each_spelling_of_layer_norm_is_one_step(void **state) {
  (void)state;
  const tn_edge row = weights(TN_SHAPE(4));
  const tn_edge mean = row_mean(x);
  const tn_edge centred = binary("Sub", x, mean);
  const tn_edge squares = binary("SquaredDifference", x, unary("StopGradient", mean));
  const tn_edge gain =
      binary("Mul", unary("Rsqrt", binary("AddV2", row_mean(squares), scalar(1))), row);
  assert_plan(binary("AddV2", binary("Mul", centred, gain), row), "_LayerNorm ");
  const tn_edge shift = binary("Sub", row, binary("Mul", mean, gain));
  assert_plan(binary("AddV2", binary("Mul", x, gain), shift), "_LayerNorm ");
  const tn_edge variance = binary("Add", row_mean(unary("Square", centred)), scalar(1));
  assert_plan(binary("RealDiv", centred, unary("Sqrt", variance)), "_LayerNorm ");
}

static void elementwise_ops_form_one_chain(void **state) {
  (void)state;
  const tn_edge y = binary("AddV2", binary("Mul", x, weights(TN_SHAPE(4))), weights(TN_SHAPE(4)));
  assert_plan(binary("Mul", y, unary("Relu6", binary("AddV2", y, scalar(3)))), "_Elementwise ");
}

static void a_shared_scaling_is_repeated_in_each_chain(void **state) {
  (void)state;
  const tn_edge y = binary("Mul", unary("Neg", x), scalar(3));
  assert_plan(binary("Atan2", unary("Exp", y), unary("Tanh", y)),
              "_Elementwise _Elementwise Atan2 ");
}

static void gelu_and_its_gradient_are_two_steps(void **state) {
  (void)state;
  const tn_edge root = scalar((float)M_SQRT1_2);
  const tn_edge half = binary("Mul", scalar(0.5F), x);
  const tn_edge argument = binary("Mul", x, root);
  const tn_edge gate = binary("AddV2", unary("Erf", argument), scalar(1));
  const tn_edge dy = unary("Sin", binary("Mul", half, gate));
  tn_edge slope = unary("Exp", unary("Neg", unary("Square", argument)));
  slope = binary("Mul", binary("Mul", binary("Mul", dy, half), scalar((float)M_2_SQRTPI)), slope);
  const tn_edge direct = binary("Mul", binary("Mul", dy, gate), scalar(0.5F));
  assert_plan(binary("AddV2", direct, binary("Mul", slope, root)), "_Activate Sin _Elementwise ");
}

static void wrapping_indices_is_one_step(void **state) {
  (void)state;
  const tn_edge i = add("Cast", &x, 1, TN_ATTRS(tn_type_attr("DstT", TN_INT32)));
  const tn_edge is_negative =
      binary("Less", i, constant(TN_INT32, &tn_scalar_shape, &(int32_t){0}));
  const tn_edge sum = binary("AddV2", i, constant(TN_INT32, &tn_scalar_shape, &(int32_t){9}));
  assert_plan(add("SelectV2", (tn_edge[]){is_negative, sum, i}, 3, TN_NO_ATTRS),
              "Cast _WrapIndices ");
}

static void changing_weights_take_their_bias_and_relu(void **state) {
  (void)state;
  assert_plan(binary("BiasAdd", binary("MatMul", x, x), x), "_BiasedMatMul ");
  const tn_edge y = add("Conv2D", (tn_edge[]){x, x}, 2,
                        TN_ATTRS(tn_string_attr("padding", "SAME"),
                                 tn_ints_attr("strides", (int64_t[]){1, 1, 1, 1}, 4)));
  assert_plan(unary("Relu", binary("BiasAdd", y, x)), "_BiasedConv2D ");
}

static void a_max_pools_gradient_goes_on_through_a_relu(void **state) {
  (void)state;
  const int64_t window[] = {1, 2, 2, 1};
  const tn_edge y =
      add("MaxPoolGrad", (tn_edge[]){x, x, x}, 3,
          TN_ATTRS(tn_string_attr("padding", "SAME"), tn_ints_attr("ksize", window, 4),
                   tn_ints_attr("strides", window, 4)));
  assert_plan(binary("ReluGrad", y, x), "_MaxPoolReluGrad ");
}

static void an_update_does_not_wait_for_unused_arithmetic(void **state) {
  (void)state;
  const tn_edge variable =
      add("VariableV2", NULL, 0,
          TN_ATTRS(tn_type_attr("dtype", TN_FLOAT), tn_shape_attr("shape", &tn_scalar_shape)));
  const tn_edge check = add("CheckNumerics", &x, 1, TN_ATTRS(tn_string_attr("message", "")));
  tn_node *unused = unary("Tanh", check).node;
  const tn_node_spec spec = {.name = "update",
                             .op = tn_str_of("Assign"),
                             .inputs = (tn_edge[]){variable, x},
                             .input_count = 2,
                             .controls = &unused,
                             .control_count = 1};
  tn_node *update;
  assert_null(tn_graph_apply(graph, &spec, &update));
  assert_plan((tn_edge){update, 0}, "VariableV2 CheckNumerics Assign ");
}

static void descent_on_a_table_takes_only_its_rows(void **state) {
  (void)state;
  const int32_t three = 3, numbers[] = {2, 0};
  const tn_edge operands[] = {x, constant(TN_INT32, TN_SHAPE(2), numbers),
                              constant(TN_INT32, &tn_scalar_shape, &three)};
  const tn_edge step[] = {
      add("VariableV2", NULL, 0,
          TN_ATTRS(tn_type_attr("dtype", TN_FLOAT), tn_shape_attr("shape", TN_SHAPE(3, 2)))),
      scalar(1), add("UnsortedSegmentSum", operands, 3, TN_NO_ATTRS)};
  assert_plan(add("ApplyGradientDescent", step, 3, TN_NO_ATTRS), "VariableV2 _DescendByRows ");
}

static void a_product_that_is_only_applied_is_deferred(void **state) {
  (void)state;
  const tn_edge variable =
      add("VariableV2", NULL, 0,
          TN_ATTRS(tn_type_attr("dtype", TN_FLOAT), tn_shape_attr("shape", TN_SHAPE(3, 2))));
  const tn_edge product = binary("MatMul", x, x);
  const tn_edge step =
      add("ApplyGradientDescent", (tn_edge[]){variable, scalar(1), product}, 3, TN_NO_ATTRS);
  assert_plan(step, "VariableV2 _DeferredMatMul ApplyGradientDescent ");
  assert_plan(binary("AddV2", step, product), "VariableV2 MatMul ApplyGradientDescent AddV2 ");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_residual_block_is_one_step),
      cmocka_unit_test(a_depthwise_layer_joins_the_convolution_before_it),
      cmocka_unit_test(a_gate_joins_the_convolution_after_it),
      cmocka_unit_test(a_dense_layer_takes_its_reshape_and_gelu),
      cmocka_unit_test(activations_are_recognized_alone),
      cmocka_unit_test(gelu_by_tanh_is_recognized),
      cmocka_unit_test(each_spelling_of_attention_is_one_step),
      cmocka_unit_test(shared_weights_are_prepared_once),
      cmocka_unit_test(each_spelling_of_layer_norm_is_one_step),
      cmocka_unit_test(elementwise_ops_form_one_chain),
      cmocka_unit_test(a_shared_scaling_is_repeated_in_each_chain),
      cmocka_unit_test(gelu_and_its_gradient_are_two_steps),
      cmocka_unit_test(wrapping_indices_is_one_step),
      cmocka_unit_test(descent_on_a_table_takes_only_its_rows),
      cmocka_unit_test(a_product_that_is_only_applied_is_deferred),
      cmocka_unit_test(changing_weights_take_their_bias_and_relu),
      cmocka_unit_test(a_max_pools_gradient_goes_on_through_a_relu),
      cmocka_unit_test(an_update_does_not_wait_for_unused_arithmetic),
  };
  return cmocka_run_group_tests(tests, start_graph, end_graph);
}
