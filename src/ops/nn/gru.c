/* GRUBlockCell: one step of a gated recurrent unit. */
#include "compute/gemm.h"
#include "ops/array/common.h"
#include "tensor/arithmetic.h"

enum { X, OLD_HIDDEN, GATE_WEIGHTS, CANDIDATE_WEIGHTS, GATE_BIAS, CANDIDATE_BIAS };
enum { RESET, UPDATE, CANDIDATE, HIDDEN, OUTPUTS };

static tn_status *gru_shape(tn_infer *c) {
  tn_shape x, hidden;
  TN_TRY(tn_infer_ranked(c, X, 2, &x));
  TN_TRY(tn_infer_ranked(c, OLD_HIDDEN, 2, &hidden));
  for (int i = 0; i < OUTPUTS; i++) TN_TRY(tn_infer_set(c, i, TN_SHAPE(x.dims[0], hidden.dims[1])));
  return NULL;
}

static tn_status *check_shapes(const tn_call *c) {
  const tn_tensor *x, *hidden = tn_input(c, OLD_HIDDEN);
  TN_TRY(tn_input_ranked(c, X, 2, "x", &x));
  TN_TRY(tn_check_like(hidden, TN_SHAPE(x->shape.dims[0], TN_UNKNOWN_DIM), "h_prev"));
  int64_t cells = hidden->shape.dims[1], depth, gates;
  TN_TRY(tn_dim_add(x->shape.dims[1], cells, &depth));
  TN_TRY(tn_dim_add(cells, cells, &gates));
  TN_TRY(tn_check_like(tn_input(c, GATE_WEIGHTS), TN_SHAPE(depth, gates), "w_ru"));
  TN_TRY(tn_check_like(tn_input(c, CANDIDATE_WEIGHTS), TN_SHAPE(depth, cells), "w_c"));
  TN_TRY(tn_check_like(tn_input(c, GATE_BIAS), TN_SHAPE(gates), "b_ru"));
  return tn_check_like(tn_input(c, CANDIDATE_BIAS), TN_SHAPE(cells), "b_c");
}

/* Sets an output to activation([x, state] * weights + bias), for its share of the columns. */
static void open_gate(const tn_call *c, int output, const tn_tensor *state) {
  bool is_gate = output != CANDIDATE;
  const tn_tensor *weights = tn_input(c, is_gate ? GATE_WEIGHTS : CANDIDATE_WEIGHTS);
  int64_t cells = state->shape.dims[1], column = output == UPDATE ? cells : 0, row = 0;
  float *out = c->outputs[output]->data;
  const tn_tensor *parts[] = {tn_input(c, X), state};
  const tn_epilogue epilogues[] = {
      {.bias = tn_tensor_at(tn_input(c, is_gate ? GATE_BIAS : CANDIDATE_BIAS), column)},
      {.residual = out,
       .activation = {.kind = is_gate ? TN_ACTIVATION_SIGMOID : TN_ACTIVATION_TANH}},
  };
  for (int i = 0; i < TN_COUNT(parts); i++) {
    int64_t depth = parts[i]->shape.dims[1], stride = weights->shape.dims[1];
    tn_gemm gemm = {
        .input = parts[i]->data,
        .output = out,
        .rank = 1,
        .axes = {{state->shape.dims[0], depth, cells}},
        .segments = &tn_whole_row,
        .segment_count = 1,
        .segment_length = depth,
        .columns = cells,
        .weights =
            tn_panels_in_place(tn_cpu_isa(), tn_tensor_at(weights, row * stride + column), stride),
        .epilogue = epilogues[i],
    };
    tn_gemm_run(tn_cpu_isa(), c->threads, &gemm);
    row += depth;
  }
}

static tn_status *gru_run(tn_call *c) {
  TN_TRY(check_shapes(c));
  const tn_tensor *old = tn_input(c, OLD_HIDDEN);
  tn_tensor *out[OUTPUTS];
  for (int i = 0; i < OUTPUTS; i++) TN_TRY(tn_output(c, i, TN_FLOAT, &old->shape, &out[i]));
  if (old->count == 0) return NULL;
  tn_tensor *hidden = out[HIDDEN];
  open_gate(c, RESET, old);
  open_gate(c, UPDATE, old);
  tn_map_binary(c->threads, &tn_multiply, old, out[RESET], hidden);
  open_gate(c, CANDIDATE, hidden);
  tn_map_binary(c->threads, &tn_subtract, old, out[CANDIDATE], hidden);
  tn_map_binary(c->threads, &tn_multiply, hidden, out[UPDATE], hidden);
  tn_map_binary(c->threads, &tn_add, hidden, out[CANDIDATE], hidden);
  return NULL;
}

const tn_op tn_gru_ops[] = {
    {.name = "GRUBlockCell", .flags = TN_PURE, .shape = gru_shape, .run = gru_run},
    {0},
};
