/* A task is a block of the output. For each slice of the depth it finds the zeros of its rows of
 * `a`, and takes them through one strip of `b` after another, each copied to the first-level cache.
 * A sparse `b` is served by finding the transposed product. */
#include "compute/multiply_sparse.h"

#include <math.h>
#include <stdatomic.h>

#include "base/pool.h"
#include "compute/gemm_block.h"
#include "compute/rows.h"

enum {
  MOST_ROWS = 128,
  MOST_COLUMNS = 512,
  STRIP_FLOATS = 6 * 1024,
  LEAST_MULTIPLIES = 1 << 21,
};

typedef struct workspace {
  float strip[STRIP_FLOATS];
  float sums[MOST_ROWS * MOST_COLUMNS]; /* As [strip][row][column]. */
  float factors[MOST_ROWS][TN_DEEPEST_STRIP];
  float bias[TN_WIDEST_STRIP];
  uint64_t entries[MOST_ROWS];
} workspace;

typedef struct division {
  tn_multiplication job; /* With `a` sparse. */
  bool is_flipped;       /* Its output is stored transposed. */
  const tn_gemm_routines *gemm;
  const tn_rows_routines *rows;
  const tn_elementwise_routines *arrays;
  int64_t slices;
  int64_t row_parts;
  int64_t column_parts;
  workspace *spaces;
  atomic_bool has_failed;
} division;

static tn_multiplication flipped(tn_multiplication job) {
  const tn_factor a = {job.b.data, job.b.stride, .is_transposed = !job.b.is_transposed};
  const tn_factor b = {job.a.data, job.a.stride, .is_transposed = !job.a.is_transposed};
  return (tn_multiplication){job.columns, job.depth,  job.rows,          a,
                             b,           job.output, job.output_stride, .epilogue = job.epilogue};
}

/* The share of `a` that is not zero. The samples are scattered by irrational steps, since zeros
 * often recur at a fixed one, such as the start of each sequence. */
static double density_of(const tn_multiplication *job) {
  enum { RUNS = 32, RUN = 8 };
  const int64_t lines = job->a.is_transposed ? job->depth : job->rows;
  const int64_t length = job->a.is_transposed ? job->rows : job->depth;
  const int64_t run = tn_min(RUN, length);
  int count = 0;
  for (uint32_t i = 1; i <= RUNS; i++) {
    const int64_t line = (int64_t)(i * 0x9e3779b9U * 0x1p-32 * (double)lines);
    const int64_t first = (int64_t)(i * 0x6a09e667U * 0x1p-32 * (double)(length - run + 1));
    for (int64_t k = 0; k < run; k++) count += job->a.data[line * job->a.stride + first + k] != 0;
  }
  return count / (double)(RUNS * run);
}

/* As a share of the full product's time, from measurements on Zen 3. Besides multiplying, each row
 * is searched for every block across, and each strip is copied for every block down. */
static double cost_of(tn_isa isa, const tn_multiplication *job) {
  const int64_t padded = tn_round_up(job->columns, TN_FOR_ISA(tn_gemm, isa)->strip_width);
  const double waste = (double)padded / (double)job->columns;
  const double overhead = 0.03 * waste + 12 / (double)tn_min(job->columns, MOST_COLUMNS) +
                          4 / (double)tn_min(job->rows, MOST_ROWS) + 4 / (double)job->depth;
  return overhead < 1 ? overhead + 1.15 * waste * density_of(job) : overhead;
}

tn_sparsity tn_find_sparsity(tn_isa isa, const tn_multiplication *job, double rival) {
  const double multiplies = (double)job->rows * (double)job->depth * (double)job->columns;
  if (multiplies < LEAST_MULTIPLIES || job->epilogue.residual) return TN_NEITHER_IS_SPARSE;
  const bool can_flip = !job->epilogue.bias && job->epilogue.activation.kind == TN_ACTIVATION_NONE;
  const tn_multiplication other = flipped(*job);
  const double by_a = cost_of(isa, job);
  const double by_b = can_flip ? cost_of(isa, &other) + 12 / (double)job->depth : INFINITY;
  if (fmin(by_a, by_b) > 0.97 * rival) return TN_NEITHER_IS_SPARSE;
  return by_a <= by_b ? TN_A_IS_SPARSE : TN_B_IS_SPARSE;
}

int64_t tn_sparse_scratch_size(void) {
  return sizeof(workspace) / sizeof(float);
}

static void find_entries(const division *plan, tn_range rows, tn_range depth, workspace *space) {
  const tn_factor a = plan->job.a;
  if (a.is_transposed) {
    plan->rows->transpose(a.data + depth.first * a.stride + rows.first, a.stride, space->factors[0],
                          TN_DEEPEST_STRIP, depth.count, rows.count);
  }
  for (int64_t row = 0; row < rows.count; row++) {
    float *copy = space->factors[row];
    const float *from =
        a.is_transposed ? copy : a.data + (rows.first + row) * a.stride + depth.first;
    space->entries[row] = plan->gemm->find_entries(from, depth.count, copy);
  }
}

/* False if it holds an infinity or a NaN. */
static bool copy_strip(const division *plan, tn_range depth, tn_range columns, float *strip) {
  const tn_factor b = plan->job.b;
  const int64_t width = plan->gemm->strip_width;
  if (columns.count < width) plan->arrays->fill(0, strip, depth.count * width);
  if (b.is_transposed) {
    plan->rows->transpose(b.data + columns.first * b.stride + depth.first, b.stride, strip, width,
                          columns.count, depth.count);
  } else {
    const float *from = b.data + depth.first * b.stride + columns.first;
    for (int64_t k = 0; k < depth.count; k++) {
      memcpy(strip + k * width, from + k * b.stride, (size_t)columns.count * sizeof *strip);
    }
  }
  return isfinite(plan->arrays->sum(strip, depth.count * width));
}

static void store_sums(const division *plan, tn_range rows, tn_range columns, const float *sums) {
  const int64_t width = plan->gemm->strip_width;
  const int64_t stride = plan->job.output_stride;
  if (plan->is_flipped) {
    plan->rows->transpose(sums, width, plan->job.output + columns.first * stride + rows.first,
                          stride, rows.count, columns.count);
    return;
  }
  for (int64_t row = 0; row < rows.count; row++) {
    memcpy(plan->job.output + (rows.first + row) * stride + columns.first, sums + row * width,
           (size_t)columns.count * sizeof *sums);
  }
}

/* `block` has its entries, its strip, and its sums as both the start and the output. */
static void multiply_strip(const division *plan, tn_range rows, tn_range depth, tn_range columns,
                           tn_sparse_block block, float *bias) {
  const tn_multiplication *job = &plan->job;
  if (depth.first == 0) {
    plan->arrays->fill(0, bias, plan->gemm->strip_width);
    if (job->epilogue.bias) {
      memcpy(bias, job->epilogue.bias + columns.first, (size_t)columns.count * sizeof *bias);
    }
    block.start = bias;
    block.start_stride = 0;
  }
  const bool is_last = depth.first + depth.count == job->depth;
  const bool is_direct = is_last && !plan->is_flipped && columns.count == plan->gemm->strip_width;
  if (is_last) block.clamp = job->epilogue.activation.kind;
  if (is_direct) {
    block.output = job->output + rows.first * job->output_stride + columns.first;
    block.output_stride = job->output_stride;
  }
  plan->gemm->multiply_entries(&block);
  if (is_last && !is_direct) store_sums(plan, rows, columns, block.output);
}

static bool multiply_block(const division *plan, tn_range rows, tn_range columns,
                           workspace *space) {
  const int64_t width = plan->gemm->strip_width;
  for (int64_t slice = 0; slice < plan->slices; slice++) {
    const tn_range depth = tn_part_of((tn_range){0, plan->job.depth}, 16, plan->slices, slice);
    find_entries(plan, rows, depth, space);
    for (int64_t done = 0; done < columns.count; done += width) {
      const tn_range strip = {columns.first + done, tn_min(width, columns.count - done)};
      if (!copy_strip(plan, depth, strip, space->strip)) return false;
      float *sums = space->sums + done * rows.count;
      tn_sparse_block block = {space->factors[0], space->entries,        rows.count,
                               space->strip,      .start = sums,         .start_stride = width,
                               .output = sums,    .output_stride = width};
      multiply_strip(plan, rows, depth, strip, block, space->bias);
    }
  }
  return true;
}

static void multiply_blocks(void *context, int64_t begin, int64_t end, int worker) {
  division *plan = context;
  for (int64_t task = begin; task < end; task++) {
    const tn_range rows =
        tn_part_of((tn_range){0, plan->job.rows}, 16, plan->row_parts, task / plan->column_parts);
    const tn_range columns = tn_part_of((tn_range){0, plan->job.columns}, plan->gemm->strip_width,
                                        plan->column_parts, task % plan->column_parts);
    if (multiply_block(plan, rows, columns, &plan->spaces[worker])) continue;
    atomic_store_explicit(&plan->has_failed, true, memory_order_relaxed);
    return;
  }
}

bool tn_multiply_sparse(tn_isa isa, int threads, const tn_multiplication *job, tn_sparsity sparsity,
                        float *scratch) {
  division plan = {
      .job = sparsity == TN_B_IS_SPARSE ? flipped(*job) : *job,
      .is_flipped = sparsity == TN_B_IS_SPARSE,
      .gemm = TN_FOR_ISA(tn_gemm, isa),
      .rows = TN_FOR_ISA(tn_rows, isa),
      .arrays = TN_FOR_ISA(tn_elementwise, isa),
      .spaces = (workspace *)scratch,
  };
  const int64_t width = plan.gemm->strip_width;
  plan.slices = tn_divide_up(job->depth, tn_min(STRIP_FLOATS / width, TN_DEEPEST_STRIP));
  plan.row_parts = tn_divide_up(plan.job.rows, MOST_ROWS);
  plan.column_parts = tn_divide_up(plan.job.columns, MOST_COLUMNS);
  const int64_t strips = tn_divide_up(plan.job.columns, width);
  while (plan.column_parts < strips && plan.row_parts * plan.column_parts < 4L * threads &&
         plan.row_parts * plan.column_parts % threads != 0) {
    plan.column_parts++;
  }
  tn_parallel_for(threads, plan.row_parts * plan.column_parts, 1, multiply_blocks, &plan);
  return !atomic_load(&plan.has_failed);
}
