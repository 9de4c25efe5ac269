/* compute/{gemm,multiply,gaps,winograd,expansion}.h against plain loops in doubles, on every
 * instruction set that the CPU has. Every array ends at a page that faults when it is touched. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/status.h"
#include "compute/expansion.h"
#include "compute/gaps.h"
#include "compute/multiply_sparse.h"
#include "compute/winograd.h"

enum { CAPACITY = 1 << 21 };
typedef enum pool {
  INPUT,
  WEIGHTS,
  BIAS,
  RESIDUAL,
  PACKED,
  TRANSFORMED,
  SCRATCH,
  OUTPUT,
  POOLS
} pool;

static float *pool_ends[POOLS];

static int map_pools(void **state) {
  (void)state;
  const size_t bytes = CAPACITY * sizeof(float);
  uint32_t seed = 1;
  for (int p = 0; p < POOLS; p++) {
    float *values =
        mmap(NULL, bytes + (size_t)getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (values == MAP_FAILED || mprotect(values, bytes, PROT_READ | PROT_WRITE) != 0) return -1;
    for (int i = 0; i < CAPACITY; i++) {
      seed = seed * 1664525 + 1013904223;
      values[i] = (float)seed * 0x1p-31F - 1;
    }
    pool_ends[p] = values + CAPACITY;
  }
  return 0;
}

static float *take(pool p, int64_t count) {
  assert_in_range(count, 0, CAPACITY);
  return pool_ends[p] - count;
}

static float *take_spoiled(pool p, int64_t count) {
  float *values = take(p, count);
  for (int64_t i = 0; i < count; i++) values[i] = NAN;
  return values;
}

/* Each `choice` is another combination of the optional parts. */
static tn_epilogue epilogue_for(int choice, int64_t rows, int64_t columns) {
  static const tn_activation_kind kinds[] = {TN_ACTIVATION_NONE, TN_ACTIVATION_RELU,
                                             TN_ACTIVATION_RELU6, TN_ACTIVATION_TANH,
                                             TN_ACTIVATION_LEAKY_RELU};
  return (tn_epilogue){choice % 2 ? take(BIAS, columns) : NULL,
                       choice % 3 ? NULL : take(RESIDUAL, rows * columns),
                       {kinds[choice % TN_COUNT(kinds)], 0.25F}};
}

static double finished(double sum, tn_epilogue epilogue, int64_t index, int64_t columns) {
  if (epilogue.bias) sum += epilogue.bias[index % columns];
  if (epilogue.residual) sum += ((const float *)epilogue.residual)[index];
  switch (epilogue.activation.kind) {
    case TN_ACTIVATION_RELU:
      return fmax(sum, 0);
    case TN_ACTIVATION_RELU6:
      return fmin(fmax(sum, 0), 6);
    case TN_ACTIVATION_TANH:
      return tanh(sum);
    case TN_ACTIVATION_LEAKY_RELU:
      return sum > 0 ? sum : sum * epilogue.activation.alpha;
    default:
      return sum;
  }
}

/* A sum of `terms` products of numbers in [-1, 1] is about a third of their root. */
static void check_close(float got, double want, int64_t terms) {
  if (fabs(got - want) <= 5e-6 * sqrt((double)terms + 1)) return;
  fail_msg("got %.9g, but wanted %.9g from %d terms", got, want, (int)terms);
}

static const float *pack(tn_isa isa, const float *matrix, int64_t depth, int64_t columns) {
  float *packed = take_spoiled(PACKED, tn_packed_size(isa, depth, columns));
  tn_gemm_pack(isa, 2, &(tn_packing){matrix, columns, depth, columns, NULL, packed});
  return packed;
}

/* The segments of each row are stored in reverse order. */
static void check_product(tn_isa isa, int choice, int64_t rows, int segment_count, int64_t length,
                          int64_t columns) {
  const int64_t depth = segment_count * length;
  const float *input = take(INPUT, rows * depth);
  const float *weights = take(WEIGHTS, depth * columns);
  float *output = take_spoiled(OUTPUT, rows * columns);
  tn_segment segments[16];
  for (int s = 0; s < segment_count; s++) {
    segments[s] = (tn_segment){(segment_count - 1 - s) * length, s * length};
  }
  const tn_gemm gemm = {
      .input = input,
      .output = output,
      .goes_backward = choice % 7 < 3,
      .rank = 1,
      .axes = {{rows, depth, columns}},
      .segments = segments,
      .segment_count = segment_count,
      .segment_length = length,
      .columns = columns,
      .weights = choice % 7 < 3 ? tn_panels_in_place(isa, weights, columns)
                                : tn_panels_packed(isa, pack(isa, weights, depth, columns), depth),
      .epilogue = epilogue_for(choice, rows, columns),
  };
  tn_gemm_run(isa, 1 + choice % 4, &gemm);
  for (int64_t i = 0; i < rows * columns; i++) {
    double sum = 0;
    for (int64_t k = 0; k < depth; k++) {
      const int64_t at = i / columns * depth + segments[k / length].input + k % length;
      sum += (double)input[at] * weights[k * columns + i % columns];
    }
    check_close(output[i], finished(sum, gemm.epilogue, i, columns), depth);
  }
}

static void multiplies_tiles_of_every_size(void **state) {
  (void)state;
  static const int widths[] = {1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 128, 150};
  int choice = 0;
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int rows = 1; rows <= 23; rows++) {
      for (int w = 0; w < TN_COUNT(widths); w++, choice++) {
        check_product(isa, choice, rows, choice % 11 % 3, choice % 13, widths[w]);
      }
    }
  }
}

static void multiplies_in_blocks(void **state) {
  (void)state;
  int choice = 0;
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int turn = 0; turn < 4; turn++, choice += 2) {
      check_product(isa, choice++, 601, 1, 20, 37);
      check_product(isa, choice++, 1, 1, 801, 300);
      check_product(isa, choice++, 13, 2, 1601, 21);
      check_product(isa, choice++, 9, 9, 200, 70);
      check_product(isa, choice++, 250, 1, 330, 130);
    }
  }
}

static void multiplies_doubles(void **state) {
  (void)state;
  enum { ROWS = 131, DEPTH = 259, MOST_COLUMNS = 19 };
  static double input[ROWS * DEPTH];
  double weights[DEPTH * MOST_COLUMNS];
  double output[ROWS * MOST_COLUMNS];
  for (int i = 0; i < TN_COUNT(input); i++) input[i] = i % 11 - 4;
  for (int i = 0; i < TN_COUNT(weights); i++) weights[i] = i % 13 + 0x1p-30;
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int columns = 1; columns <= MOST_COLUMNS; columns++) {
      const tn_gemm gemm = {input,
                            output,
                            1,
                            {{ROWS, DEPTH, columns}},
                            &tn_whole_row,
                            1,
                            DEPTH,
                            columns,
                            .weights = tn_panels_in_place(isa, weights, columns)};
      tn_gemm_run_plain(isa, TN_NUMBER_DOUBLE, 1, &gemm);
      for (int i = 0; i < ROWS * columns; i++) {
        double sum = 0;
        for (int k = 0; k < DEPTH; k++) {
          sum += input[i / columns * DEPTH + k] * weights[k * columns + i % columns];
        }
        assert_true(output[i] == sum);
      }
    }
  }
}

static void clamps_pass_nan_on(void **state) {
  (void)state;
  const float input[] = {NAN, INFINITY, -INFINITY};
  const float one = 1;
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    float output[3];
    tn_gemm gemm = {input,
                    output,
                    1,
                    {{3, 1, 1}},
                    &tn_whole_row,
                    1,
                    1,
                    1,
                    tn_panels_in_place(isa, &one, 1),
                    {.activation.kind = TN_ACTIVATION_RELU6},
                    false};
    tn_gemm_run(isa, 1, &gemm);
    assert_true(isnan(output[0]) && output[1] == 6 && output[2] == 0);
  }
}

static void packing_scales_the_columns(void **state) {
  (void)state;
  enum { DEPTH = 19, COLUMNS = 37 };
  const float *matrix = take(WEIGHTS, (int64_t)DEPTH * COLUMNS);
  const float *scale = take(BIAS, COLUMNS);
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    const int64_t width = tn_panel_width(isa);
    const int64_t size = tn_packed_size(isa, DEPTH, COLUMNS);
    float *packed = take_spoiled(PACKED, size);
    tn_gemm_pack(isa, 1, &(tn_packing){matrix, COLUMNS, DEPTH, COLUMNS, scale, packed});
    for (int64_t i = 0; i < size; i++) {
      const int64_t column = i / (DEPTH * width) * width + i % width;
      const int64_t row = i / width % DEPTH;
      assert_true(packed[i] ==
                  (column < COLUMNS ? matrix[row * COLUMNS + column] * scale[column] : 0));
    }
  }
}

static void packing_may_transpose(void **state) {
  (void)state;
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    const int64_t width = tn_panel_width(isa);
    for (int64_t columns = 1; columns < 3 * width; columns += 3) {
      const int64_t depth = 1 + columns % 11;
      const float *matrix = take(WEIGHTS, columns * depth);
      float *packed = take_spoiled(PACKED, tn_packed_size(isa, depth, columns));
      tn_gemm_pack_transposed(isa, 2, &(tn_packing){matrix, depth, depth, columns, NULL, packed});
      for (int64_t i = 0; i < columns * depth; i++) {
        const int64_t column = i / depth;
        assert_true(packed[(column / width * depth + i % depth) * width + column % width] ==
                    matrix[i]);
      }
    }
  }
}

static void takes_dot_products(void **state) {
  (void)state;
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int64_t depth = 0; depth < 50; depth++) {
      const int64_t few = 1 + depth % 3;
      const int64_t many = 1 + depth % 19;
      const tn_dots dots = {{take(INPUT, few * depth), few, depth, many},
                            {take(WEIGHTS, many * depth), many, depth, 1},
                            depth,
                            take_spoiled(OUTPUT, few * many)};
      tn_dots_run(isa, 2, &dots);
      for (int64_t i = 0; i < few * many; i++) {
        double sum = 0;
        for (int64_t k = 0; k < depth; k++) {
          sum += (double)dots.few.data[i / many * depth + k] * dots.many.data[i % many * depth + k];
        }
        check_close(dots.output[i], sum, depth);
      }
    }
  }
}

static double element_of(tn_factor factor, int64_t row, int64_t column) {
  return factor.is_transposed ? factor.data[column * factor.stride + row]
                              : factor.data[row * factor.stride + column];
}

static tn_multiplication make_multiplication(int choice, const int *size) {
  const int64_t rows = size[0];
  const int64_t depth = size[1];
  const int64_t columns = size[2];
  const bool flips_a = choice / 2 % 2;
  const bool flips_b = choice / 4 % 2;
  tn_multiplication job = {
      rows,
      depth,
      columns,
      .a = {take(INPUT, rows * depth), flips_a ? rows : depth, .is_transposed = flips_a},
      .b = {take(WEIGHTS, depth * columns), flips_b ? depth : columns, .is_transposed = flips_b},
      .output = take_spoiled(OUTPUT, rows * columns),
      .output_stride = columns,
      .epilogue = epilogue_for(choice, rows, columns),
  };
  job.epilogue.activation.kind = tn_clamp_of(job.epilogue.activation);
  return job;
}

static void check_multiplication(const tn_multiplication *job) {
  for (int64_t i = 0; i < job->rows * job->columns; i++) {
    double sum = 0;
    for (int64_t k = 0; k < job->depth; k++) {
      sum += element_of(job->a, i / job->columns, k) * element_of(job->b, k, i % job->columns);
    }
    check_close(job->output[i], finished(sum, job->epilogue, i, job->columns), job->depth);
  }
}

static void multiplies_new_operands_in_pieces(void **state) {
  (void)state;
  static const int sizes[][3] = {{1, 1, 1},    {3, 20, 70},    {17, 5, 24},   {270, 33, 41},
                                 {7, 530, 90}, {160, 257, 83}, {19, 40, 1031}};
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int choice = 0; choice < 8 * TN_COUNT(sizes); choice++) {
      const tn_multiplication job = make_multiplication(choice, sizes[choice / 8]);
      const int threads = 1 + choice % 7;
      const int64_t size = threads * tn_multiplication_scratch_size(isa, &job);
      assert_true(size <= threads * tn_multiplication_most_scratch(isa, job.columns));
      tn_multiplication_run(isa, threads, &job, take_spoiled(SCRATCH, size));
      check_multiplication(&job);
    }
  }
}

static float *rectified(pool to, const float *from, int64_t count) {
  float *copy = take(to, count);
  for (int64_t i = 0; i < count; i++) copy[i] = fmaxf(from[i], 0);
  return copy;
}

static void check_sparse(tn_isa isa, int threads, tn_multiplication job, tn_sparsity sparsity) {
  const bool is_a = sparsity == TN_A_IS_SPARSE;
  tn_factor *sparse = is_a ? &job.a : &job.b;
  float *other = (float *)(is_a ? job.b.data : job.a.data);
  sparse->data = rectified(PACKED, sparse->data, job.depth * (is_a ? job.rows : job.columns));
  job.output = take_spoiled(OUTPUT, job.rows * job.columns);
  job.epilogue.residual = NULL;
  if (!is_a) job.epilogue = (tn_epilogue){0};
  float *scratch = take_spoiled(SCRATCH, threads * tn_sparse_scratch_size());
  assert_true(tn_multiply_sparse(isa, threads, &job, sparsity, scratch));
  check_multiplication(&job);

  float *last = other + job.depth * (is_a ? job.columns : job.rows) - 1;
  const float kept = *last;
  *last = INFINITY;
  assert_false(tn_multiply_sparse(isa, threads, &job, sparsity, scratch));
  *last = kept;
}

static void passes_over_zeros(void **state) {
  (void)state;
  static const int sizes[][3] = {{1, 1, 1}, {17, 64, 128}, {140, 70, 41}, {7, 203, 530}};
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int choice = 0; choice < 8 * TN_COUNT(sizes); choice++) {
      const tn_multiplication job = make_multiplication(choice, sizes[choice / 8]);
      check_sparse(isa, 1 + choice % 3, job, TN_A_IS_SPARSE);
      check_sparse(isa, 1 + choice % 3, job, TN_B_IS_SPARSE);
    }
  }
}

static void finds_the_operand_that_a_relu_made(void **state) {
  (void)state;
  const tn_isa isa = tn_cpu_isa();
  tn_multiplication job = make_multiplication(10, (const int[]){256, 256, 256});
  assert_int_equal(tn_find_sparsity(isa, &job, 1), TN_NEITHER_IS_SPARSE);
  job.b.data = rectified(PACKED, job.b.data, 256L * 256);
  assert_int_equal(tn_find_sparsity(isa, &job, 1), TN_B_IS_SPARSE);
  job.epilogue.bias = job.a.data;
  assert_int_equal(tn_find_sparsity(isa, &job, 1), TN_NEITHER_IS_SPARSE);
  job.a = job.b;
  assert_int_equal(tn_find_sparsity(isa, &job, 1), TN_A_IS_SPARSE);
  assert_int_equal(tn_find_sparsity(isa, &job, 0.5), TN_NEITHER_IS_SPARSE);
}

/* A copy in which most columns are gaps, among them long runs, and some others have one entry. */
static float *with_gaps(pool to, tn_factor factor, int64_t count) {
  float *copy = take(to, count);
  for (int64_t i = 0; i < count; i++) {
    const int64_t column = i % factor.stride;
    const bool is_last_row = i >= count - factor.stride;
    const bool is_kept = column % 7 == 2 || (column % 7 == 3 && is_last_row);
    copy[i] = is_kept && column / 256 != 1 ? factor.data[i] : factor.data[i] * 0;
  }
  return copy;
}

static void run_multiplication(tn_isa isa, int threads, const tn_multiplication *job) {
  const int64_t size = threads * tn_multiplication_scratch_size(isa, job);
  tn_multiplication_run(isa, threads, job, take_spoiled(SCRATCH, size));
}

static void check_gaps(tn_isa isa, int threads, tn_multiplication job) {
  const int64_t count = job.rows * job.columns;
  const float *want = job.output = take_spoiled(OUTPUT, 2 * count);
  run_multiplication(isa, 1, &job);

  uint64_t words[64];
  assert_in_range(tn_gap_words(&job), 0, TN_COUNT(words));
  tn_find_gaps(isa, &job, words);
  const bool adds = job.epilogue.residual;
  assert_int_equal(job.a.filled != NULL, !(job.a.is_transposed && adds));
  assert_int_equal(job.b.filled != NULL, !(job.b.is_transposed || adds || job.epilogue.bias));
  job.output += count;
  run_multiplication(isa, threads, &job);
  for (int64_t i = 0; i < count; i++) {
    assert_true(isnan(want[i]) ? isnan(job.output[i]) : job.output[i] == want[i]);
  }
}

static void gaps_do_not_change_a_product(void **state) {
  (void)state;
  static const int sizes[][3] = {{131, 129, 125}, {67, 530, 64}, {523, 67, 64}, {50, 41, 1033}};
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int choice = 0; choice < 16 * TN_COUNT(sizes); choice++) {
      tn_multiplication job = make_multiplication(choice, sizes[choice / 16]);
      float *a = with_gaps(PACKED, job.a, job.rows * job.depth);
      float *b = with_gaps(TRANSFORMED, job.b, job.depth * job.columns);
      job.a.data = a;
      job.b.data = b;
      if (choice / 8 % 2) a[2] = b[job.b.stride + 2] = INFINITY;
      check_gaps(isa, 1 + choice % 3, job);
    }
  }
}

/* Adding shows a result that comes twice. */
static void add_results(const void *sums, const float *results, int64_t first, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((float *)sums)[first + i] += results[i];
}

static void check_sink(tn_isa isa, int threads, tn_multiplication job) {
  const int64_t count = job.rows * job.columns;
  const float *want = job.output = take_spoiled(OUTPUT, 2 * count);
  run_multiplication(isa, 1, &job);

  float *sums = memset(job.output + count, 0, (size_t)count * sizeof *sums);
  uint64_t words[64];
  tn_find_gaps(isa, &job, words);
  job.output = NULL;
  job.sink = &(tn_sink){add_results, sums, {sums}, 1};
  run_multiplication(isa, threads, &job);
  for (int64_t i = 0; i < count; i++) assert_true(sums[i] == want[i]);
}

static void a_sink_takes_each_result_once(void **state) {
  (void)state;
  static const int sizes[][3] = {{1, 1, 1}, {300, 33, 250}, {67, 256, 130}, {61, 41, 1033}};
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int choice = 0; choice < 8 * TN_COUNT(sizes); choice++) {
      tn_multiplication job = make_multiplication(choice, sizes[choice / 8]);
      job.epilogue = (tn_epilogue){0};
      check_sink(isa, 1 + choice % 3, job);
      job.a.data = with_gaps(PACKED, job.a, job.rows * job.depth);
      job.b.data = with_gaps(TRANSFORMED, job.b, job.depth * job.columns);
      check_sink(isa, 1 + choice % 3, job);
    }
  }
}

static void finds_no_gaps_in_full_operands(void **state) {
  (void)state;
  uint64_t words[8];
  tn_multiplication job = make_multiplication(2, (const int[]){256, 256, 256});
  assert_true(tn_find_gaps(tn_cpu_isa(), &job, words) == 1);
  assert_true(!job.a.filled && !job.b.filled);
}

static double exact_convolution(const tn_winograd *job, const float *filter, int64_t index) {
  const int64_t inputs = job->filter.inputs;
  const int64_t outputs = job->filter.outputs;
  const int64_t pixel = index / outputs;
  const int64_t image = pixel / job->columns.output / job->rows.output;
  double sum = 0;
  for (int tap = 0; tap < 9; tap++) {
    const int64_t y = pixel / job->columns.output % job->rows.output + tap / 3 - job->rows.before;
    const int64_t x = pixel % job->columns.output + tap % 3 - job->columns.before;
    if (y < 0 || y >= job->rows.input || x < 0 || x >= job->columns.input) continue;
    const float *from =
        job->input + ((image * job->rows.input + y) * job->columns.input + x) * inputs;
    for (int64_t k = 0; k < inputs; k++) {
      sum += (double)from[k] * filter[(tap * inputs + k) * outputs + index % outputs];
    }
  }
  return sum;
}

/* The ways are side 2, side 4, and side 4 with the filter kept transformed. */
enum { WINOGRAD_WAYS = 3 };

static tn_winograd make_winograd(tn_isa isa, int way, tn_winograd_filter filter, int64_t height,
                                 int64_t width, int64_t padding) {
  const int64_t depth = 9 * filter.inputs;
  filter.packed = pack(isa, take(WEIGHTS, depth * filter.outputs), depth, filter.outputs);
  if (way == 2) {
    float *transformed = take_spoiled(TRANSFORMED, tn_winograd_transformed_size(isa, filter));
    tn_winograd_transform(isa, filter, transformed);
    filter.transformed = transformed;
  }
  tn_winograd job = {
      .input = take(INPUT, 2 * height * width * filter.inputs),
      .batch = 2,
      .rows = {height, height + 2 * padding - 2, 3, 1, 1, padding},
      .columns = {width, width + 2 * padding - 2, 3, 1, 1, padding},
      .filter = filter,
      .side = way == 0 ? 2 : 4,
  };
  job.output = take_spoiled(OUTPUT, 2 * job.rows.output * job.columns.output * filter.outputs);
  return job;
}

static bool run_winograd(tn_isa isa, int threads, const tn_winograd *job) {
  float *scratch = take_spoiled(SCRATCH, tn_winograd_scratch_size(isa, threads, job));
  return tn_winograd_run(isa, threads, job, scratch);
}

static void winograd_convolves(void **state) {
  (void)state;
  static const int sizes[][5] = {/* Inputs, outputs, height, width, padding. */
                                 {16, 16, 1, 1, 1}, {17, 35, 3, 9, 0},  {33, 17, 7, 6, 1},
                                 {64, 70, 5, 4, 2}, {270, 20, 7, 7, 1}, {16, 24, 31, 34, 1}};
  int choice = 0;
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int turn = 0; turn < WINOGRAD_WAYS * TN_COUNT(sizes); turn++, choice += 1 + turn % 2) {
      const int *size = sizes[turn / WINOGRAD_WAYS];
      const tn_winograd_filter filter = {.inputs = size[0], .outputs = size[1]};
      tn_winograd job = make_winograd(isa, turn % WINOGRAD_WAYS, filter, size[2], size[3], size[4]);
      const int64_t pixels = job.batch * job.rows.output * job.columns.output;
      job.epilogue = epilogue_for(choice, pixels, filter.outputs);
      assert_true(run_winograd(isa, 1 + choice % 4, &job));
      const float *weights = take(WEIGHTS, 9 * filter.inputs * filter.outputs);
      for (int64_t i = 0; i < pixels * filter.outputs; i++) {
        const double sum = exact_convolution(&job, weights, i);
        check_close(job.output[i], finished(sum, job.epilogue, i, filter.outputs),
                    9 * filter.inputs);
      }
    }
  }
}

static void winograd_notices_an_infinity_anywhere(void **state) {
  (void)state;
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int way = 0; way < WINOGRAD_WAYS; way++) {
      const tn_winograd_filter filter = {.inputs = 16, .outputs = 17};
      const tn_winograd job = make_winograd(isa, way, filter, 6, 6, 0);
      for (int64_t pixel = 0; pixel < 36; pixel++) {
        float *element = (float *)job.input + pixel * 16 + pixel % 16;
        const float kept = *element;
        *element = -INFINITY;
        assert_false(run_winograd(isa, 1, &job));
        *element = kept;
      }
    }
  }
}

static double exact_filter_gradient(const tn_winograd_gradient *job, int64_t index) {
  const int64_t tap = index / job->outputs / job->inputs;
  double sum = 0;
  for (int64_t line = 0; line < job->batch * job->rows.output; line++) {
    const int64_t y = line % job->rows.output + tap / 3 - job->rows.before;
    const int64_t first = (line / job->rows.output * job->rows.input + y) * job->columns.input;
    for (int64_t i = 0; y >= 0 && y < job->rows.input && i < job->columns.output; i++) {
      const int64_t x = i + tap % 3 - job->columns.before;
      if (x < 0 || x >= job->columns.input) continue;
      sum += (double)job->input[(first + x) * job->inputs + index / job->outputs % job->inputs] *
             job->gradient[(line * job->columns.output + i) * job->outputs + index % job->outputs];
    }
  }
  return sum;
}

static bool run_gradient(tn_isa isa, int threads, const tn_winograd_gradient *job) {
  const int64_t size = tn_winograd_gradient_scratch_size(isa, threads, job);
  return tn_winograd_gradient_run(isa, threads, job, take_spoiled(SCRATCH, size));
}

static void winograd_finds_the_filters_gradient(void **state) {
  (void)state;
  static const int sizes[][5] = {/* Inputs, outputs, height, width, padding. */
                                 {16, 16, 1, 1, 1},  {17, 35, 3, 9, 0},  {33, 17, 7, 6, 3},
                                 {131, 20, 5, 4, 1}, {20, 150, 4, 5, 2}, {16, 17, 61, 66, 1}};
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int i = 0; i < TN_COUNT(sizes); i++) {
      const int64_t size[] = {sizes[i][0], sizes[i][1], sizes[i][2], sizes[i][3], sizes[i][4]};
      tn_winograd_gradient job = {
          .input = take(INPUT, 2 * size[2] * size[3] * size[0]),
          .filter = take_spoiled(OUTPUT, 9 * size[0] * size[1]),
          .batch = 2,
          .rows = {size[2], size[2] + 2 * size[4] - 2, 3, 1, 1, size[4]},
          .columns = {size[3], size[3] + 2 * size[4] - 2, 3, 1, 1, size[4]},
          .inputs = size[0],
          .outputs = size[1],
      };
      const int64_t pixels = job.batch * job.rows.output * job.columns.output;
      job.gradient = take(WEIGHTS, pixels * job.outputs);
      assert_true(run_gradient(isa, 1 + i % 3, &job));
      for (int64_t k = 0; k < 9 * job.inputs * job.outputs; k++) {
        check_close(job.filter[k], exact_filter_gradient(&job, k), pixels);
      }
      const float kept = *job.gradient;
      *(float *)job.gradient = INFINITY;
      assert_false(run_gradient(isa, 1, &job));
      *(float *)job.gradient = kept;
    }
  }
}

/* `size` is the inputs, the channels, the height, the width, and the padding before and after. */
static tn_expansion make_expansion(tn_isa isa, int choice, const int *size, int taps, int stride) {
  const int64_t depth = size[0];
  const int64_t channels = size[1];
  const int64_t height = size[2];
  const int64_t width = size[3];
  const int padding = size[4] + size[5];
  tn_expansion job = {
      .product = {.input = take(INPUT, 2 * height * width * depth),
                  .rank = 3,
                  .axes = {{2, height * width * depth, height * width * channels},
                           {height, width * depth, width * channels},
                           {width, depth, channels}},
                  .segments = &tn_whole_row,
                  .segment_count = 1,
                  .segment_length = depth,
                  .columns = channels,
                  .epilogue = {take(BIAS, channels), NULL, epilogue_for(choice, 1, 1).activation}},
      .stencil = {.rows = {height, (height + padding - taps) / stride + 1, taps, stride, 1,
                           size[4]},
                  .columns = {width, (width + padding - taps) / stride + 1, taps, stride, 1,
                              size[4]},
                  .channels = channels,
                  .filter = take(RESIDUAL, channels * taps * taps),
                  .bias = take(WEIGHTS, channels),
                  .activation = epilogue_for(choice / 2, 1, 1).activation},
  };
  const float *packed = pack(isa, take(WEIGHTS, depth * channels), depth, channels);
  job.product.weights = tn_panels_packed(isa, packed, depth);
  return job;
}

static void check_expansion(tn_isa isa, int threads, tn_expansion job) {
  tn_stencil *stencil = &job.stencil;
  const int64_t count = 2 * stencil->rows.output * stencil->columns.output * stencil->channels;
  const int64_t middle = tn_gemm_rows(&job.product) * stencil->channels;
  float *got = stencil->output = take_spoiled(OUTPUT, count);
  const int64_t width = stencil->columns.output;
  if (threads == 2) job.row_means = take_spoiled(OUTPUT, count + count / width);
  assert_true(tn_expansion_serves(stencil));
  tn_expansion_run(isa, threads, &job,
                   take_spoiled(SCRATCH, tn_expansion_scratch_size(isa, threads, &job)));
  stencil->input = job.product.output = take(TRANSFORMED, middle);
  stencil->output = take(SCRATCH, count);
  tn_gemm_run(isa, 1, &job.product);
  TN_FOR_ISA(tn_stencils, isa)->depthwise(stencil, 0, 2 * stencil->rows.output);
  for (int64_t i = 0; i < count; i++) check_close(got[i], stencil->output[i], 25);
  for (int64_t i = 0; job.row_means && i < count / width; i++) {
    const int64_t channels = stencil->channels;
    double sum = 0;
    for (int64_t x = 0; x < width; x++)
      sum += got[(i / channels * width + x) * channels + i % channels];
    check_close(job.row_means[i], sum / (double)width, 25);
  }
}

static void an_expansion_equals_its_two_parts(void **state) {
  (void)state;
  static const int sizes[][6] = {{3, 5, 1, 7, 2, 2},    {8, 32, 7, 11, 0, 0},
                                 {5, 41, 33, 30, 1, 2}, {4, 72, 120, 9, 2, 2},
                                 {2, 16, 6, 300, 0, 1}, {6, 20, 3, 4, 7, 6}};
  int choice = 0;
  for (tn_isa isa = TN_ISA_PORTABLE; isa <= tn_cpu_isa(); isa++) {
    for (int turn = 0; turn < 4 * TN_COUNT(sizes); turn++, choice++) {
      const int taps = turn % 2 ? 5 : 3;
      const int stride = 1 + turn / 2 % 2;
      check_expansion(isa, 1 + turn % 3,
                      make_expansion(isa, choice, sizes[turn / 4], taps, stride));
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(multiplies_tiles_of_every_size),
      cmocka_unit_test(multiplies_in_blocks),
      cmocka_unit_test(multiplies_doubles),
      cmocka_unit_test(clamps_pass_nan_on),
      cmocka_unit_test(packing_scales_the_columns),
      cmocka_unit_test(packing_may_transpose),
      cmocka_unit_test(takes_dot_products),
      cmocka_unit_test(an_expansion_equals_its_two_parts),
      cmocka_unit_test(multiplies_new_operands_in_pieces),
      cmocka_unit_test(passes_over_zeros),
      cmocka_unit_test(finds_the_operand_that_a_relu_made),
      cmocka_unit_test(gaps_do_not_change_a_product),
      cmocka_unit_test(a_sink_takes_each_result_once),
      cmocka_unit_test(finds_no_gaps_in_full_operands),
      cmocka_unit_test(winograd_convolves),
      cmocka_unit_test(winograd_finds_the_filters_gradient),
      cmocka_unit_test(winograd_notices_an_infinity_anywhere),
  };
  return cmocka_run_group_tests(tests, map_pools, NULL);
}
