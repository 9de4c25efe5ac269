/* The micro-kernels of matrix products. A tile of the output stays in registers while a few input
 * rows are multiplied by a panel of the weights. */
#include <math.h>
#include <stddef.h>
#include <string.h>

#include "base/integer.h"
#include "base/status.h"
#include "compute/gemm_block.h"
#include "compute/rows.h"
#include "compute/vec_loops.h"

#if VEC_REGISTERS == 16
#define TILE_ROWS 6 /* 12 sums, 2 weights and an input. */
#elif defined(VEC_MULTIPLIES_BY_LANE)
#define TILE_ROWS 8 /* 16 sums, 2 weights, and a vector of inputs for each row. */
#else
#define TILE_ROWS 7 /* The general registers that point to the rows are the limit. */
#endif

enum {
  PANEL_VECTORS = 2,
  PANEL_WIDTH = PANEL_VECTORS * VEC_LANES,
  /* A tile of few rows spans several panels, so that 8 or more sums hide the latency of an FMA. */
  WIDEST_TILE = 8,
  UNROLLED_DEPTH = 4,
};

/* All that a tile needs is worked out for it: at a depth of 16, setting out costs a quarter as much
 * as multiplying. The pointers are to its first column, and the offsets are those of its rows. */
typedef struct tile {
  const tn_gemm_block *block;
  const float *input;
  const float *panel;
  float *output;
  const float *bias;
  const float *addend;
  const int64_t *input_offsets;
  const int64_t *output_offsets;
  int64_t last_lanes;      /* Of a tile at the right edge. */
  uintptr_t prefetch;      /* Not a pointer, since it may run past the weights. */
  uintptr_t prefetch_step; /* Bytes, for each half of the unrolled depth. */
} tile;

typedef enum tile_kind {
  /* The panels are packed and a row is one segment, which the tile's pointers have been moved to.
   */
  PLAIN,
  GENERAL,
  AT_EDGE,
} tile_kind;

/* A tile's size, which is a constant wherever this is used. */
typedef struct extent {
  int rows;
  int vectors;
  tile_kind kind;
} extent;

typedef vec tile_sums[TILE_ROWS][WIDEST_TILE];

TN_INLINE vec load_part(extent size, const tile *t, int vector, const float *from) {
  bool is_partial = size.kind == AT_EDGE && vector == size.vectors - 1;
  return is_partial ? vec_load_first(from, t->last_lanes) : vec_load(from);
}

TN_INLINE void store_part(extent size, const tile *t, int vector, float *to, vec v) {
  if (size.kind == AT_EDGE && vector == size.vectors - 1) {
    vec_store_first(to, v, t->last_lanes);
  } else {
    vec_store(to, v);
  }
}

TN_INLINE void start_sums(extent size, const tile *t, tile_sums sums) {
  TN_UNROLL
  for (int v = 0; v < size.vectors; v++) {
    vec start = t->bias ? load_part(size, t, v, t->bias + (int64_t)v * VEC_LANES) : vec_zero();
    TN_UNROLL
    for (int row = 0; row < size.rows; row++) sums[row][v] = start;
  }
}

TN_INLINE void load_factors(extent size, const tile *t, const float *weights, vec *factors) {
  TN_UNROLL
  for (int v = 0; v < size.vectors; v++) {
    const float *panel = weights + v / PANEL_VECTORS * t->block->weights.panel_stride;
    factors[v] = load_part(size, t, v, panel + (int64_t)(v % PANEL_VECTORS) * VEC_LANES);
  }
}

/* Adds the outer product of element `k` of each input row and one row of the weights. */
TN_INLINE void add_products(extent size, const tile *t, const float *const *inputs, int64_t k,
                            const float *weights, tile_sums sums) {
  vec factors[WIDEST_TILE];
  load_factors(size, t, weights, factors);
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    vec x = vec_splat(inputs[row][k]);
    TN_UNROLL
    for (int v = 0; v < size.vectors; v++) {
      sums[row][v] = vec_accumulate(sums[row][v], x, factors[v]);
    }
  }
}

/* The same for the step of an unrolled turn that has come to element `k`. */
#ifdef VEC_MULTIPLIES_BY_LANE
_Static_assert(UNROLLED_DEPTH == VEC_LANES, "one load gives a row's inputs for a whole turn");

TN_INLINE void add_step(extent size, const tile *t, const float *const *inputs, int64_t k, int step,
                        const float *weights, tile_sums sums) {
  vec factors[WIDEST_TILE];
  load_factors(size, t, weights, factors);
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    const vec x = vec_load(inputs[row] + (k - step)); /* The same in every step. */
    TN_UNROLL
    for (int v = 0; v < size.vectors; v++) {
      sums[row][v] = vec_accumulate_lane(sums[row][v], x, step, factors[v]);
    }
  }
}
#else
TN_INLINE void add_step(extent size, const tile *t, const float *const *inputs, int64_t k, int step,
                        const float *weights, tile_sums sums) {
  (void)step;
  add_products(size, t, inputs, k, weights, sums);
}
#endif

TN_INLINE void add_segment(extent size, const tile *t, const float *const *inputs,
                           tn_segment segment, uintptr_t *prefetch, tile_sums sums) {
  const int64_t depth_stride = size.kind == PLAIN ? PANEL_WIDTH : t->block->weights.depth_stride;
  const float *weights = t->panel + segment.depth * depth_stride;
  const int64_t length = t->block->segment_length;
  int64_t k = segment.input;
  for (const int64_t end = k + (length & -UNROLLED_DEPTH); k != end;) {
    TN_UNROLL
    for (int i = 0; i < UNROLLED_DEPTH; i++, k++, weights += depth_stride) {
      if (i % 2 == 0 && size.rows > 3) {
        __builtin_prefetch((const void *)*prefetch, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
        *prefetch += t->prefetch_step;
      }
      add_step(size, t, inputs, k, i, weights, sums);
    }
    TN_OPAQUE(k);
    TN_OPAQUE(weights);
  }
  for (; k != segment.input + length; k++, weights += depth_stride) {
    add_products(size, t, inputs, k, weights, sums);
  }
}

TN_INLINE void accumulate(extent size, const tile *t, tile_sums sums) {
  const float *inputs[TILE_ROWS];
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) inputs[row] = t->input + t->input_offsets[row];
  uintptr_t prefetch = t->prefetch;
  if (size.kind == PLAIN) {
    add_segment(size, t, inputs, (tn_segment){0, 0}, &prefetch, sums);
    return;
  }
  for (int64_t s = 0; s < t->block->segment_count; s++) {
    add_segment(size, t, inputs, t->block->segments[s], &prefetch, sums);
  }
}

TN_INLINE void bound_sums(extent size, vec (*bound)(vec, vec), float limit, tile_sums sums) {
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    TN_UNROLL
    for (int v = 0; v < size.vectors; v++) sums[row][v] = bound(vec_splat(limit), sums[row][v]);
  }
}

TN_INLINE void add_addend(extent size, const tile *t, tile_sums sums) {
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    const float *from = t->addend + t->output_offsets[row];
    TN_OPAQUE(from);
    TN_UNROLL
    for (int v = 0; v < size.vectors; v++) {
      sums[row][v] += load_part(size, t, v, from + (int64_t)v * VEC_LANES);
    }
  }
}

TN_INLINE void finish_sums(extent size, const tile *t, tile_sums sums) {
  if (t->addend) add_addend(size, t, sums);
  if (t->block->clamp != TN_ACTIVATION_NONE) bound_sums(size, vec_max, 0, sums);
  if (t->block->clamp == TN_ACTIVATION_RELU6) bound_sums(size, vec_min, 6, sums);
  float *output = t->output;
  const int64_t *offsets = t->output_offsets;
  TN_OPAQUE(offsets);
  TN_UNROLL
  for (int row = 0; row < size.rows; row++) {
    float *to = output + offsets[row];
    TN_OPAQUE(to);
    TN_UNROLL
    for (int v = 0; v < size.vectors; v++) {
      store_part(size, t, v, to + (int64_t)v * VEC_LANES, sums[row][v]);
    }
  }
}

TN_INLINE void multiply_tile(extent size, const tile *t) {
  tile_sums sums;
  start_sums(size, t, sums);
  accumulate(size, t, sums);
  finish_sums(size, t, sums);
}

/* Of a tile that has so few rows that it spans several panels. */
TN_INLINE int wide_vectors(int rows) {
  return rows == 1 ? WIDEST_TILE : WIDEST_TILE / 2;
}

/* Each size has a function of its own, so that each inner loop has the registers to itself. */

#define DEFINE_TILE(name, rows, vectors, kind)          \
  static void multiply_##name##_##rows(const tile *t) { \
    multiply_tile((extent){rows, vectors, kind}, t);    \
  }

#define DEFINE_TILES(rows)                         \
  DEFINE_TILE(plain, rows, PANEL_VECTORS, PLAIN)   \
  DEFINE_TILE(whole, rows, PANEL_VECTORS, GENERAL) \
  DEFINE_TILE(edge, rows, 2, AT_EDGE)              \
  DEFINE_TILE(narrow_edge, rows, 1, AT_EDGE)

#define TILES(rows)                                                     \
  {                                                                     \
    multiply_plain_##rows, multiply_whole_##rows, multiply_edge_##rows, \
        multiply_narrow_edge_##rows                                     \
  }

DEFINE_TILES(1)
DEFINE_TILES(2)
DEFINE_TILES(3)
DEFINE_TILES(4)
DEFINE_TILES(5)
DEFINE_TILES(6)
#if TILE_ROWS >= 7
DEFINE_TILES(7)
#endif
#if TILE_ROWS >= 8
DEFINE_TILES(8)
#endif

DEFINE_TILE(wide, 1, wide_vectors(1), GENERAL)
DEFINE_TILE(wide, 2, wide_vectors(2), GENERAL)
DEFINE_TILE(wide, 3, wide_vectors(3), GENERAL)

/* A last panel of one vector joins the one before, as its sums alone would leave the FMA units
 * waiting. */
enum { JOINED_ROWS = 4, JOINED_WIDTH = PANEL_WIDTH + VEC_LANES };
DEFINE_TILE(joined, 4, PANEL_VECTORS + 1, PLAIN)

typedef void tile_routine(const tile *t);
typedef enum width { WHOLE_AND_PLAIN, WHOLE, EDGE, NARROW_EDGE, WIDTHS } width;

static tile_routine *const panel_routines[TILE_ROWS][WIDTHS] = {
    TILES(1), TILES(2), TILES(3), TILES(4), TILES(5), TILES(6),
#if TILE_ROWS >= 7
    TILES(7),
#endif
#if TILE_ROWS >= 8
    TILES(8),
#endif
};

static tile_routine *const wide_routines[] = {multiply_wide_1, multiply_wide_2, multiply_wide_3};

/* Blocks. */

static bool is_plain(const tn_gemm_block *block) {
  return block->segment_count == 1 && block->weights.depth_stride == PANEL_WIDTH;
}

/* Tiles have the full height, but the last few share out their rows evenly: a low tile has too few
 * sums to keep the FMA units busy. */
TN_INLINE int height_of(int rows_left) {
  if (rows_left >= 3 * TILE_ROWS) return TILE_ROWS;
  if (rows_left > 2 * TILE_ROWS) return (rows_left + 2) / 3;
  return rows_left > TILE_ROWS ? (rows_left + 1) / 2 : rows_left;
}

/* Aims a tile at a row, and at a column where a panel starts. Returns the routines that suit it. */
TN_INLINE width place_tile(tile *t, int row, int64_t column, bool may_be_plain) {
  const tn_gemm_block *block = t->block;
  const int64_t columns_left = block->columns - column;
  t->input = block->input;
  t->panel = (const float *)block->weights.data +
             (int64_t)((uint64_t)column / PANEL_WIDTH) * block->weights.panel_stride;
  t->output = block->output + column;
  t->bias = block->bias ? block->bias + column : NULL;
  t->addend = block->addend ? block->addend + column : NULL;
  t->input_offsets = block->input_offsets + row;
  t->output_offsets = block->output_offsets + row;
  if (columns_left < PANEL_WIDTH) {
    t->last_lanes = columns_left > VEC_LANES ? columns_left - VEC_LANES : columns_left;
    return columns_left > VEC_LANES ? EDGE : NARROW_EDGE;
  }
  if (!may_be_plain || !is_plain(block)) return WHOLE;
  t->input += block->segments[0].input;
  t->panel += block->segments[0].depth * PANEL_WIDTH;
  return WHOLE_AND_PLAIN;
}

/* Asks for the memory that finish_sums will touch, a whole accumulation ahead. */
TN_INLINE void prefetch_outputs(const tile *t, int height) {
  for (int row = 0; row < height; row++) {
    __builtin_prefetch(t->output + t->output_offsets[row], 1);
    if (t->addend) __builtin_prefetch(t->addend + t->output_offsets[row]);
  }
}

/* Takes one panel down some rows. Each tile moves the prefetching on by `share` bytes. */
TN_INLINE void sweep_down(tile *t, int first_row, int rows, int64_t column, uintptr_t share) {
  const width kind = place_tile(t, first_row, column, true);
  while (rows > 0) {
    const int height = height_of(rows);
    if (t->block->prefetches_output) prefetch_outputs(t, height);
    panel_routines[height - 1][kind](t);
    t->input_offsets += height;
    t->output_offsets += height;
    t->prefetch += share;
    rows -= height;
  }
}

static void sweep_down_joined(tile *t, int first_row, int rows, int64_t column) {
  place_tile(t, first_row, column, true);
  for (; rows > 0; rows -= JOINED_ROWS) {
    multiply_joined_4(t);
    t->input_offsets += JOINED_ROWS;
    t->output_offsets += JOINED_ROWS;
  }
}

/* Takes a few rows through all the panels. */
static void sweep_across(const tn_gemm_block *block, int first_row, int rows) {
  tile t = {.block = block, .prefetch = (uintptr_t)block};
  const bool can_join = rows % JOINED_ROWS == 0 && is_plain(block);
  int64_t column = 0;
  if (rows <= TN_COUNT(wide_routines)) {
    const int64_t span = (int64_t)wide_vectors(rows) * VEC_LANES;
    const int64_t end = block->columns & -span; /* The span is a power of two. */
    for (; column < end; column += span) {
      place_tile(&t, first_row, block->goes_backward ? end - span - column : column, false);
      wide_routines[rows - 1](&t);
    }
  }
  for (; column < block->columns; column += PANEL_WIDTH) {
    if (can_join && block->columns - column == JOINED_WIDTH) {
      sweep_down_joined(&t, first_row, rows, column);
      return;
    }
    sweep_down(&t, first_row, rows, column, 0);
  }
}

/* Takes each panel through all the rows, whose tiles share the fetching of the next one. */
static void stream_panels(const tn_gemm_block *block) {
  const tn_panels *weights = &block->weights;
  const unsigned tiles = (unsigned)(block->rows + TILE_ROWS - 1) / TILE_ROWS;
  const unsigned parts = tiles << block->upcoming_halvings;
  const unsigned step =
      (unsigned)(sizeof(float[UNROLLED_DEPTH / 2][PANEL_WIDTH]) + parts - 1) / parts;
  const uintptr_t share = (uintptr_t)(block->segment_count * (block->segment_length / 2)) * step;
  const float *next =
      (const float *)weights->data + block->segments[0].depth * weights->depth_stride;
  tile t = {.block = block, .prefetch_step = step};
  for (int64_t column = 0; column < block->columns; column += PANEL_WIDTH) {
    const bool is_last = column + PANEL_WIDTH >= block->columns;
    next = is_last ? block->upcoming : next + weights->panel_stride;
    t.prefetch = (uintptr_t)next;
    sweep_down(&t, 0, block->rows, column, share);
  }
}

/* The same order, but each tile runs an errand while any is left. */
static void run_errands(const tn_gemm_block *block) {
  const tn_errand idle = {(uintptr_t)block, 0};
  tile t = {.block = block};
  tn_errands *errands = block->errands;
  for (int64_t column = 0; column < block->columns; column += PANEL_WIDTH) {
    for (int row = 0, height; row < block->rows; row += height) {
      const tn_errand errand = tn_errands_remain(errands) ? errands->items[errands->done++] : idle;
      t.prefetch = errand.start;
      t.prefetch_step = errand.step;
      height = height_of(block->rows - row);
      sweep_down(&t, row, height, column, 0);
    }
  }
}

static void multiply(const tn_gemm_block *block) {
  enum { GROUP_ROWS = JOINED_ROWS * TILE_ROWS };
  if (tn_errands_remain(block->errands)) {
    run_errands(block);
    return;
  }
  if (block->streams_weights && block->rows > TN_COUNT(wide_routines)) {
    stream_panels(block);
    return;
  }
  for (int row = 0; row < block->rows;) {
    const int left = block->rows - row;
    const int rows = left < GROUP_ROWS + 2 * TILE_ROWS ? left : GROUP_ROWS;
    sweep_across(block, row, rows);
    row += rows;
  }
}

/* Packing. */

/* Of a last panel that is narrower, or of any that is scaled. */
static void pack_vector(const tn_packing *packing, int64_t column, int64_t first_row,
                        int64_t end_row) {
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

static void pack(const tn_packing *packing, int64_t first_row, int64_t end_row) {
  enum { ROWS_TOGETHER = 16 };
  const tn_packing p = *packing;
  const int64_t copied = p.scale ? 0 : p.columns & -PANEL_WIDTH;
  for (int64_t top = first_row; top < end_row; top += ROWS_TOGETHER) {
    const int64_t bottom = tn_min(top + ROWS_TOGETHER, end_row);
    fetcher next = fetcher_at(p.matrix, bottom, p.row_stride, copied);
    for (int64_t column = 0; column < copied; column += PANEL_WIDTH) {
      for (int64_t row = top; row < bottom; row++) {
        const float *from = p.matrix + row * p.row_stride + column;
        float *to = p.packed + column * p.depth + row * PANEL_WIDTH;
        fetch_line(&next);
        vec_store(to, vec_load(from));
        vec_store(to + VEC_LANES, vec_load(from + VEC_LANES));
      }
    }
    for (int64_t column = copied; column < tn_round_up(p.columns, PANEL_WIDTH);
         column += VEC_LANES) {
      pack_vector(packing, column, top, bottom);
    }
  }
}

static void pack_transposed(const tn_packing *packing, int64_t first, int64_t end_column) {
  for (int64_t column = first; column < end_column; column += PANEL_WIDTH) {
    TN_FOR_THIS_ISA(tn_rows).transpose(packing->matrix + column * packing->row_stride,
                                       packing->row_stride,
                                       packing->packed + column * packing->depth, PANEL_WIDTH,
                                       tn_min(end_column - column, PANEL_WIDTH), packing->depth);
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

#include "compute/gemm_doubles.inc"
#include "compute/gemm_gaps.inc"
#include "compute/gemm_sparse.inc"

const tn_gemm_routines TN_FOR_THIS_ISA(tn_gemm) = {
    .tile_rows = TILE_ROWS,
    .panel_width = PANEL_WIDTH,
    .multiply = multiply,
    .pack = pack,
    .pack_transposed = pack_transposed,
    .dots = dots,
    .multiply_doubles = multiply_doubles,
    .find_filled = find_filled,
    .squeeze = squeeze,
    .close_gaps = close_gaps,
    .open_gaps = open_gaps,
    .strip_width = SPARSE_WIDTH,
    .find_entries = find_entries,
    .multiply_entries = multiply_entries,
};
