#include "compute/winograd.h"

#include <stdatomic.h>
#include <string.h>

#include "base/pool.h"
#include "compute/gemm_block.h"
#include "compute/winograd_tile.h"

enum {
  TAPS = 9,
  MOST_POINTS = TN_WIDEST_PATCH * TN_WIDEST_PATCH,
  LEAST_CHANNELS = 16,
  MOST_WEIGHTS_FOR_SIDE_4 = 256 * 256,
  MOST_WEIGHTS = 1024 * 512,
  MOST_BLOCK_TILES = 64,
  LEAST_BLOCK_TILES = 24,
  BLOCK_FLOATS = 56 * 1024,
  LINE_FLOATS = 16,
};

int tn_winograd_side(int64_t inputs, int64_t outputs) {
  if (tn_min(inputs, outputs) < LEAST_CHANNELS || inputs > MOST_WEIGHTS / outputs) return 0;
  return inputs * outputs <= MOST_WEIGHTS_FOR_SIDE_4 ? 4 : 2;
}

/* The filter. */

/* A linear map between the 3 taps and the points of one dimension. */
typedef struct line_map {
  int outputs;
  int inputs;
  double factors[TN_WIDEST_PATCH][TN_WIDEST_PATCH];
} line_map;

/* Evaluates the taps as a polynomial at each point, over the point's Lagrange denominator. */
static line_map taps_to_points(int side) {
  if (side == 2) return (line_map){4, 3, {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  const double points[] = {0, TN_NEAR_POINT, -TN_NEAR_POINT, TN_FAR_POINT, -TN_FAR_POINT};
  line_map map = {6, 3, {[5] = {0, 0, 1}}};
  for (int i = 0; i < 5; i++) {
    double term = 1;
    for (int j = 0; j < 5; j++) term /= i == j ? 1 : points[i] - points[j];
    for (int power = 0; power < 3; power++) {
      map.factors[i][power] = term;
      term *= points[i];
    }
  }
  return map;
}

static line_map points_to_taps(int side) {
  const line_map forward = taps_to_points(side);
  line_map map = {.outputs = 3, .inputs = side + 2};
  map.factors[0][0] = 1 / forward.factors[0][0];
  map.factors[1][1] = 0.5 / forward.factors[1][1];
  map.factors[1][2] = -map.factors[1][1];
  map.factors[2][side + 1] = 1;
  return map;
}

/* A panel is a matrix with a row for each tap or point, so mapping it is a matrix product. */
static void map_panels(tn_isa isa, int threads, tn_winograd_filter filter, const line_map *map,
                       const float *from, float *to) {
  const int rows = map->outputs * map->outputs;
  const int depth = map->inputs * map->inputs;
  float both_ways[MOST_POINTS * TAPS];
  for (int i = 0; i < rows; i++) {
    for (int j = 0; j < depth; j++) {
      both_ways[i * depth + j] = (float)(map->factors[i / map->outputs][j / map->inputs] *
                                         map->factors[i % map->outputs][j % map->inputs]);
    }
  }
  const int64_t columns = filter.inputs * tn_panel_width(isa);
  tn_gemm gemm = {
      .input = both_ways,
      .rank = 1,
      .axes = {{rows, depth, columns}},
      .segments = &tn_whole_row,
      .segment_count = 1,
      .segment_length = depth,
      .columns = columns,
  };
  for (int64_t panel = 0; panel * tn_panel_width(isa) < filter.outputs; panel++) {
    gemm.weights = tn_panels_in_place(isa, from + panel * depth * columns, columns);
    gemm.output = to + panel * rows * columns;
    tn_gemm_run(isa, threads, &gemm);
  }
}

void tn_winograd_transform(tn_isa isa, int threads, tn_winograd_filter filter, const float *packed,
                           float *transformed) {
  const line_map map = taps_to_points(filter.side);
  map_panels(isa, threads, filter, &map, packed, transformed);
}

void tn_winograd_recover(tn_isa isa, int threads, tn_winograd_filter filter,
                         const float *transformed, float *packed) {
  const line_map map = points_to_taps(filter.side);
  map_panels(isa, threads, filter, &map, transformed, packed);
}

/* The convolution. A task transforms a block of tiles, and then takes it through a range of the
 * filter's panels: one product for each point, and the transform back. */

typedef struct schedule {
  const tn_winograd *job;
  const tn_gemm_routines *gemm;
  const tn_tile_transforms *transforms;
  int points;
  int64_t tiles_down;
  int64_t tiles_across;
  int64_t tiles;
  int64_t block_tiles;
  int64_t blocks;
  int64_t panels;
  int64_t ranges;

  /* A worker's scratch: the transformed inputs, then the products, both as [point][tile][channel].
   * The strides are an odd number of cache lines, so that the points fall in different sets. */
  int64_t input_stride;
  int64_t product_stride;
  int64_t worker_floats;
  float *scratch;
  const float *zeros; /* A pixel of padding. */
  atomic_bool failed;
} schedule;

/* A tile's first output pixel. */
typedef struct corner {
  int64_t image;
  int64_t row;
  int64_t column;
} corner;

typedef struct tile_block {
  int count;
  corner corners[MOST_BLOCK_TILES];
  int64_t input_offsets[MOST_BLOCK_TILES];
  int64_t product_offsets[MOST_BLOCK_TILES];
  float *inputs;
  float *products;
} tile_block;

static int64_t odd_lines(int64_t floats) {
  return (tn_divide_up(floats, LINE_FLOATS) | 1) * LINE_FLOATS;
}

static void plan_schedule(tn_isa isa, int threads, const tn_winograd *job, schedule *plan) {
  const tn_winograd_filter filter = job->filter;
  const tn_winograd_routines *routines = TN_FOR_ISA(tn_winograd, isa);
  *plan = (schedule){
      .job = job,
      .gemm = TN_FOR_ISA(tn_gemm, isa),
      .transforms = filter.side == 2 ? &routines->side_2 : &routines->side_4,
      .points = tn_winograd_points(filter.side),
      .tiles_down = tn_divide_up(job->rows.output, filter.side),
      .tiles_across = tn_divide_up(job->columns.output, filter.side),
      .panels = tn_divide_up(filter.outputs, tn_panel_width(isa)),
  };
  plan->tiles = job->batch * plan->tiles_down * plan->tiles_across;
  int64_t most = tn_max(BLOCK_FLOATS / (plan->points * filter.inputs), LEAST_BLOCK_TILES);
  most = tn_min(most, MOST_BLOCK_TILES / 2);
  plan->blocks = tn_max(plan->tiles / most, 1);
  if (plan->blocks > threads) plan->blocks = tn_round_up(plan->blocks, threads);
  plan->block_tiles = tn_divide_up(plan->tiles, plan->blocks);
  plan->ranges = tn_min(tn_divide_up(threads, plan->blocks), plan->panels);
  plan->input_stride = odd_lines(plan->block_tiles * filter.inputs);
  plan->product_stride = odd_lines(plan->block_tiles * plan->gemm->panel_width);
  plan->worker_floats = plan->points * (plan->input_stride + plan->product_stride);
}

int64_t tn_winograd_scratch_size(tn_isa isa, int threads, const tn_winograd *job) {
  schedule plan;
  plan_schedule(isa, threads, job, &plan);
  return threads * plan.worker_floats + job->filter.inputs;
}

static void transform_inputs(const schedule *plan, const tile_block *block) {
  const tn_winograd *job = plan->job;
  const int span = job->filter.side + 2;
  tn_input_patch patch = {.channels = job->filter.inputs, .point_stride = plan->input_stride};
  for (int tile = 0; tile < block->count; tile++) {
    const corner at = block->corners[tile];
    for (int y = 0; y < span; y++) {
      int64_t row = at.row + y - job->rows.before;
      int64_t first_pixel = (at.image * job->rows.input + row) * job->columns.input;
      for (int x = 0; x < span; x++) {
        int64_t column = at.column + x - job->columns.before;
        bool inside =
            row >= 0 && row < job->rows.input && column >= 0 && column < job->columns.input;
        patch.pixels[y][x] =
            inside ? job->input + (first_pixel + column) * patch.channels : plan->zeros;
      }
    }
    patch.points = block->inputs + block->input_offsets[tile];
    plan->transforms->from_input(&patch);
  }
}

static void multiply_points(const schedule *plan, const tile_block *block, int64_t panel) {
  const int64_t inputs = plan->job->filter.inputs;
  const int64_t width = plan->gemm->panel_width;
  tn_gemm_block product = {
      .input_offsets = block->input_offsets,
      .output_offsets = block->product_offsets,
      .rows = block->count,
      .columns = width,
      .segments = &tn_whole_row,
      .segment_count = 1,
      .segment_length = inputs,
      .weights.depth_stride = width,
      .streams_weights = true,
      .upcoming = plan->job->transformed + panel * plan->points * inputs * width,
  };
  for (int point = 0; point < plan->points; point++) {
    product.input = block->inputs + point * plan->input_stride;
    product.output = block->products + point * plan->product_stride;
    product.weights.data = product.upcoming;
    product.upcoming += inputs * width;
    plan->gemm->multiply(&product);
  }
}

static bool restore_outputs(const schedule *plan, const tile_block *block, int64_t panel) {
  const tn_winograd *job = plan->job;
  const tn_epilogue *epilogue = &job->epilogue;
  const int64_t first_channel = panel * plan->gemm->panel_width;
  tn_output_tile tile = {
      .point_stride = plan->product_stride,
      .channels = tn_min(plan->gemm->panel_width, job->filter.outputs - first_channel),
      .row_stride = job->columns.output * job->filter.outputs,
      .column_stride = job->filter.outputs,
      .bias = epilogue->bias ? epilogue->bias + first_channel : NULL,
      .clamp = tn_clamp_of(epilogue->activation),
  };
  for (int i = 0; i < block->count; i++) {
    const corner at = block->corners[i];
    int64_t offset = (at.image * job->rows.output + at.row) * tile.row_stride +
                     at.column * tile.column_stride + first_channel;
    tile.points = block->products + block->product_offsets[i];
    tile.rows = (int)tn_min(job->filter.side, job->rows.output - at.row);
    tile.columns = (int)tn_min(job->filter.side, job->columns.output - at.column);
    tile.output = job->output + offset;
    tile.residual = epilogue->residual ? (const float *)epilogue->residual + offset : NULL;
    if (!plan->transforms->to_output(&tile)) return false;
  }
  return true;
}

/* Part `index` of `total` items that are cut into `parts` starts here. */
static int64_t part_start(int64_t total, int64_t parts, int64_t index) {
  return total / parts * index + tn_min(index, total % parts);
}

static void list_tiles(const schedule *plan, int64_t index, tile_block *block) {
  const int side = plan->job->filter.side;
  const int64_t first = part_start(plan->tiles, plan->blocks, index);
  block->count = (int)(part_start(plan->tiles, plan->blocks, index + 1) - first);
  for (int i = 0; i < block->count; i++) {
    int64_t band = (first + i) / plan->tiles_across;
    block->corners[i] = (corner){band / plan->tiles_down, band % plan->tiles_down * side,
                                 (first + i) % plan->tiles_across * side};
    block->input_offsets[i] = i * plan->job->filter.inputs;
    block->product_offsets[i] = (int64_t)i * plan->gemm->panel_width;
  }
}

static void convolve_blocks(void *context, int64_t begin, int64_t end, int worker) {
  schedule *plan = context;
  tile_block block;
  block.inputs = plan->scratch + worker * plan->worker_floats;
  block.products = block.inputs + plan->points * plan->input_stride;
  for (int64_t task = begin; task < end; task++) {
    const int64_t range = task / plan->blocks;
    const int64_t end_panel = part_start(plan->panels, plan->ranges, range + 1);
    list_tiles(plan, task % plan->blocks, &block);
    transform_inputs(plan, &block);
    for (int64_t panel = part_start(plan->panels, plan->ranges, range); panel < end_panel;
         panel++) {
      multiply_points(plan, &block, panel);
      if (!restore_outputs(plan, &block, panel)) {
        atomic_store_explicit(&plan->failed, true, memory_order_relaxed);
        return;
      }
    }
  }
}

bool tn_winograd_run(tn_isa isa, int threads, const tn_winograd *job, float *scratch) {
  schedule plan;
  plan_schedule(isa, threads, job, &plan);
  float *zeros = scratch + threads * plan.worker_floats;
  memset(zeros, 0, (size_t)job->filter.inputs * sizeof *zeros);
  plan.zeros = zeros;
  plan.scratch = scratch;
  int64_t multiplies = plan.block_tiles * plan.points * job->filter.inputs * job->filter.outputs;
  int64_t grain = tn_grain_for(0.03 * (double)multiplies / (double)plan.ranges);
  tn_parallel_for(threads, plan.blocks * plan.ranges, grain, convolve_blocks, &plan);
  if (atomic_load(&plan.failed)) return false;

  if (job->epilogue.activation.kind != tn_clamp_of(job->epilogue.activation)) {
    int64_t count = job->batch * job->rows.output * job->columns.output * job->filter.outputs;
    tn_activate_all(isa, threads, job->epilogue.activation, job->output, job->output, count);
  }
  return true;
}
