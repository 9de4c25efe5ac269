/* MatMul and its batched versions. */
#include <inttypes.h>

#include "kernel/op.h"
#include "ops/common/temporaries.h"
#include "ops/dense/deferred.h"
#include "ops/dense/product.h"

/* How a version names its attrs, and what it does with leading axes. */
typedef struct matmul_kind {
  const char *flip_a;
  const char *flip_b;
  bool is_batched; /* These also conjugate what they transpose. */
  bool broadcasts;
} matmul_kind;

static const matmul_kind plain_kind = {"transpose_a", "transpose_b", false, false};
static const matmul_kind batched_kind = {"adj_x", "adj_y", true, false};
static const matmul_kind broadcasting_kind = {"adj_x", "adj_y", true, true};

static const matmul_kind *kind_of(const char *op_name) {
  if (tn_same(op_name, "BatchMatMul")) return &batched_kind;
  return tn_str_starts_with(tn_str_of(op_name), "Batch") ? &broadcasting_kind : &plain_kind;
}

typedef struct matmul {
  const matmul_kind *kind;
  bool flip_a;
  bool flip_b;
  tn_dtype result_dtype;
} matmul;

static matmul read_matmul(const char *op_name, tn_attrs attrs) {
  const matmul_kind *kind = kind_of(op_name);
  tn_dtype dtype = tn_attr_type(attrs, tn_attr_find(attrs, "Tout") ? "Tout" : "T");
  return (matmul){kind, tn_attr_bool(attrs, kind->flip_a), tn_attr_bool(attrs, kind->flip_b),
                  dtype == TN_NO_DTYPE ? TN_FLOAT : dtype}; /* SparseMatMul has neither attr. */
}

static int64_t rows_of(const tn_shape *shape, bool flip) {
  if (shape->rank == TN_UNKNOWN_RANK) return TN_UNKNOWN_DIM;
  return shape->dims[shape->rank - (flip ? 1 : 2)];
}

static int64_t columns_of(const tn_shape *shape, bool flip) {
  return rows_of(shape, !flip);
}

static tn_status *batch_shape(const matmul *op, tn_shape a, tn_shape b, tn_shape *batch) {
  if (a.rank != TN_UNKNOWN_RANK) a.rank -= 2;
  if (b.rank != TN_UNKNOWN_RANK) b.rank -= 2;
  *batch = a;
  tn_status *err =
      op->kind->broadcasts ? tn_shape_broadcast(&a, &b, batch) : tn_shape_merge(batch, &b);
  return err ? tn_annotate(err, "the operands' batch dimensions") : NULL;
}

/* For shapes that may be partial; those of a plain MatMul have a rank. */
static tn_status *result_shape(const matmul *op, const tn_shape *a, const tn_shape *b,
                               tn_shape *result) {
  const int most = op->kind->is_batched ? TN_MAX_RANK : 2;
  if (a->rank == 0 || a->rank == 1 || b->rank == 0 || b->rank == 1 || a->rank > most ||
      b->rank > most) {
    return tn_invalid("the operands must be %s, but have shapes %s and %s",
                      op->kind->is_batched ? "matrices or batches of them" : "matrices",
                      tn_shape_text(a).text, tn_shape_text(b).text);
  }
  const int64_t a_depth = columns_of(a, op->flip_a);
  const int64_t b_depth = rows_of(b, op->flip_b);
  if (a_depth != b_depth && a_depth != TN_UNKNOWN_DIM && b_depth != TN_UNKNOWN_DIM) {
    return tn_invalid("cannot multiply %s by %s: the inner dimensions are %" PRId64 " and %" PRId64,
                      tn_shape_text(a).text, tn_shape_text(b).text, a_depth, b_depth);
  }
  result->rank = 0;
  if (op->kind->is_batched) TN_TRY(batch_shape(op, *a, *b, result));
  if (result->rank == TN_UNKNOWN_RANK) return NULL;
  result->dims[result->rank++] = rows_of(a, op->flip_a);
  result->dims[result->rank++] = columns_of(b, op->flip_b);
  return NULL;
}

static tn_status *matmul_shape(tn_infer *c) {
  const matmul op = read_matmul(c->op_name, c->attrs);
  tn_shape a = *tn_infer_input(c, 0);
  tn_shape b = *tn_infer_input(c, 1);
  if (!op.kind->is_batched) {
    TN_TRY(tn_infer_ranked(c, 0, 2, &a));
    TN_TRY(tn_infer_ranked(c, 1, 2, &b));
  }
  tn_shape result;
  TN_TRY(result_shape(&op, &a, &b, &result));
  return tn_infer_set(c, 0, &result);
}

static tn_status *matmul_prepare(tn_kernel *kernel) {
  *(matmul *)kernel->state = read_matmul(kernel->op->name, kernel->attrs);
  return NULL;
}

static tn_matrix matrix_of(const tn_tensor *operand, bool flip) {
  const int64_t stride = columns_of(&operand->shape, false);
  return flip ? (tn_matrix){operand->data, 1, stride} : (tn_matrix){operand->data, stride, 1};
}

static tn_status *read_operand(tn_call *c, int index, bool flip, tn_matrix *matrix) {
  const matmul *op = tn_state(c);
  const tn_tensor *operand;
  TN_TRY(tn_converted(c, tn_input(c, index), tn_product_dtype(op->result_dtype), &operand));
  if (flip && op->kind->is_batched && tn_dtype_in(operand->dtype, TN_COMPLEXES)) {
    TN_TRY(tn_apply(c, "Conj", TN_TENSORS(operand), TN_NO_ATTRS, &operand));
  }
  *matrix = matrix_of(operand, flip);
  return NULL;
}

/* The stride of the axis that is `from_end` from the end of the shape, or 0 if it is broadcast. */
static int64_t batch_stride(const tn_shape *shape, int from_end) {
  const int axis = shape->rank - from_end;
  if (axis < 0 || shape->dims[axis] == 1) return 0;
  return tn_shape_product(shape, axis + 1, shape->rank);
}

static tn_status *multiply(tn_call *c, tn_epilogue epilogue, tn_tensor *result) {
  const matmul *op = tn_state(c);
  const tn_shape *a = &tn_input(c, 0)->shape;
  const tn_shape *b = &tn_input(c, 1)->shape;
  const tn_shape *shape = &result->shape;
  tn_batch_axis batch[TN_MAX_RANK];
  tn_product product = {
      .dtype = result->dtype,
      .rows = rows_of(shape, false),
      .depth = columns_of(a, op->flip_a),
      .columns = columns_of(shape, false),
      .output = result->data,
      .output_stride = columns_of(shape, false),
      .epilogue = epilogue,
      .batch_rank = shape->rank - 2,
      .batch = batch,
  };
  for (int axis = 0; axis < product.batch_rank; axis++) {
    const int from_end = shape->rank - axis;
    batch[axis] = (tn_batch_axis){shape->dims[axis], batch_stride(a, from_end),
                                  batch_stride(b, from_end), batch_stride(shape, from_end)};
  }
  TN_TRY(read_operand(c, 0, op->flip_a, &product.a));
  TN_TRY(read_operand(c, 1, op->flip_b, &product.b));
  return tn_product_run(c, &product);
}

static tn_status *matmul_run(tn_call *c) {
  const matmul *op = tn_state(c);
  const tn_shape *a = &tn_input(c, 0)->shape;
  const tn_shape *b = &tn_input(c, 1)->shape;
  tn_shape shape;
  tn_tensor *result;
  TN_TRY(result_shape(op, a, b, &shape));
  TN_TRY(tn_temporary(c, tn_product_dtype(op->result_dtype), &shape, &result));
  const tn_epilogue epilogue = tn_fused_bias(c, columns_of(&shape, false));
  if (result->count > 0) TN_TRY(multiply(c, epilogue, result));
  if (c->input_count > 2 && !epilogue.bias) return tn_add_bias_apart(c, result);
  return tn_output_converted(c, 0, result, op->result_dtype);
}

static tn_status *defer_run(tn_call *c) {
  const matmul *op = tn_state(c);
  const tn_tensor *a = tn_input(c, 0);
  const tn_tensor *b = tn_input(c, 1);
  tn_shape shape;
  TN_TRY(result_shape(op, &a->shape, &b->shape, &shape));
  const tn_product product = {
      .dtype = TN_FLOAT,
      .rows = shape.dims[0],
      .depth = columns_of(&a->shape, op->flip_a),
      .columns = shape.dims[1],
      .a = matrix_of(a, op->flip_a),
      .b = matrix_of(b, op->flip_b),
      .output_stride = shape.dims[1],
  };
  return tn_is_worth_deferring(&product) ? tn_output_deferred(c, &product) : matmul_run(c);
}

static tn_value emit_product(tn_grad *g, const matmul_kind *kind, tn_value a, bool flip_a,
                             tn_value b, bool flip_b) {
  return tn_emit(g, kind->is_batched ? "BatchMatMulV2" : "MatMul", TN_VALUES(a, b),
                 TN_ATTRS(tn_bool_attr(kind->flip_a, flip_a), tn_bool_attr(kind->flip_b, flip_b)));
}

/* The factor that the gradient of the other operand is a product with. */
static tn_value cofactor(tn_grad *g, const matmul *op, int index) {
  tn_value factor = tn_emit_cast(g, tn_grad_input(g, index), op->result_dtype);
  return op->kind->is_batched ? factor : tn_emit_conj(g, factor);
}

static tn_status *set_gradient(tn_grad *g, const matmul *op, int index, tn_value gradient) {
  tn_value operand = tn_grad_input(g, index);
  if (op->kind->broadcasts) gradient = tn_emit_unbroadcast(g, gradient, operand);
  return tn_grad_set(g, index, tn_emit_cast(g, gradient, tn_value_dtype(operand)));
}

static tn_status *matmul_grad(tn_grad *g) {
  const matmul op = read_matmul(tn_grad_op_name(g), tn_grad_attrs(g));
  tn_value dy = tn_grad_upstream(g, 0);
  if (tn_grad_wanted(g, 0)) {
    tn_value b = cofactor(g, &op, 1);
    TN_TRY(set_gradient(g, &op, 0,
                        op.flip_a ? emit_product(g, op.kind, b, op.flip_b, dy, true)
                                  : emit_product(g, op.kind, dy, false, b, !op.flip_b)));
  }
  if (tn_grad_wanted(g, 1)) {
    tn_value a = cofactor(g, &op, 0);
    TN_TRY(set_gradient(g, &op, 1,
                        op.flip_b ? emit_product(g, op.kind, dy, true, a, op.flip_a)
                                  : emit_product(g, op.kind, a, !op.flip_a, dy, false)));
  }
  return tn_grad_status(g);
}

#define MATMUL_OP(op_name)                                                                    \
  {                                                                                           \
    .name = (op_name), .flags = TN_PURE, .shape = matmul_shape, .state_size = sizeof(matmul), \
    .prepare = matmul_prepare, .run = matmul_run, .grad = matmul_grad,                        \
    .grad_keeps = TN_KEEP_INPUTS                                                              \
  }

const tn_op tn_matmul_ops[] = {
    MATMUL_OP("MatMul"),
    MATMUL_OP("SparseMatMul"),
    MATMUL_OP("BatchMatMul"),
    MATMUL_OP("BatchMatMulV2"),
    MATMUL_OP("BatchMatMulV3"),
    MATMUL_OP("_BiasedMatMul"),
    {.name = "_DeferredMatMul",
     .flags = TN_PURE,
     .state_size = sizeof(matmul),
     .prepare = matmul_prepare,
     .run = defer_run},
    {0},
};
