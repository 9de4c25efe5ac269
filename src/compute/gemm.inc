/* The micro-kernels of matrix products. A tile of the output stays in registers while a few input
 * rows are multiplied by a panel of the weights. */
#include <stddef.h>

#include "base/integer.h"
#include "compute/gemm_block.h"
#include "compute/vec_loops.h"

enum {
  /* With 16 registers: 12 sums, 2 weights and an input. With 32, the general registers that point
   * to the rows are the limit. */
  TILE_ROWS = VEC_REGISTERS == 16 ? 6 : 7,
  PANEL_VECTORS = 2,
  PANEL_WIDTH = PANEL_VECTORS * VEC_LANES,
  /* A tile of few rows spans several panels, so that 8 or more sums hide the latency of an FMA. */
  WIDEST_TILE = 8,
};

/* The rows of a tile, and the columns that it is to sweep. */
typedef struct tile {
  const tn_gemm_block *block;
  int first_row;
  int64_t first_column;
  int64_t end_column;
  uintptr_t prefetch; /* Not a pointer, since it may run past the weights. */
  uintptr_t prefetch_step;
  float ceiling; /* ReLU6's. As a constant, it would be kept in a register that the sums need. */
} tile;

/* A tile's size. The rows and vectors are constants wherever this is used, as are the lanes unless
 * the tile is at the right edge. */
typedef struct extent {
  int rows;
  int vectors;
  bool is_edge;
  int64_t last_lanes;
} extent;

typedef vec tile_sums[TILE_ROWS][WIDEST_TILE];

TN_INLINE vec load_part(extent size, int vector, const float *from) {
  bool is_partial = size.is_edge && vector == size.vectors - 1;
  return is_partial ? vec_load_first(from, size.last_lanes) : vec_load(from);
}

TN_INLINE void store_part(extent size, int vector, float *to, vec v) {
  if (size.is_edge && vector == size.vectors - 1) {
    vec_store_first(to, v, size.last_lanes);
  } else {
    vec_store(to, v);
  }
}

TN_INLINE void start_sums(extent size, const float *bias, int64_t column, tile_sums sums) {
  TN_UNROLL
  for (int v = 0; v < size.vectors; v++) {
    vec start = bias ? load_part(size, v, bias + column + (int64_t)v * VEC_LANES) : vec_zero();
    TN_UNROLL
    for (int row = 0; row < size.rows; row++) sums[row][v] = start;
  }
}

/* Adds the outer product of element `k` of each input row and one row of the weights. */
TN_INLINE void add_products(extent size, const float *const *inputs, int64_t k,
                            const float *weights, int64_t panel_stride, tile_sums sums) {
  vec factors[WIDEST_TILE];
  TN_UNROLL
  for (int v = 0; v < size.vectors; v++) {
    const float *panel = weights + v / PANEL_VECTORS * panel_stride;
    factors[v] = load_part(size, v, panel + (int64_t)(v % PANEL_VECTORS) * VEC_LANES);
  }
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    vec x = vec_splat(inputs[row][k]);
    TN_UNROLL
    for (int v = 0; v < size.vectors; v++) {
      sums[row][v] = vec_fma(x, factors[v], sums[row][v]);
    }
  }
}

TN_INLINE void accumulate(extent size, const tile *t, const float *panel, tile_sums sums) {
  const tn_gemm_block *block = t->block;
  const int64_t depth_stride = block->weights.depth_stride;
  const int64_t panel_stride = block->weights.panel_stride;
  const float *inputs[TILE_ROWS];
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    inputs[row] = block->input + block->input_offsets[t->first_row + row];
  }
  uintptr_t prefetch = t->prefetch;
  for (int64_t s = 0; s < block->segment_count; s++) {
    const float *weights = panel + block->segments[s].depth * depth_stride;
    const int64_t first = block->segments[s].input;
    const int64_t end = first + block->segment_length;
    /* Unrolled, this gains little, and GCC 12 spills sums, which halves the speed. */
    for (int64_t k = first; k < end; k++, weights += depth_stride) {
      __builtin_prefetch((const void *)prefetch, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
      prefetch += t->prefetch_step;
      add_products(size, inputs, k, weights, panel_stride, sums);
    }
  }
}

TN_INLINE void bound_sums(extent size, vec (*bound)(vec, vec), float limit, tile_sums sums) {
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    TN_UNROLL
    for (int v = 0; v < size.vectors; v++) sums[row][v] = bound(vec_splat(limit), sums[row][v]);
  }
}

TN_INLINE void finish_sums(extent size, const tile *t, int64_t column, tile_sums sums) {
  const tn_gemm_block *block = t->block;
  const int64_t *offsets = block->output_offsets + t->first_row;
  if (block->addend) {
    TN_UNROLL
    for (int row = 0; row < size.rows; row++) {
      const float *addend = block->addend + column + offsets[row];
      TN_UNROLL
      for (int v = 0; v < size.vectors; v++) {
        sums[row][v] += load_part(size, v, addend + (int64_t)v * VEC_LANES);
      }
    }
  }
  if (block->clamp != TN_ACTIVATION_NONE) bound_sums(size, vec_max, 0, sums);
  if (block->clamp == TN_ACTIVATION_RELU6) bound_sums(size, vec_min, t->ceiling, sums);
  float *output = block->output + column;
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    float *to = output + offsets[row];
    TN_UNROLL
    for (int v = 0; v < size.vectors; v++) {
      store_part(size, v, to + (int64_t)v * VEC_LANES, sums[row][v]);
    }
  }
}

/* Asks for the memory that finish_sums will touch, a whole accumulation ahead. */
TN_INLINE void prefetch_outputs(extent size, const tile *t, int64_t column) {
  const tn_gemm_block *block = t->block;
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    int64_t offset = block->output_offsets[t->first_row + row] + column;
    __builtin_prefetch(block->output + offset, 1);
    if (block->addend) __builtin_prefetch(block->addend + offset);
  }
}

TN_INLINE void multiply_tile(extent size, const tile *t, int64_t column) {
  const tn_panels *weights = &t->block->weights;
  const float *panel = (const float *)weights->data + column / PANEL_WIDTH * weights->panel_stride;
  tile_sums sums;
  if (t->block->streams_weights) prefetch_outputs(size, t, column);
  start_sums(size, t->block->bias, column, sums);
  accumulate(size, t, panel, sums);
  finish_sums(size, t, column, sums);
}

TN_INLINE void sweep_columns(int rows, const tile *t) {
  int64_t column = t->first_column;
  if (rows < 4) {
    const int vectors = rows == 1 ? WIDEST_TILE : WIDEST_TILE / 2;
    const int64_t width = (int64_t)vectors * VEC_LANES;
    for (; column + width <= t->end_column; column += width) {
      multiply_tile((extent){rows, vectors, false, VEC_LANES}, t, column);
    }
  }
  for (; column + PANEL_WIDTH <= t->end_column; column += PANEL_WIDTH) {
    multiply_tile((extent){rows, PANEL_VECTORS, false, VEC_LANES}, t, column);
  }
}

TN_INLINE void multiply_edge(int rows, const tile *t) {
  const int64_t rest = t->end_column % PANEL_WIDTH;
  if (rest > VEC_LANES) {
    multiply_tile((extent){rows, 2, true, rest - VEC_LANES}, t, t->end_column - rest);
  } else {
    multiply_tile((extent){rows, 1, true, rest}, t, t->end_column - rest);
  }
}

/* Each height has functions of its own, so that each inner loop has the registers to itself. */
#define DEFINE_HEIGHT(rows)                         \
  static void sweep_columns_##rows(const tile *t) { \
    sweep_columns(rows, t);                         \
  }                                                 \
  static void multiply_edge_##rows(const tile *t) { \
    multiply_edge(rows, t);                         \
  }

DEFINE_HEIGHT(1)
DEFINE_HEIGHT(2)
DEFINE_HEIGHT(3)
DEFINE_HEIGHT(4)
DEFINE_HEIGHT(5)
DEFINE_HEIGHT(6)
#if VEC_REGISTERS > 16
DEFINE_HEIGHT(7)
#endif

static const struct {
  void (*sweep_columns)(const tile *t);
  void (*multiply_edge)(const tile *t);
} heights[TILE_ROWS] = {
    {sweep_columns_1, multiply_edge_1}, {sweep_columns_2, multiply_edge_2},
    {sweep_columns_3, multiply_edge_3}, {sweep_columns_4, multiply_edge_4},
    {sweep_columns_5, multiply_edge_5}, {sweep_columns_6, multiply_edge_6},
#if VEC_REGISTERS > 16
    {sweep_columns_7, multiply_edge_7},
#endif
};

/* Takes the block's rows in tiles of full height, but shares out the last few evenly: a low tile
 * has too few sums to keep the FMA units busy. Each tile prefetches the next `share` bytes. */
static void sweep_rows(tile *t, uintptr_t share) {
  const int rows = t->block->rows;
  for (t->first_row = 0; t->first_row < rows; t->prefetch += share) {
    int rest = rows - t->first_row;
    int height = rest <= TILE_ROWS ? rest : TILE_ROWS;
    if (rest > TILE_ROWS && rest < 2 * TILE_ROWS) height = (rest + 1) / 2;
    if (rest > 2 * TILE_ROWS && rest < 3 * TILE_ROWS) height = (rest + 2) / 3;
    heights[height - 1].sweep_columns(t);
    if (t->end_column % PANEL_WIDTH != 0) heights[height - 1].multiply_edge(t);
    t->first_row += height;
  }
}

static void multiply(const tn_gemm_block *block) {
  tile t = {
      .block = block, .end_column = block->columns, .prefetch = (uintptr_t)block, .ceiling = 6};
  if (!block->streams_weights || block->rows <= TILE_ROWS) {
    sweep_rows(&t, 0);
    return;
  }
  const tn_panels *weights = &block->weights;
  const unsigned tiles = (unsigned)tn_divide_up(block->rows, TILE_ROWS);
  const unsigned row_bytes = sizeof(float[PANEL_WIDTH]);
  const int64_t turns = block->segment_count * block->segment_length;
  t.prefetch_step = (row_bytes + tiles - 1) / tiles;
  const float *panel = weights->data;
  for (; t.first_column < block->columns; t.first_column = t.end_column) {
    t.end_column = tn_min(t.first_column + PANEL_WIDTH, block->columns);
    t.prefetch = (uintptr_t)block->upcoming;
    if (t.end_column < block->columns) {
      panel += weights->panel_stride;
      t.prefetch = (uintptr_t)(panel + block->segments[0].depth * weights->depth_stride);
    }
    sweep_rows(&t, (uintptr_t)turns * t.prefetch_step);
  }
}

/* Packing. */

static void pack(const tn_packing *packing, int64_t first_row, int64_t end_row) {
  const int64_t padded_columns = tn_round_up(packing->columns, PANEL_WIDTH);
  for (int64_t column = 0; column < padded_columns; column += VEC_LANES) {
    int64_t lanes = tn_min(tn_max(packing->columns - column, 0), VEC_LANES);
    int64_t source = lanes > 0 ? column : 0;
    vec scale = packing->scale ? vec_load_some(packing->scale + source, lanes) : vec_splat(1);
    int64_t within = column % PANEL_WIDTH;
    float *to = packing->packed + (column - within) * packing->depth + within;
    const float *from = packing->matrix + source;
    for (int64_t row = first_row; row < end_row; row++) {
      vec weights = vec_load_some(from + row * packing->row_stride, lanes);
      vec_store(to + row * PANEL_WIDTH, weights * scale);
    }
  }
}

/* Dot products. */

enum { DOT_ROWS = 8 };

TN_INLINE void dot_rows(int rows, const tn_dots *job, int64_t few_row, int64_t many_row) {
  const float *a = job->few.data + few_row * job->few.stride;
  const float *b = job->many.data + many_row * job->many.stride;
  vec sums[DOT_ROWS];
  TN_UNROLL
  for (int row = 0; row < rows; row++) sums[row] = vec_zero();
  int64_t k = 0;
  for (; k + VEC_LANES <= job->depth; k += VEC_LANES) {
    TN_UNROLL
    for (int row = 0; row < rows; row++) {
      sums[row] = vec_fma(vec_load(a + k), vec_load(b + row * job->many.stride + k), sums[row]);
    }
  }
  const int64_t rest = job->depth - k;
  float *output =
      job->output + few_row * job->few.output_stride + many_row * job->many.output_stride;
  TN_UNROLL
  for (int row = 0; row < rows; row++) {
    if (rest > 0) {
      vec tail = vec_load_first(b + row * job->many.stride + k, rest);
      sums[row] = vec_fma(vec_load_first(a + k, rest), tail, sums[row]);
    }
    output[row * job->many.output_stride] = vec_sum(sums[row]);
  }
}

static void dots(const tn_dots *job, int64_t begin, int64_t end) {
  int64_t many_row = begin;
  for (; many_row + DOT_ROWS <= end; many_row += DOT_ROWS) {
    for (int64_t few_row = 0; few_row < job->few.rows; few_row++)
      dot_rows(DOT_ROWS, job, few_row, many_row);
  }
  for (; many_row < end; many_row++) {
    for (int64_t few_row = 0; few_row < job->few.rows; few_row++)
      dot_rows(1, job, few_row, many_row);
  }
}

const tn_gemm_routines TN_FOR_THIS_ISA(tn_gemm) = {TILE_ROWS, PANEL_WIDTH, multiply, pack, dots};
