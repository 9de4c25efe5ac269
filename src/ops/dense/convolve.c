#include "ops/dense/convolve.h"

#include <inttypes.h>

#include "compute/multiply.h"
#include "compute/parts.h"
#include "ops/dense/product.h"
#include "tensor/move.h"

/* For the filter's gradient. */
enum {
  SHARE_ELEMENTS = 1 << 16, /* Of the windows and the gradient together, which stay cached. */
  LEAST_POSITIONS = 256,
  MOST_PARTS = 16,
  MOST_PARTED_WEIGHTS = 1 << 15,
};

/* Sizes. */

tn_status *tn_convolution_read(tn_attrs attrs, int spatial_rank, tn_window *window) {
  TN_TRY(tn_window_read(attrs, spatial_rank, window));
  if (tn_window_is_spatial(window, window->strides) &&
      tn_window_is_spatial(window, window->dilations)) {
    return NULL;
  }
  return tn_error(spatial_rank == 2 ? TN_UNIMPLEMENTED : TN_INVALID_ARGUMENT,
                  "strides and dilations must be 1 for the batch and the channels");
}

tn_status *tn_convolution_measure(const tn_window *window, const tn_shape *input,
                                  const tn_shape *filter, tn_convolution *sizes, tn_shape *output) {
  const int rank = window->spatial_rank;
  if (input->rank != rank + 2 || filter->rank != rank + 2) {
    return tn_invalid("the input and the filter must have rank %d, but have shapes %s and %s",
                      rank + 2, tn_shape_text(input).text, tn_shape_text(filter).text);
  }
  const int64_t inputs = input->dims[rank + 1];
  const int64_t group_inputs = filter->dims[rank];
  const int64_t outputs = filter->dims[rank + 1];
  if (inputs <= 0 || group_inputs <= 0 || inputs % group_inputs != 0 ||
      outputs % (inputs / group_inputs) != 0) {
    return tn_invalid("an input of %" PRId64
                      " channels does not divide into groups that suit the "
                      "filter's shape, %s",
                      inputs, tn_shape_text(filter).text);
  }
  *sizes = (tn_convolution){rank, {{0}}, input->dims[0], inputs / group_inputs, inputs, outputs};
  *output = *input;
  output->dims[rank + 1] = outputs;
  for (int i = 0; i < rank; i++) {
    TN_TRY(tn_window_sweep(window, i, input->dims[i + 1], filter->dims[i], &sizes->sweeps[i]));
    output->dims[i + 1] = sizes->sweeps[i].output;
  }
  return NULL;
}

tn_status *tn_convolution_measure_adjoint(const tn_window *window, const tn_shape *input,
                                          const tn_shape *filter, const tn_shape *gradient,
                                          tn_convolution *sizes) {
  tn_shape output;
  TN_TRY(tn_convolution_measure(window, input, filter, sizes, &output));
  if (tn_shape_equal(&output, gradient)) return NULL;
  return tn_invalid(
      "out_backprop must have the convolution's shape, %s with the channels last, "
      "but has %s",
      tn_shape_text(&output).text, tn_shape_text(gradient).text);
}

tn_status *tn_convolution_input_shape(const tn_window *window, const tn_tensor *sizes,
                                      const tn_shape *filter, const tn_shape *gradient,
                                      tn_shape *input) {
  const int rank = window->spatial_rank;
  const bool is_spatial = rank == 2 && sizes->count == 2;
  if (sizes->shape.rank != 1 || (sizes->count != rank + 2 && !is_spatial)) {
    return tn_invalid("input_sizes must be a vector of %d sizes, but has shape %s", rank + 2,
                      tn_shape_text(&sizes->shape).text);
  }
  if (filter->rank != rank + 2 || gradient->rank != rank + 2) {
    return tn_invalid("the filter and out_backprop must have rank %d, but have shapes %s and %s",
                      rank + 2, tn_shape_text(filter).text, tn_shape_text(gradient).text);
  }
  input->rank = rank + 2;
  input->dims[0] = is_spatial ? gradient->dims[0] : tn_tensor_int(sizes, 0);
  for (int i = 0; i < rank; i++) {
    input->dims[i + 1] = tn_tensor_int(sizes, is_spatial ? i : tn_window_axis(window, i));
  }
  input->dims[rank + 1] =
      is_spatial ? filter->dims[rank] : tn_tensor_int(sizes, tn_window_channel_axis(window));
  int64_t count;
  return tn_shape_count(input, &count);
}

static int64_t tap_count(const tn_convolution *sizes) {
  int64_t taps = 1;
  for (int i = 0; i < sizes->rank; i++) taps *= sizes->sweeps[i].taps;
  return taps;
}

void tn_count_convolution(const tn_call *c, const tn_convolution *sizes) {
  int64_t results = sizes->batch * sizes->outputs;
  for (int i = 0; i < sizes->rank; i++) results *= sizes->sweeps[i].output;
  tn_count_operations(c, results, tap_count(sizes) * (sizes->inputs / sizes->groups));
}

/* Steps to the next position in a box, or returns false after the last. */
static bool next_position(int64_t *position, const int64_t *sizes, int rank) {
  for (int i = rank - 1; i >= 0; i--) {
    if (++position[i] < sizes[i]) return true;
    position[i] = 0;
  }
  return false;
}

/* Padding. Copying an image once costs little beside multiplying it by a filter, and then every
 * window has the same offsets. */

typedef struct padded_image {
  const tn_tensor *tensor;
  int64_t strides[TN_MAX_RANK];
} padded_image;

/* Clears all but `size` positions along an axis, from the `first` on. */
static void clear_margins(tn_tensor *tensor, int axis, int64_t first, int64_t size) {
  const int64_t stride = tn_shape_product(&tensor->shape, axis + 1, tensor->shape.rank);
  const int64_t slice = tensor->shape.dims[axis] * stride;
  const int64_t end = (first + size) * stride;
  for (int64_t start = 0; start < tensor->count; start += slice) {
    tn_clear_elements(tensor->dtype, tn_tensor_at(tensor, start), first * stride);
    tn_clear_elements(tensor->dtype, tn_tensor_at(tensor, start + end), slice - end);
  }
}

/* Puts `before` zeros ahead of each spatial axis, and enough behind it to reach `extent`. */
static tn_status *pad_image(tn_call *c, const tn_tensor *image, const int64_t *before,
                            const int64_t *extent, padded_image *padded) {
  const int rank = image->shape.rank - 2;
  tn_shape shape = image->shape;
  for (int i = 0; i < rank; i++) {
    shape.dims[i + 1] = tn_max(shape.dims[i + 1] + before[i], extent[i]);
  }
  tn_dense_strides(&image->shape, padded->strides);
  padded->tensor = image;
  if (tn_shape_equal(&shape, &image->shape)) return NULL;

  tn_tensor *copy;
  TN_TRY(tn_temporary(c, image->dtype, &shape, &copy));
  int64_t strides[TN_MAX_RANK];
  tn_dense_strides(&shape, strides);
  int64_t origin = 0;
  for (int i = 0; i < rank; i++) {
    origin += before[i] * strides[i + 1];
    clear_margins(copy, i + 1, before[i], image->shape.dims[i + 1]);
  }
  tn_move move;
  tn_move_init(&move, image->dtype, tn_tensor_at(copy, origin), image->data);
  for (int axis = 0; axis < shape.rank; axis++) {
    tn_move_add_axis(&move, image->shape.dims[axis], strides[axis], padded->strides[axis]);
    padded->strides[axis] = strides[axis];
  }
  padded->tensor = copy;
  return tn_move_run(c->threads, &move);
}

static tn_status *pad_input(tn_call *c, const tn_convolution *sizes, const tn_tensor *input,
                            padded_image *padded) {
  int64_t before[TN_MAX_SPATIAL] = {0};
  int64_t extent[TN_MAX_SPATIAL] = {0};
  for (int i = 0; i < sizes->rank; i++) {
    const tn_sweep *sweep = &sizes->sweeps[i];
    before[i] = sweep->before;
    extent[i] = (sweep->output - 1) * sweep->stride + (sweep->taps - 1) * sweep->dilation + 1;
  }
  return pad_image(c, input, before, extent, padded);
}

/* A step that is never taken may be too long to count in elements. */
static int64_t step_of(int64_t count, int64_t step, int64_t stride) {
  return count > 1 ? step * stride : 0;
}

/* Points a product at the outputs from element `first` on, and the bias from `channel` on. */
static void aim_at(tn_gemm *gemm, tn_tensor *output, tn_epilogue epilogue, int64_t first,
                   int64_t channel) {
  gemm->output = tn_tensor_at(output, first);
  gemm->epilogue = epilogue;
  if (epilogue.bias) gemm->epilogue.bias += channel;
  if (epilogue.residual) gemm->epilogue.residual = (const float *)epilogue.residual + first;
}

/* The forward convolution. */

/* A segment for each tap, or for each run of taps that are adjacent in memory. */
static tn_status *list_windows(tn_call *c, const tn_convolution *sizes, const padded_image *image,
                               tn_gemm *gemm) {
  const tn_sweep *last = &sizes->sweeps[sizes->rank - 1];
  const bool joins = sizes->groups == 1 && last->dilation == 1;
  int64_t taps[TN_MAX_SPATIAL];
  for (int i = 0; i < sizes->rank; i++) taps[i] = sizes->sweeps[i].taps;
  if (joins) taps[sizes->rank - 1] = 1;
  gemm->segment_length = sizes->inputs / sizes->groups * (joins ? last->taps : 1);
  gemm->segment_count = tap_count(sizes);
  if (gemm->segment_count == 0) return NULL;
  if (joins) gemm->segment_count /= last->taps;

  tn_segment *segments;
  TN_TRY(tn_scratch(c, gemm->segment_count, sizeof *segments, &segments));
  gemm->segments = segments;
  int64_t tap[TN_MAX_SPATIAL] = {0};
  for (int64_t s = 0; s < gemm->segment_count; s++, next_position(tap, taps, sizes->rank)) {
    segments[s] = (tn_segment){0, s * gemm->segment_length};
    for (int i = 0; i < sizes->rank; i++) {
      segments[s].input += tap[i] * sizes->sweeps[i].dilation * image->strides[i + 1];
    }
  }
  return NULL;
}

/* For groups that do not start where panels do. `columns` is a whole number of panels. */
static tn_status *unpack(tn_call *c, int64_t depth, int64_t columns, tn_filter *filter) {
  const int64_t width = tn_panel_width(tn_cpu_isa());
  float *matrix;
  TN_TRY(tn_scratch(c, depth * columns, sizeof *matrix, &matrix));
  tn_move move;
  tn_move_init(&move, TN_FLOAT, matrix, filter->data);
  tn_move_add_axis(&move, depth, columns, width);
  tn_move_add_axis(&move, columns / width, width, depth * width);
  tn_move_add_axis(&move, width, 1, 1);
  *filter = (tn_filter){matrix, false};
  return tn_move_run(c->threads, &move);
}

tn_status *tn_convolution_as_product(tn_call *c, const tn_convolution *sizes,
                                     const tn_tensor *input, const tn_shape *output,
                                     tn_gemm *gemm) {
  padded_image image;
  TN_TRY(pad_input(c, sizes, input, &image));
  int64_t output_strides[TN_MAX_RANK];
  tn_dense_strides(output, output_strides);
  *gemm = (tn_gemm){
      .input = image.tensor->data,
      .rank = sizes->rank + 1,
      .axes = {{sizes->batch, image.strides[0], output_strides[0]}},
      .segments = &tn_whole_row,
      .columns = sizes->outputs / sizes->groups,
  };
  for (int i = 0; i < sizes->rank; i++) {
    const tn_sweep *sweep = &sizes->sweeps[i];
    const int64_t step = step_of(sweep->output, sweep->stride, image.strides[i + 1]);
    gemm->axes[i + 1] = (tn_gemm_axis){sweep->output, step, output_strides[i + 1]};
  }
  return list_windows(c, sizes, &image, gemm);
}

tn_status *tn_convolve(tn_call *c, const tn_convolution *sizes, const tn_tensor *input,
                       tn_filter filter, tn_epilogue epilogue, tn_tensor *output) {
  const tn_isa isa = tn_cpu_isa();
  tn_gemm gemm;
  TN_TRY(tn_convolution_as_product(c, sizes, input, &output->shape, &gemm));
  const char *image = gemm.input;
  const size_t group_bytes = (size_t)(sizes->inputs / sizes->groups) * tn_dtype_size(input->dtype);
  const int64_t depth = gemm.segment_count * gemm.segment_length;
  int64_t row_stride = sizes->outputs;
  if (filter.is_packed && sizes->groups > 1 && gemm.columns % tn_panel_width(isa) != 0) {
    row_stride = tn_round_up(sizes->outputs, tn_panel_width(isa));
    TN_TRY(unpack(c, depth, row_stride, &filter));
  }
  void *scratch = NULL;
  for (int64_t group = 0; group < sizes->groups; group++) {
    const int64_t channel = group * gemm.columns;
    gemm.input = image + (size_t)group * group_bytes;
    aim_at(&gemm, output, epilogue, channel, channel);
    if (filter.is_packed) {
      gemm.weights = tn_panels_packed(isa, (const float *)filter.data + channel * depth, depth);
      tn_gemm_run(isa, c->threads, &gemm);
    } else {
      const char *columns =
          (const char *)filter.data + (size_t)channel * tn_dtype_size(input->dtype);
      const tn_matrix weights = {columns, row_stride, 1};
      TN_TRY(tn_gemm_run_unpacked(c, input->dtype, &gemm, weights, depth, &scratch));
    }
  }
  return NULL;
}

/* The transposed convolution. Input pixels whose positions have the same remainders by the strides
 * are a phase. They are all reached by the same taps, so a phase is a convolution of stride 1 over
 * the gradient, and no zeros are multiplied. */

typedef struct transposed_job {
  const tn_convolution *sizes;
  padded_image gradient;
  int64_t before[TN_MAX_SPATIAL]; /* The gradient's padding. */
  int64_t input_strides[TN_MAX_RANK];
  tn_segment *segments;
} transposed_job;

static tn_status *pad_gradient(tn_call *c, const tn_tensor *gradient, transposed_job *job) {
  int64_t extent[TN_MAX_SPATIAL] = {0};
  for (int i = 0; i < job->sizes->rank; i++) {
    const tn_sweep *sweep = &job->sizes->sweeps[i];
    job->before[i] = tn_max((sweep->taps - 1) * sweep->dilation - sweep->before, 0) / sweep->stride;
    extent[i] = job->before[i] + (sweep->input - 1 + sweep->before) / sweep->stride + 1;
  }
  return pad_image(c, gradient, job->before, extent, &job->gradient);
}

/* Lists the taps that reach a phase, with the depths of one group. */
static int64_t list_taps(const transposed_job *job, const int64_t *phase, int64_t first_channel) {
  const tn_convolution *sizes = job->sizes;
  int64_t taps[TN_MAX_SPATIAL];
  for (int i = 0; i < sizes->rank; i++) taps[i] = sizes->sweeps[i].taps;
  int64_t tap[TN_MAX_SPATIAL] = {0};
  int64_t count = 0;
  for (int64_t t = 0; t < tap_count(sizes); t++, next_position(tap, taps, sizes->rank)) {
    tn_segment segment = {first_channel, t * sizes->outputs + first_channel};
    bool reaches = true;
    for (int i = 0; i < sizes->rank && reaches; i++) {
      const tn_sweep *sweep = &sizes->sweeps[i];
      const int64_t distance = phase[i] + sweep->before - tap[i] * sweep->dilation;
      reaches = distance % sweep->stride == 0;
      segment.input += (job->before[i] + distance / sweep->stride) * job->gradient.strides[i + 1];
    }
    if (reaches) job->segments[count++] = segment;
  }
  return count;
}

/* Sets a product's rows to the pixels of a phase, and returns the offset of the first. */
static int64_t place_phase(const transposed_job *job, const int64_t *phase, tn_gemm *gemm) {
  int64_t first = 0;
  gemm->rank = job->sizes->rank + 1;
  gemm->axes[0] =
      (tn_gemm_axis){job->sizes->batch, job->gradient.strides[0], job->input_strides[0]};
  for (int i = 0; i < job->sizes->rank; i++) {
    const tn_sweep *sweep = &job->sizes->sweeps[i];
    const int64_t count = tn_divide_up(sweep->input - phase[i], sweep->stride);
    const int64_t step = step_of(count, sweep->stride, job->input_strides[i + 1]);
    gemm->axes[i + 1] = (tn_gemm_axis){count, job->gradient.strides[i + 1], step};
    first += phase[i] * job->input_strides[i + 1];
  }
  return first;
}

static tn_status *pack_transposed(tn_call *c, int64_t depth, int64_t columns, tn_filter *filter) {
  const tn_isa isa = tn_cpu_isa();
  tn_packing packing = {filter->data, columns, depth, columns, NULL, NULL};
  TN_TRY(tn_scratch(c, tn_packed_size(isa, depth, columns), sizeof(float), &packing.packed));
  tn_gemm_pack(isa, c->threads, &packing);
  *filter = (tn_filter){packing.packed, true};
  return NULL;
}

tn_status *tn_convolve_transposed(tn_call *c, const tn_convolution *sizes,
                                  const tn_tensor *gradient, tn_filter filter, tn_epilogue epilogue,
                                  tn_tensor *input) {
  transposed_job job = {.sizes = sizes};
  TN_TRY(pad_gradient(c, gradient, &job));
  const int64_t depth = tap_count(sizes) * sizes->outputs;
  TN_TRY(tn_scratch(c, tap_count(sizes) + 1, sizeof *job.segments, &job.segments));
  tn_dense_strides(&input->shape, job.input_strides);
  tn_gemm gemm = {
      .input = job.gradient.tensor->data,
      .segments = job.segments,
      .segment_length = sizes->outputs / sizes->groups,
      .columns = sizes->inputs / sizes->groups,
  };
  if (input->dtype == TN_FLOAT && !filter.is_packed) {
    TN_TRY(pack_transposed(c, depth, gemm.columns, &filter));
  }

  int64_t phases[TN_MAX_SPATIAL];
  for (int i = 0; i < sizes->rank; i++) {
    phases[i] = tn_min(sizes->sweeps[i].stride, sizes->sweeps[i].input);
  }
  int64_t phase[TN_MAX_SPATIAL] = {0};
  void *scratch = NULL;
  do {
    const int64_t first = place_phase(&job, phase, &gemm);
    for (int64_t group = 0; group < sizes->groups; group++) {
      gemm.segment_count = list_taps(&job, phase, group * gemm.segment_length);
      aim_at(&gemm, input, epilogue, first + group * gemm.columns, 0);
      if (filter.is_packed) {
        gemm.weights = tn_panels_packed(tn_cpu_isa(), filter.data, depth);
        tn_gemm_run(tn_cpu_isa(), c->threads, &gemm);
      } else {
        const tn_matrix weights = {filter.data, gemm.columns, 1};
        TN_TRY(tn_gemm_run_unpacked(c, input->dtype, &gemm, weights, depth, &scratch));
      }
    }
  } while (next_position(phase, phases, sizes->rank));
  return NULL;
}

/* The filter's gradient: the windows, transposed, times the output's gradient. */

/* The output's pixels are cut into shares: several whole images, or several slices of one along the
 * first spatial axis. */
typedef struct filter_job {
  const tn_convolution *sizes;
  padded_image image;
  const tn_tensor *gradient;
  int64_t window; /* Its elements. */
  int64_t slice_positions;
  int64_t most_images;
  int64_t most_slices;
  int64_t shares;
  int64_t buffer_size;

  /* Where parts have filters of their own. */
  int64_t parts;
  int64_t worker_floats;
  float *scratch;
  float *sums;
} filter_job;

typedef struct share {
  const void *image;
  const void *gradient;
  int64_t images;
  int64_t slices;
  int64_t positions;
} share;

static tn_status *plan_shares(filter_job *job) {
  const tn_convolution *sizes = job->sizes;
  const int64_t slices = sizes->sweeps[0].output;
  job->window = tap_count(sizes) * sizes->inputs;
  job->slice_positions = tn_shape_product(&job->gradient->shape, 2, sizes->rank + 1);
  const int64_t positions =
      tn_max(SHARE_ELEMENTS / (job->window + sizes->outputs), LEAST_POSITIONS);
  const int64_t most = tn_max(positions / job->slice_positions, 1);
  job->most_slices = tn_divide_up(slices, tn_divide_up(slices, most));
  job->most_images = tn_min(tn_max(most / slices, 1), sizes->batch);
  job->shares =
      tn_divide_up(sizes->batch, job->most_images) * tn_divide_up(slices, job->most_slices);
  const int64_t padded =
      tn_round_up(job->most_images * job->most_slices * job->slice_positions, 16);
  return tn_shape_count(TN_SHAPE(job->window, padded), &job->buffer_size);
}

static share share_at(const filter_job *job, int64_t index) {
  const tn_sweep *outer = &job->sizes->sweeps[0];
  const int64_t *strides = job->image.strides;
  const int64_t per_image = tn_divide_up(outer->output, job->most_slices);
  const int64_t image = index / per_image * job->most_images;
  const int64_t slice = index % per_image * job->most_slices;
  const int64_t position = (image * outer->output + slice) * job->slice_positions;
  share part = {
      .image =
          tn_tensor_at(job->image.tensor, image * strides[0] + slice * outer->stride * strides[1]),
      .gradient = tn_tensor_at(job->gradient, position * job->sizes->outputs),
      .images = tn_min(job->most_images, job->sizes->batch - image),
      .slices = tn_min(job->most_slices, outer->output - slice),
  };
  part.positions = part.images * part.slices * job->slice_positions;
  return part;
}

/* Whether a window's elements lie in runs that are worth copying whole. */
static bool has_long_runs(const tn_convolution *sizes) {
  const tn_sweep *last = &sizes->sweeps[sizes->rank - 1];
  const bool joins = sizes->groups == 1 && last->dilation == 1;
  return sizes->inputs / sizes->groups * (joins ? last->taps : 1) >= 32;
}

/* Whether the image is a matrix of the windows as it is. */
static bool is_pointwise(const tn_convolution *sizes) {
  for (int i = 0; i < sizes->rank; i++) {
    const tn_sweep *sweep = &sizes->sweeps[i];
    if (sweep->taps != 1 || sweep->stride != 1 || sweep->input != sweep->output) return false;
  }
  return sizes->groups == 1;
}

/* Gives a matrix for each group, with a row for each tap and channel and a column for each pixel.
 */
static tn_matrix gather_windows(int threads, const filter_job *job, share part, void *buffer) {
  const tn_convolution *sizes = job->sizes;
  const padded_image *image = &job->image;
  const int64_t group_inputs = sizes->inputs / sizes->groups;
  const int64_t rows = job->window / sizes->groups;
  const tn_matrix windows =
      has_long_runs(sizes) ? (tn_matrix){buffer, 1, rows} : (tn_matrix){buffer, part.positions, 1};
  tn_move move;
  tn_move_init(&move, image->tensor->dtype, buffer, part.image);
  int64_t pixel_stride = windows.column_stride;
  int64_t tap_stride = windows.row_stride * group_inputs;
  tn_move_add_axis(&move, group_inputs, windows.row_stride, 1);
  for (int i = sizes->rank - 1; i >= 0; i--) {
    const tn_sweep *sweep = &sizes->sweeps[i];
    const int64_t size = i == 0 ? part.slices : sweep->output;
    const int64_t stride = image->strides[i + 1];
    tn_move_add_axis(&move, size, pixel_stride, step_of(size, sweep->stride, stride));
    tn_move_add_axis(&move, sweep->taps, tap_stride, step_of(sweep->taps, sweep->dilation, stride));
    pixel_stride *= size;
    tap_stride *= sweep->taps;
  }
  tn_move_add_axis(&move, part.images, pixel_stride, image->strides[0]);
  tn_move_add_axis(&move, sizes->groups, rows * part.positions, group_inputs);
  tn_status_free(tn_move_run(threads, &move)); /* Numbers cannot fail to move. */
  return windows;
}

/* Adds the share of `positions` output pixels to the filter, or if it `is_first` writes it. */
static tn_status *add_share(tn_call *c, const tn_convolution *sizes, tn_matrix windows,
                            const void *gradient, int64_t positions, bool is_first,
                            tn_tensor *filter) {
  const int64_t rows = filter->count / sizes->outputs;
  const int64_t group_outputs = sizes->outputs / sizes->groups;
  const tn_batch_axis groups = {sizes->groups, rows * positions, group_outputs, group_outputs};
  const tn_product product = {
      .dtype = filter->dtype,
      .rows = rows,
      .depth = positions,
      .columns = group_outputs,
      .a = windows,
      .b = {gradient, sizes->outputs, 1},
      .output = filter->data,
      .output_stride = sizes->outputs,
      .accumulates = !is_first,
      .batch_rank = 1,
      .batch = &groups,
  };
  return tn_product_run(c, &product);
}

static tn_status *add_shares(tn_call *c, const filter_job *job, tn_tensor *filter) {
  void *buffer;
  TN_TRY(tn_scratch(c, job->buffer_size, tn_dtype_size(filter->dtype), &buffer));
  for (int64_t i = 0; i < job->shares; i++) {
    const share part = share_at(job, i);
    const tn_matrix windows = gather_windows(c->threads, job, part, buffer);
    TN_TRY(add_share(c, job->sizes, windows, part.gradient, part.positions, i == 0, filter));
  }
  return NULL;
}

static tn_multiplication multiplication_for(const filter_job *job, share part, tn_matrix windows) {
  const int64_t outputs = job->sizes->outputs;
  const bool is_transposed = windows.column_stride != 1;
  return (tn_multiplication){
      .rows = job->window,
      .depth = part.positions,
      .columns = outputs,
      .a = {windows.data, is_transposed ? windows.column_stride : windows.row_stride,
            .is_transposed = is_transposed},
      .b = {.data = part.gradient, .stride = outputs},
      .output_stride = outputs,
  };
}

static void sum_parts(void *context, int64_t begin, int64_t end, int worker) {
  const filter_job *job = context;
  float *buffer = job->scratch + worker * job->worker_floats;
  for (int64_t index = begin; index < end; index++) {
    const tn_range shares = tn_part_of((tn_range){0, job->shares}, 1, job->parts, index);
    for (int64_t i = 0; i < shares.count; i++) {
      const share part = share_at(job, shares.first + i);
      tn_multiplication product =
          multiplication_for(job, part, gather_windows(1, job, part, buffer));
      product.output = job->sums + index * job->window * job->sizes->outputs;
      if (i > 0) product.epilogue.residual = product.output;
      tn_multiplication_run(tn_cpu_isa(), 1, &product, buffer + job->buffer_size);
    }
  }
}

/* A small filter is too little for threads to divide, so each part of the shares has its own. */
static tn_status *add_shares_in_parts(tn_call *c, filter_job *job, tn_tensor *filter) {
  job->parts = tn_min(job->shares, MOST_PARTS);
  job->worker_floats =
      job->buffer_size + tn_multiplication_most_scratch(tn_cpu_isa(), job->sizes->outputs);
  TN_TRY(tn_scratch(c, job->worker_floats * c->threads, sizeof(float), &job->scratch));
  TN_TRY(tn_scratch(c, filter->count * job->parts, sizeof(float), &job->sums));
  tn_parallel_for(c->threads, job->parts, 1, sum_parts, job);
  tn_sum_parts(job->sums, job->parts, filter->count, filter->data);
  return NULL;
}

tn_status *tn_convolve_for_filter(tn_call *c, const tn_convolution *sizes, const tn_tensor *input,
                                  const tn_tensor *gradient, tn_tensor *filter) {
  if (gradient->count == 0) {
    tn_clear_elements(filter->dtype, filter->data, filter->count);
    return NULL;
  }
  if (is_pointwise(sizes)) {
    return add_share(c, sizes, (tn_matrix){input->data, 1, sizes->inputs}, gradient->data,
                     input->count / sizes->inputs, true, filter);
  }
  filter_job job = {.sizes = sizes, .gradient = gradient};
  TN_TRY(pad_input(c, sizes, input, &job.image));
  TN_TRY(plan_shares(&job));
  const bool is_small = filter->dtype == TN_FLOAT && sizes->groups == 1 &&
                        filter->count <= MOST_PARTED_WEIGHTS && job.shares >= MOST_PARTS / 2;
  return is_small ? add_shares_in_parts(c, &job, filter) : add_shares(c, &job, filter);
}
