#include "ops/dense/product.h"

#include "base/integer.h"
#include "compute/elementwise.h"
#include "compute/gaps.h"
#include "compute/multiply_sparse.h"
#include "tensor/move.h"

enum {
  LEAST_ROWS_TO_PACK = 16,
  MOST_ROWS_FOR_DOTS = 6,
  LEAST_DEPTH_FOR_DOTS = 16,
};

static const double nanoseconds_per_multiply = 0.025;
static const double nanoseconds_per_product = 100;

tn_dtype tn_product_dtype(tn_dtype dtype) {
  if (tn_dtype_in(dtype, TN_HALVES)) return TN_FLOAT;
  if (tn_dtype_in(dtype, TN_INTEGERS)) return tn_dtype_size(dtype) == 8 ? TN_INT64 : TN_INT32;
  return dtype;
}

tn_epilogue tn_fused_bias(const tn_call *c, int64_t columns) {
  if (c->input_count < 3 || !tn_shape_equal(&tn_input(c, 2)->shape, TN_SHAPE(columns))) {
    return (tn_epilogue){0};
  }
  const bool rectifies = tn_attr_bool(tn_call_attrs(c), "rectifies");
  return (tn_epilogue){.bias = tn_input(c, 2)->data,
                       .activation.kind = rectifies ? TN_ACTIVATION_RELU : TN_ACTIVATION_NONE};
}

tn_status *tn_add_bias_apart(tn_call *c, const tn_tensor *product) {
  const tn_tensor *y;
  TN_TRY(tn_apply(c, "BiasAdd", TN_TENSORS(product, tn_input(c, 2)), TN_NO_ATTRS, &y));
  if (tn_attr_bool(tn_call_attrs(c), "rectifies")) {
    TN_TRY(tn_apply(c, "Relu", TN_TENSORS(y), TN_NO_ATTRS, &y));
  }
  return tn_output_share(c, 0, y);
}

static void *advance(tn_dtype dtype, const void *elements, int64_t count) {
  return (char *)elements + count * (int64_t)tn_dtype_size(dtype);
}

/* Weights. */

static tn_number number_of(tn_dtype dtype) {
  switch (dtype) {
    case TN_DOUBLE:
      return TN_NUMBER_DOUBLE;
    case TN_COMPLEX64:
      return TN_NUMBER_COMPLEX64;
    case TN_COMPLEX128:
      return TN_NUMBER_COMPLEX128;
    case TN_INT32:
      return TN_NUMBER_INT32;
    default:
      return TN_NUMBER_INT64;
  }
}

/* Copies `count` matrices that lie side by side, each into a row-major matrix of its own. */
static void copy_panels(int threads, tn_dtype dtype, tn_matrix from, int64_t count, int64_t rows,
                        int64_t columns, void *to, int64_t to_stride) {
  tn_move move;
  tn_move_init(&move, dtype, to, from.data);
  tn_move_add_axis(&move, count, rows * to_stride, columns * from.column_stride);
  tn_move_add_axis(&move, rows, to_stride, from.row_stride);
  tn_move_add_axis(&move, columns, 1, from.column_stride);
  tn_status_free(tn_move_run(threads, &move)); /* Numbers cannot fail to move. */
}

/* The elements of scratch that the weights are copied to, or 0 if they are used in place. */
static int64_t weight_scratch_size(tn_dtype dtype, int64_t rows, tn_matrix weights, int64_t depth,
                                   int64_t columns) {
  const tn_isa isa = tn_cpu_isa();
  const bool is_row_major = weights.column_stride == 1 || columns == 1;
  if (dtype != TN_FLOAT) return is_row_major ? 0 : depth * columns;
  const bool is_narrow = weights.row_stride <= 4 * tn_panel_width(isa);
  if (is_row_major && (rows < LEAST_ROWS_TO_PACK || is_narrow)) return 0;
  return tn_packed_size(isa, depth, columns);
}

static void pack_weights(int threads, tn_matrix weights, int64_t depth, int64_t columns,
                         float *packed) {
  const tn_isa isa = tn_cpu_isa();
  if (weights.column_stride == 1) {
    tn_packing packing = {weights.data, weights.row_stride, depth, columns, NULL, packed};
    tn_gemm_pack(isa, threads, &packing);
    return;
  }
  if (weights.row_stride == 1) {
    tn_packing packing = {weights.data, weights.column_stride, depth, columns, NULL, packed};
    tn_gemm_pack_transposed(isa, threads, &packing);
    return;
  }
  const int64_t width = tn_panel_width(isa);
  const int64_t whole = columns / width * width;
  copy_panels(threads, TN_FLOAT, weights, whole / width, depth, width, packed, width);
  if (whole == columns) return;
  weights.data = (const float *)weights.data + whole * weights.column_stride;
  copy_panels(threads, TN_FLOAT, weights, 1, depth, columns - whole, packed + whole * depth, width);
}

/* `scratch` is NULL if weight_scratch_size is 0. */
static void multiply_by(int threads, tn_dtype dtype, tn_gemm *gemm, tn_matrix weights,
                        int64_t depth, void *scratch) {
  const tn_isa isa = tn_cpu_isa();
  gemm->weights = tn_panels_in_place(isa, weights.data, weights.row_stride);
  if (dtype == TN_FLOAT) {
    if (scratch) {
      pack_weights(threads, weights, depth, gemm->columns, scratch);
      gemm->weights = tn_panels_packed(isa, scratch, depth);
    }
    tn_gemm_run(isa, threads, gemm);
    return;
  }
  if (scratch) {
    copy_panels(threads, dtype, weights, 1, depth, gemm->columns, scratch, gemm->columns);
    gemm->weights = tn_panels_in_place(isa, scratch, gemm->columns);
  }
  tn_gemm_run_plain(isa, number_of(dtype), threads, gemm);
}

tn_status *tn_gemm_run_unpacked(tn_call *c, tn_dtype dtype, tn_gemm *gemm, tn_matrix weights,
                                int64_t depth, void **scratch) {
  int64_t size = weight_scratch_size(dtype, tn_gemm_rows(gemm), weights, depth, gemm->columns);
  if (size > 0 && !*scratch) TN_TRY(tn_scratch(c, size, tn_dtype_size(dtype), scratch));
  multiply_by(c->threads, dtype, gemm, weights, depth, size > 0 ? *scratch : NULL);
  return NULL;
}

/* Batches. */

typedef enum method { WHOLE_OPERANDS, IN_PIECES, BY_DOTS } method;

typedef struct batch_job {
  tn_product product;
  int threads; /* For each product. */
  method method;
  int64_t a_scratch_size;
  int64_t b_scratch_size;
  void *scratch;
} batch_job;

/* Whether both operands run along the depth, and one has so few lines that transposing `b`, or
 * filling a vector with columns, would not pay. */
static bool suits_dots(const tn_product *p) {
  return p->dtype == TN_FLOAT && !p->accumulates && p->a.column_stride == 1 &&
         p->b.row_stride == 1 && p->depth >= LEAST_DEPTH_FOR_DOTS &&
         tn_min(p->rows, p->columns) <= MOST_ROWS_FOR_DOTS;
}

static void multiply_by_dots(int threads, const tn_product *p) {
  tn_dots dots = {.output = p->output, .depth = p->depth};
  tn_dots_operand a = {p->a.data, p->rows, p->a.row_stride, p->output_stride};
  tn_dots_operand b = {p->b.data, p->columns, p->b.column_stride, 1};
  dots.few = p->rows <= p->columns ? a : b;
  dots.many = p->rows <= p->columns ? b : a;
  tn_dots_run(tn_cpu_isa(), threads, &dots);
  for (int64_t i = 0; p->epilogue.bias && i < p->rows; i++) {
    float *row = dots.output + i * p->output_stride;
    tn_elementwise()->add(row, 1, p->epilogue.bias, 1, row, p->columns);
    tn_elementwise()->activate(p->epilogue.activation, row, row, p->columns);
  }
}

static bool is_plain_or_transposed(tn_matrix matrix) {
  return matrix.column_stride == 1 || matrix.row_stride == 1;
}

/* Whether `b` is to be packed. */
static bool suits_pieces(const tn_product *p) {
  return p->dtype == TN_FLOAT && p->depth > 0 && is_plain_or_transposed(p->a) &&
         is_plain_or_transposed(p->b) && (p->rows >= LEAST_ROWS_TO_PACK || p->b.column_stride != 1);
}

static tn_factor factor_of(tn_matrix matrix) {
  const bool is_transposed = matrix.column_stride != 1;
  return (tn_factor){matrix.data, is_transposed ? matrix.column_stride : matrix.row_stride,
                     .is_transposed = is_transposed};
}

static tn_epilogue epilogue_of(const tn_product *p) {
  tn_epilogue epilogue = p->epilogue;
  epilogue.residual = p->accumulates ? p->output : NULL;
  return epilogue;
}

tn_multiplication tn_multiplication_of(const tn_product *p) {
  return (tn_multiplication){
      p->rows,         p->depth,  p->columns,       factor_of(p->a),
      factor_of(p->b), p->output, p->output_stride, .epilogue = epilogue_of(p)};
}

static void multiply_one(const batch_job *job, tn_product p, int worker) {
  if (job->method == BY_DOTS) {
    multiply_by_dots(job->threads, &p);
    return;
  }
  const int64_t first = worker * (job->b_scratch_size + job->a_scratch_size);
  void *b_scratch = job->b_scratch_size > 0 ? advance(p.dtype, job->scratch, first) : NULL;
  if (job->method == IN_PIECES) {
    const tn_multiplication multiplication = tn_multiplication_of(&p);
    tn_multiplication_run(tn_cpu_isa(), job->threads, &multiplication, b_scratch);
    return;
  }
  if (job->a_scratch_size > 0) {
    void *copy = advance(p.dtype, job->scratch, first + job->b_scratch_size);
    copy_panels(job->threads, p.dtype, p.a, 1, p.rows, p.depth, copy, p.depth);
    p.a = (tn_matrix){copy, p.depth, 1};
  }
  tn_gemm gemm = {
      .input = p.a.data,
      .output = p.output,
      .rank = 1,
      .axes = {{p.rows, p.a.row_stride, p.output_stride}},
      .segments = &tn_whole_row,
      .segment_count = 1,
      .segment_length = p.depth,
      .columns = p.columns,
      .epilogue = epilogue_of(&p),
  };
  multiply_by(job->threads, p.dtype, &gemm, p.b, p.depth, b_scratch);
}

static void multiply_range(void *context, int64_t begin, int64_t end, int worker) {
  const batch_job *job = context;
  for (int64_t item = begin; item < end; item++) {
    tn_product p = job->product;
    int64_t rest = item;
    for (int i = p.batch_rank - 1; i >= 0 && rest > 0; i--) {
      const int64_t position = rest % p.batch[i].size;
      rest /= p.batch[i].size;
      p.a.data = advance(p.dtype, p.a.data, position * p.batch[i].a_stride);
      p.b.data = advance(p.dtype, p.b.data, position * p.batch[i].b_stride);
      p.output = advance(p.dtype, p.output, position * p.batch[i].output_stride);
    }
    multiply_one(job, p, worker);
  }
}

/* Makes more rows of the inner batch axes that share `b` and continue the rows. */
static void join_batch_to_rows(tn_product *p) {
  for (; p->batch_rank > 0; p->batch_rank--) {
    const tn_batch_axis *axis = &p->batch[p->batch_rank - 1];
    if (axis->size == 1) continue;
    if (axis->b_stride != 0) return;
    if (p->rows == 1) {
      p->a.row_stride = axis->a_stride;
      p->output_stride = axis->output_stride;
    }
    if (axis->a_stride != p->rows * p->a.row_stride) return;
    if (axis->output_stride != p->rows * p->output_stride) return;
    p->rows *= axis->size;
  }
}

/* A transposed matrix times a column is a row times that matrix as it is stored. */
static void flip_column_product(tn_product *p) {
  if (p->batch_rank > 0 || p->columns != 1 || p->output_stride != 1 || p->a.row_stride != 1) return;
  if (p->epilogue.bias) return;
  const tn_matrix stored = {p->a.data, p->a.column_stride, 1};
  p->a = (tn_matrix){p->b.data, 0, p->b.row_stride};
  p->b = stored;
  p->columns = p->rows;
  p->rows = 1;
}

static void feed_sink(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const tn_multiplication *job = context;
  job->sink->take(job->sink->context, job->output + begin, begin, end - begin);
}

/* The sparse method needs an output, so a sink gets its results afterwards. */
static tn_status *multiply_sparse(tn_call *c, tn_multiplication job, tn_sparsity sparsity,
                                  bool *is_done) {
  float *scratch;
  TN_TRY(tn_scratch(c, c->threads * tn_sparse_scratch_size(), sizeof *scratch, &scratch));
  if (job.sink) TN_TRY(tn_scratch(c, job.rows * job.columns, sizeof *job.output, &job.output));
  *is_done = tn_multiply_sparse(tn_cpu_isa(), c->threads, &job, sparsity, scratch);
  if (*is_done && job.sink) {
    tn_parallel_for(c->threads, job.rows * job.columns, tn_grain_for(0.5), feed_sink, &job);
  }
  return NULL;
}

tn_status *tn_multiply_alone(tn_call *c, tn_multiplication job) {
  const tn_isa isa = tn_cpu_isa();
  uint64_t *words;
  TN_TRY(tn_scratch(c, tn_gap_words(&job), sizeof *words, &words));
  const tn_sparsity sparsity = tn_find_sparsity(isa, &job, tn_find_gaps(isa, &job, words));
  bool is_done = false;
  if (sparsity != TN_NEITHER_IS_SPARSE) TN_TRY(multiply_sparse(c, job, sparsity, &is_done));
  if (is_done) return NULL;
  float *scratch;
  const int64_t size = c->threads * tn_multiplication_scratch_size(isa, &job);
  TN_TRY(tn_scratch(c, size, sizeof *scratch, &scratch));
  tn_multiplication_run(isa, c->threads, &job, scratch);
  return NULL;
}

tn_status *tn_product_run(tn_call *c, const tn_product *product) {
  batch_job job = {.product = *product, .threads = c->threads};
  tn_product *p = &job.product;
  if (p->depth <= 1) p->a.column_stride = 1;
  join_batch_to_rows(p);
  flip_column_product(p);
  int64_t count = 1;
  for (int i = 0; i < p->batch_rank; i++) count *= p->batch[i].size;
  tn_count_operations(c, count * p->rows * p->columns, p->depth);

  /* Threads take whole products if there are enough to go round. */
  const bool divides = count >= 4 * (int64_t)c->threads || count % c->threads == 0;
  const int workers = divides ? c->threads : 1;
  if (divides) job.threads = 1;

  job.method = suits_dots(p) ? BY_DOTS : suits_pieces(p) ? IN_PIECES : WHOLE_OPERANDS;
  if (job.method == IN_PIECES && count == 1) return tn_multiply_alone(c, tn_multiplication_of(p));
  if (job.method == IN_PIECES) {
    const tn_multiplication multiplication = tn_multiplication_of(p);
    job.b_scratch_size =
        job.threads * tn_multiplication_scratch_size(tn_cpu_isa(), &multiplication);
  } else if (job.method == WHOLE_OPERANDS) {
    job.a_scratch_size = p->a.column_stride == 1 ? 0 : tn_round_up(p->rows * p->depth, 16);
    job.b_scratch_size = weight_scratch_size(p->dtype, p->rows, p->b, p->depth, p->columns);
  }
  const int64_t scratch_size = job.a_scratch_size + job.b_scratch_size;
  if (scratch_size > 0) {
    TN_TRY(tn_scratch(c, scratch_size, (size_t)workers * tn_dtype_size(p->dtype), &job.scratch));
  }
  const double multiplies = (double)p->rows * (double)p->depth * (double)p->columns;
  const double nanoseconds = nanoseconds_per_product + multiplies * nanoseconds_per_multiply;
  tn_parallel_for_unless_late(workers, count, tn_grain_for(nanoseconds), multiply_range, &job);
  return NULL;
}
