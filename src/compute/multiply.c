#include "compute/multiply.h"

#include "base/pool.h"
#include "base/scope.h"
#include "compute/gaps.h"
#include "compute/gemm_block.h"
#include "compute/rows.h"

/* Sized for a second-level cache of 512 KB. On Zen 5, other sizes near these were within 3%. */
enum {
  MOST_DEPTH = TN_MOST_SINK_DEPTH, /* A sink takes finished sums only. */
  MOST_BLOCK_ROWS = 256,
  MOST_SLAB_COLUMNS = TN_MOST_SORTED,
  BLOCK_FLOATS = 36 * 1024,
  RESULT_FLOATS = 28 * 1024, /* Of a block that goes to a sink. */
  GROUP_FLOATS = 6 * 1024,   /* One panel, or a few: they are used while in the first level. */
  CACHED_FLOATS = 4 * 1024,  /* So few weights stay in the first level while the rows pass. */
  LINE_FLOATS = 16,
};

static const double nanoseconds_per_multiply = 0.024;

/* Each thread has a rectangle of the output. It takes a slab of `b`, which is a slice of the depth
 * by many columns, through all its blocks of rows. The first block packs the slab as it goes, a
 * group of panels at a time. */
typedef struct division {
  const tn_multiplication *job;
  const tn_gemm_routines *gemm;
  const tn_rows_routines *rows;
  int64_t slice_depth;
  int64_t most_rows;    /* Of a block. */
  int64_t block_stride; /* Of a copy of its rows, if they need transposing or gathering. */
  int64_t block_floats;
  int64_t squeezed_stride; /* Of a copy of a slab's kept columns, if `b` has gaps. */
  int64_t squeezed_floats;
  int64_t result_floats; /* Of a block, if it goes to a sink. */
  int64_t worker_floats;
  int64_t row_parts;
  int64_t column_parts;
  float *scratch;
} division;

typedef struct slab {
  tn_range depth;
  tn_range columns;
  tn_factor source;                    /* From its corner on, and with the kept columns only. */
  const tn_sorted_columns *depth_gaps; /* These two are NULL where there are none. */
  const tn_sorted_columns *column_gaps;
  float *output; /* Of its first column. */
  float *packed;
  bool is_packed;
  bool is_kept; /* Else each group takes the place of the last. */
} slab;

static division divide(tn_isa isa, const tn_multiplication *job) {
  division plan = {job, TN_FOR_ISA(tn_gemm, isa), TN_FOR_ISA(tn_rows, isa), .row_parts = 1,
                   .column_parts = 1};
  const int64_t slices = tn_divide_up(job->depth, MOST_DEPTH);
  plan.slice_depth = tn_min(tn_round_up(tn_divide_up(job->depth, slices), LINE_FLOATS), job->depth);
  plan.most_rows = tn_min(BLOCK_FLOATS / plan.slice_depth, MOST_BLOCK_ROWS);
  const int64_t slab_columns = tn_min(job->columns, MOST_SLAB_COLUMNS);
  if (job->sink) {
    plan.most_rows = tn_min(plan.most_rows, RESULT_FLOATS / slab_columns);
    plan.result_floats = tn_round_up(plan.most_rows * slab_columns, LINE_FLOATS);
  }
  plan.most_rows -= plan.most_rows % plan.gemm->tile_rows;
  plan.block_stride = tn_odd_lines(plan.slice_depth + (job->a.filled ? LINE_FLOATS : 0));
  if (job->a.is_transposed || job->a.filled) {
    plan.block_floats = tn_min(plan.most_rows, job->rows) * plan.block_stride;
  }
  if (job->b.filled) plan.squeezed_stride = tn_odd_lines(slab_columns + LINE_FLOATS);
  plan.squeezed_floats = plan.slice_depth * plan.squeezed_stride;
  plan.worker_floats =
      plan.block_floats + plan.squeezed_floats + plan.result_floats +
      tn_round_up(tn_packed_size(isa, plan.slice_depth, slab_columns), LINE_FLOATS);
  return plan;
}

int64_t tn_multiplication_scratch_size(tn_isa isa, const tn_multiplication *job) {
  return divide(isa, job).worker_floats;
}

int64_t tn_multiplication_most_scratch(tn_isa isa, int64_t columns) {
  const int64_t block_floats = BLOCK_FLOATS + 2 * LINE_FLOATS * MOST_BLOCK_ROWS; /* With padding. */
  return block_floats + tn_packed_size(isa, MOST_DEPTH, tn_min(columns, MOST_SLAB_COLUMNS));
}

/* The part of a factor that starts so far along the depth, and along its other axis. */
static tn_factor b_from(tn_factor b, int64_t depth, int64_t column) {
  b.data += b.is_transposed ? column * b.stride + depth : depth * b.stride + column;
  return b;
}

/* `group` counts the slab's kept columns. */
static void pack_group(const division *plan, const slab *s, tn_range group, float *packed) {
  const tn_factor b = b_from(s->source, 0, group.first);
  const int64_t width = plan->gemm->panel_width;
  const int64_t depth = s->depth.count;
  const tn_packing packing = {b.data, b.stride, depth, group.count, NULL, packed};
  if (b.is_transposed) {
    plan->gemm->pack_transposed(&packing, 0, group.count);
  } else {
    plan->gemm->pack(&packing, 0, depth);
  }
  for (int64_t done = 0; s->depth_gaps && done < group.count; done += width) {
    plan->gemm->close_gaps(s->depth_gaps, packed + done * depth);
  }
}

static bool is_last_slice(const division *plan, const slab *s) {
  return s->depth.first + s->depth.count == plan->job->depth;
}

/* Finishes a block whose rows are set, for some of a slab's kept columns. */
static void multiply_group(const division *plan, const slab *s, tn_range group, const float *packed,
                           tn_gemm_block *block) {
  const tn_epilogue *epilogue = &plan->job->epilogue;
  const int64_t width = plan->gemm->panel_width;
  const int64_t column = s->columns.first + group.first;
  block->columns = group.count;
  block->output = s->output + group.first;
  block->weights = (tn_panels){packed, s->depth.count * width, width};
  block->upcoming = packed;
  block->addend = block->output;
  if (s->depth.first == 0) {
    block->bias = epilogue->bias ? epilogue->bias + column : NULL;
    block->addend = epilogue->residual ? (const float *)epilogue->residual + column : NULL;
  }
  if (is_last_slice(plan, s)) block->clamp = epilogue->activation.kind;
  plan->gemm->multiply(block);
}

/* What is packed after a group: the following one, or the next slice's first. */
static void fetch_next_group(const division *plan, const slab *s, tn_range group, int64_t step,
                             tn_errands *errands) {
  tn_errands_reset(errands, errands->depth);
  const int64_t end = group.first + group.count;
  const bool wraps = end == s->columns.count;
  if (s->column_gaps || (wraps && is_last_slice(plan, s))) return;
  const tn_factor b = wraps ? b_from(s->source, s->depth.count, 0) : b_from(s->source, 0, end);
  const int64_t columns = tn_min(step, s->columns.count - (wraps ? 0 : end));
  if (b.is_transposed) {
    tn_errands_add(errands, b.data, b.stride, columns, s->depth.count);
  } else {
    tn_errands_add(errands, b.data, b.stride, s->depth.count, columns);
  }
}

static void multiply_slab(const division *plan, const slab *s, tn_gemm_block *block) {
  const int64_t columns = tn_kept_columns(s->column_gaps, s->columns.count);
  if (s->is_packed) {
    multiply_group(plan, s, (tn_range){0, columns}, s->packed, block);
    return;
  }
  const int64_t step = tn_round_up(GROUP_FLOATS / s->depth.count, plan->gemm->panel_width);
  for (int64_t done = 0; done < columns; done += step) {
    const tn_range group = {done, tn_min(step, columns - done)};
    float *packed = s->is_kept ? s->packed + done * s->depth.count : s->packed;
    pack_group(plan, s, group, packed);
    if (!plan->job->sink) fetch_next_group(plan, s, group, step, block->errands);
    multiply_group(plan, s, group, packed, block);
  }
}

/* Rows of `a` that run along the slab's kept depth: where they are, or else in `copy`. */
static tn_factor lay_out_rows(const division *plan, const slab *s, tn_range rows, float *copy) {
  tn_factor a = plan->job->a;
  if (a.is_transposed) {
    plan->rows->transpose(a.data + s->depth.first * a.stride + rows.first, a.stride, copy,
                          plan->block_stride, s->depth.count, rows.count);
  } else {
    a.data += rows.first * a.stride + s->depth.first;
    if (!s->depth_gaps) return a;
    plan->gemm->squeeze(s->depth_gaps, a, rows.count, copy, plan->block_stride);
  }
  return (tn_factor){.data = copy, .stride = plan->block_stride};
}

static void copy_stand_in_row(const tn_sorted_columns *rows, float *output, int64_t stride,
                              int64_t columns) {
  const float *stand_in = output + rows->order[rows->filled] * stride;
  for (int64_t i = rows->filled + 1; i < rows->total; i++) {
    memcpy(output + rows->order[i] * stride, stand_in, (size_t)columns * sizeof *output);
  }
}

static int64_t corner_of(const division *plan, const slab *s, int64_t row) {
  return row * plan->job->output_stride + s->columns.first;
}

/* Of a transposed `a`, whose pieces are too short for the processor to fetch by itself. */
static void fetch_next_rows(const division *plan, const slab *s, tn_range rows,
                            tn_errands *errands) {
  const tn_factor a = plan->job->a;
  const int64_t end = rows.first + rows.count;
  tn_errands_add(errands, a.data + s->depth.first * a.stride + end, a.stride, s->depth.count,
                 tn_min(rows.count, plan->job->rows - end));
}

static void fetch_for_sink(const division *plan, const slab *s, tn_range rows,
                           tn_errands *errands) {
  const tn_multiplication *job = plan->job;
  for (int i = 0; i < job->sink->array_count; i++) {
    tn_errands_add(errands, job->sink->arrays[i] + corner_of(plan, s, rows.first),
                   job->output_stride, rows.count, s->columns.count);
  }
}

static void feed_sink(const division *plan, const slab *s, tn_range rows) {
  const tn_sink *sink = plan->job->sink;
  const int64_t width = s->columns.count;
  const int64_t together = width == plan->job->output_stride ? rows.count : 1;
  for (int64_t row = 0; row < rows.count; row += together) {
    sink->take(sink->context, s->output + row * width, corner_of(plan, s, rows.first + row),
               together * width);
  }
}

static void multiply_block(const division *plan, const slab *s, tn_range rows, float *copy) {
  const tn_multiplication *job = plan->job;
  tn_sorted_columns room;
  const tn_sorted_columns *row_gaps =
      tn_sort_columns(job->a.is_transposed ? job->a.filled : NULL, rows, &room);
  const tn_factor input = lay_out_rows(plan, s, rows, copy);
  const int64_t output_stride = job->sink ? s->columns.count : job->output_stride;
  const int64_t top = job->sink ? 0 : rows.first * output_stride;
  int64_t input_offsets[MOST_BLOCK_ROWS];
  int64_t output_offsets[MOST_BLOCK_ROWS];
  tn_errands errands;
  tn_gemm_block block = {
      .input = input.data,
      .input_offsets = input_offsets,
      .output_offsets = output_offsets,
      .rows = (int)tn_kept_columns(row_gaps, rows.count),
      .segments = &tn_whole_row,
      .segment_count = 1,
      .segment_length = tn_kept_columns(s->depth_gaps, s->depth.count),
      .streams_weights = s->depth.count * s->columns.count > CACHED_FLOATS,
      .prefetches_output = !job->sink,
      .errands = &errands,
  };
  for (int i = 0; i < block.rows; i++) {
    const int64_t row = row_gaps ? row_gaps->order[i] : i;
    input_offsets[i] = row * input.stride;
    output_offsets[i] = top + row * output_stride;
  }
  tn_errands_reset(&errands, block.segment_length);
  if (job->a.is_transposed) fetch_next_rows(plan, s, rows, &errands);
  if (job->sink) fetch_for_sink(plan, s, rows, &errands);
  multiply_slab(plan, s, &block);
  if (!is_last_slice(plan, s)) return;

  if (s->column_gaps) plan->gemm->open_gaps(s->column_gaps, s->output, output_offsets, block.rows);
  if (row_gaps) copy_stand_in_row(row_gaps, s->output + top, output_stride, s->columns.count);
  if (job->sink) feed_sink(plan, s, rows);
}

/* For no more columns than a slab has. */
static void multiply_slices(const division *plan, tn_range rows, tn_range columns, float *scratch) {
  const tn_multiplication *job = plan->job;
  const int64_t blocks = tn_divide_up(rows.count, plan->most_rows);
  const tn_scope *scope = job->sink ? NULL : tn_scope_current(); /* A sink gets all or nothing. */
  float *squeezed = scratch + plan->block_floats;
  float *results = squeezed + plan->squeezed_floats;
  tn_sorted_columns depth_room, column_room;
  const tn_sorted_columns *column_gaps = tn_sort_columns(job->b.filled, columns, &column_room);
  for (int64_t k = 0; k < job->depth; k += plan->slice_depth) {
    if (scope && tn_scope_is_late(scope)) return; /* The kernel's call will fail. */
    const tn_range depth = {k, tn_min(plan->slice_depth, job->depth - k)};
    slab s = {
        .depth = depth,
        .columns = columns,
        .source = b_from(job->b, k, columns.first),
        .depth_gaps =
            tn_sort_columns(job->a.is_transposed ? NULL : job->a.filled, depth, &depth_room),
        .column_gaps = column_gaps,
        .output = job->sink ? results : job->output + columns.first,
        .packed = results + plan->result_floats,
        .is_kept = blocks > 1,
    };
    if (column_gaps) {
      plan->gemm->squeeze(column_gaps, s.source, depth.count, squeezed, plan->squeezed_stride);
      s.source = (tn_factor){.data = squeezed, .stride = plan->squeezed_stride};
    }
    for (int64_t block = 0; block < blocks; block++, s.is_packed = true) {
      multiply_block(plan, &s, tn_part_of(rows, plan->gemm->tile_rows, blocks, block), scratch);
    }
  }
}

static void multiply_rectangle(const division *plan, tn_range rows, tn_range columns,
                               float *scratch) {
  const int64_t slabs = tn_divide_up(columns.count, MOST_SLAB_COLUMNS);
  for (int64_t i = 0; i < slabs; i++) {
    multiply_slices(plan, rows, tn_part_of(columns, plan->gemm->panel_width, slabs, i), scratch);
  }
}

static void multiply_rectangles(void *context, int64_t begin, int64_t end, int worker) {
  const division *plan = context;
  const tn_range rows = {0, plan->job->rows};
  const tn_range columns = {0, plan->job->columns};
  for (int64_t task = begin; task < end; task++) {
    multiply_rectangle(
        plan, tn_part_of(rows, plan->gemm->tile_rows, plan->row_parts, task / plan->column_parts),
        tn_part_of(columns, plan->gemm->panel_width, plan->column_parts, task % plan->column_parts),
        plan->scratch + worker * plan->worker_floats);
  }
}

/* Of the grids that fit, the one whose rectangles are quickest: besides multiplying, each lays out
 * its own rows and columns, which costs as much as several more of the other would. */
static void share_out(division *plan, int threads) {
  enum { PACKING_ROWS = 8, READING_COLUMNS = 3, TRANSPOSING_COLUMNS = 10 };
  const int64_t tiles = tn_divide_up(plan->job->rows, plan->gemm->tile_rows);
  const int64_t panels = tn_divide_up(plan->job->columns, plan->gemm->panel_width);
  const int extra_columns = plan->job->a.is_transposed ? TRANSPOSING_COLUMNS : READING_COLUMNS;
  int64_t least = INT64_MAX;
  for (int64_t down = 1; down <= tn_min(threads, tiles); down++) {
    const int64_t across = tn_min(threads / down, panels);
    const int64_t cost = (tn_divide_up(tiles, down) * plan->gemm->tile_rows + PACKING_ROWS) *
                         (tn_divide_up(panels, across) * plan->gemm->panel_width + extra_columns);
    if (cost >= least) continue;
    least = cost;
    plan->row_parts = down;
    plan->column_parts = across;
  }
}

void tn_multiplication_run(tn_isa isa, int threads, const tn_multiplication *job, float *scratch) {
  division plan = divide(isa, job);
  plan.scratch = scratch;
  const double multiplies = (double)job->rows * (double)job->depth * (double)job->columns;
  const double grains = multiplies / (double)tn_grain_for(nanoseconds_per_multiply);
  if (grains < threads) threads = (int)grains;
  if (threads > 1) share_out(&plan, threads);
  tn_parallel_for(threads, plan.row_parts * plan.column_parts, 1, multiply_rectangles, &plan);
}
