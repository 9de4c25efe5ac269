/* The micro-kernels of matrix products. A tile of the output stays in registers while a few input
 * rows are multiplied by a panel of the weights. */
#include <stddef.h>

#include "base/integer.h"
#include "base/status.h"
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
  UNROLLED_DEPTH = 4,
};

typedef struct tile {
  const tn_gemm_block *block;
  int64_t first_row;
  int64_t column;
  const float *panel;
  uintptr_t prefetch;      /* Not a pointer, since it may run past the weights. */
  uintptr_t prefetch_step; /* Bytes, for each half of the unrolled depth. */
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
      sums[row][v] = vec_accumulate(sums[row][v], x, factors[v]);
    }
  }
}

TN_INLINE void accumulate(extent size, const tile *t, tile_sums sums) {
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
    const float *weights = t->panel + block->segments[s].depth * depth_stride;
    int64_t k = block->segments[s].input;
    for (int64_t turns = block->segment_length / UNROLLED_DEPTH; turns > 0; turns--) {
      TN_UNROLL
      for (int i = 0; i < UNROLLED_DEPTH; i++, k++, weights += depth_stride) {
        if (i % 2 == 0 && size.rows > 3) {
          __builtin_prefetch((const void *)prefetch, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
          prefetch += t->prefetch_step;
        }
        add_products(size, inputs, k, weights, panel_stride, sums);
      }
    }
    const int64_t end = block->segments[s].input + block->segment_length;
    for (; k < end; k++, weights += depth_stride) {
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

TN_INLINE void finish_sums(extent size, const tile *t, tile_sums sums) {
  const int64_t column = t->column;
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
  if (block->clamp == TN_ACTIVATION_RELU6) bound_sums(size, vec_min, 6, sums);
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
TN_INLINE void prefetch_outputs(extent size, const tile *t) {
  const tn_gemm_block *block = t->block;
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    int64_t offset = block->output_offsets[t->first_row + row] + t->column;
    __builtin_prefetch(block->output + offset, 1);
    if (block->addend) __builtin_prefetch(block->addend + offset);
  }
}

TN_INLINE void multiply_tile(extent size, const tile *t) {
  tile_sums sums;
  if (t->block->prefetches_output) prefetch_outputs(size, t);
  start_sums(size, t->block->bias, t->column, sums);
  accumulate(size, t, sums);
  finish_sums(size, t, sums);
}

/* Of a tile that has so few rows that it spans several panels. */
TN_INLINE int wide_vectors(int rows) {
  return rows == 1 ? WIDEST_TILE : WIDEST_TILE / 2;
}

/* Each size has a function of its own, so that each inner loop has the registers to itself. */

#define DEFINE_TILES(rows)                                                                \
  static void multiply_whole_##rows(const tile *t) {                                      \
    multiply_tile((extent){rows, PANEL_VECTORS, false, VEC_LANES}, t);                    \
  }                                                                                       \
  static void multiply_edge_##rows(const tile *t) {                                       \
    multiply_tile((extent){rows, 2, true, t->block->columns - t->column - VEC_LANES}, t); \
  }                                                                                       \
  static void multiply_narrow_edge_##rows(const tile *t) {                                \
    multiply_tile((extent){rows, 1, true, t->block->columns - t->column}, t);             \
  }

#define TILES(rows) \
  { multiply_whole_##rows, multiply_edge_##rows, multiply_narrow_edge_##rows }

DEFINE_TILES(1)
DEFINE_TILES(2)
DEFINE_TILES(3)
DEFINE_TILES(4)
DEFINE_TILES(5)
DEFINE_TILES(6)
#if VEC_REGISTERS > 16
DEFINE_TILES(7)
#endif

static void multiply_wide_1(const tile *t) {
  multiply_tile((extent){1, wide_vectors(1), false, VEC_LANES}, t);
}

static void multiply_wide_2(const tile *t) {
  multiply_tile((extent){2, wide_vectors(2), false, VEC_LANES}, t);
}

static void multiply_wide_3(const tile *t) {
  multiply_tile((extent){3, wide_vectors(3), false, VEC_LANES}, t);
}

typedef void tile_routine(const tile *t);
enum { WHOLE, EDGE, NARROW_EDGE, WIDTHS };

static tile_routine *const panel_routines[TILE_ROWS][WIDTHS] = {
    TILES(1), TILES(2), TILES(3), TILES(4), TILES(5), TILES(6),
#if VEC_REGISTERS > 16
    TILES(7),
#endif
};

static tile_routine *const wide_routines[] = {multiply_wide_1, multiply_wide_2, multiply_wide_3};

/* Blocks. */

TN_INLINE int width_of(int64_t columns_left) {
  if (columns_left >= PANEL_WIDTH) return WHOLE;
  return columns_left > VEC_LANES ? EDGE : NARROW_EDGE;
}

/* Tiles have the full height, but the last few share out their rows evenly: a low tile has too few
 * sums to keep the FMA units busy. */
TN_INLINE int height_of(int64_t rows_left) {
  if (rows_left >= 3 * TILE_ROWS) return TILE_ROWS;
  if (rows_left > 2 * TILE_ROWS) return (int)(rows_left + 2) / 3;
  return (int)(rows_left > TILE_ROWS ? (rows_left + 1) / 2 : rows_left);
}

/* Takes a few rows through all the panels. */
static void sweep_across(tile *t, int height) {
  const int64_t columns = t->block->columns;
  const int64_t panel_stride = t->block->weights.panel_stride;
  t->column = 0;
  t->panel = t->block->weights.data;
  if (height <= TN_COUNT(wide_routines)) {
    const int64_t panels = wide_vectors(height) / PANEL_VECTORS;
    for (; t->column + panels * PANEL_WIDTH <= columns; t->column += panels * PANEL_WIDTH) {
      wide_routines[height - 1](t);
      t->panel += panels * panel_stride;
    }
  }
  for (; t->column < columns; t->column += PANEL_WIDTH, t->panel += panel_stride) {
    panel_routines[height - 1][width_of(columns - t->column)](t);
  }
}

/* Takes each panel through all the rows, whose tiles share the fetching of the next one. */
static void stream_panels(const tn_gemm_block *block) {
  const tn_panels *weights = &block->weights;
  const unsigned tiles = (unsigned)(block->rows + TILE_ROWS - 1) / TILE_ROWS;
  const unsigned step =
      (unsigned)(sizeof(float[UNROLLED_DEPTH / 2][PANEL_WIDTH]) + tiles - 1) / tiles;
  const uintptr_t share = (uintptr_t)(block->segment_count * (block->segment_length / 2)) * step;
  tile t = {.block = block, .panel = weights->data, .prefetch_step = step};
  for (; t.column < block->columns; t.column += PANEL_WIDTH, t.panel += weights->panel_stride) {
    const int width = width_of(block->columns - t.column);
    t.prefetch = (uintptr_t)block->upcoming;
    if (t.column + PANEL_WIDTH < block->columns) {
      const int64_t next = weights->panel_stride + block->segments[0].depth * weights->depth_stride;
      t.prefetch = (uintptr_t)(t.panel + next);
    }
    for (t.first_row = 0; t.first_row < block->rows; t.prefetch += share) {
      const int height = height_of(block->rows - t.first_row);
      panel_routines[height - 1][width](&t);
      t.first_row += height;
    }
  }
}

static void multiply(const tn_gemm_block *block) {
  if (block->streams_weights && block->rows > TILE_ROWS) {
    stream_panels(block);
    return;
  }
  tile t = {.block = block, .prefetch = (uintptr_t)block};
  while (t.first_row < block->rows) {
    const int height = height_of(block->rows - t.first_row);
    sweep_across(&t, height);
    t.first_row += height;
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

#define NUMBER double
#define NAMED(name) name##_of_doubles
#define PLAIN_COLUMNS VEC_LANES
#include "compute/gemm_plain.inc"

const tn_gemm_routines TN_FOR_THIS_ISA(tn_gemm) = {
    TILE_ROWS, PANEL_WIDTH, multiply, pack, dots, multiply_rows_of_doubles};
