/* Convolutions and their two adjoints as matrix products, on tensors with the channels last. */
#ifndef TENON_OPS_DENSE_CONVOLVE_H
#define TENON_OPS_DENSE_CONVOLVE_H

#include "compute/gemm.h"
#include "kernel/call.h"
#include "kernel/window.h"

/* The sizes of a convolution, named as the forward one sees them. */
typedef struct tn_convolution {
  int rank; /* Spatial. */
  tn_sweep sweeps[TN_MAX_SPATIAL];
  int64_t batch;
  int64_t groups;
  int64_t inputs; /* Channels, of all the groups. */
  int64_t outputs;
} tn_convolution;

/* Checks an input's shape, with the channels last, against a filter's, [taps..., inputs of a group,
 * outputs], and gives the output's. */
tn_status *tn_convolution_measure(const tn_window *window, const tn_shape *input,
                                  const tn_shape *filter, tn_convolution *sizes, tn_shape *output);

/* The same for an adjoint, whose `gradient` must have the output's shape. */
tn_status *tn_convolution_measure_adjoint(const tn_window *window, const tn_shape *input,
                                          const tn_shape *filter, const tn_shape *gradient,
                                          tn_convolution *sizes);

/* The shape, with the channels last, that the first operand of a transposed convolution spells: all
 * of it, or only the spatial sizes. */
tn_status *tn_convolution_input_shape(const tn_window *window, const tn_tensor *sizes,
                                      const tn_shape *filter, const tn_shape *gradient,
                                      tn_shape *input);

/* Reads the attrs for a kernel, which refuses steps along the batch and the channels. */
tn_status *tn_convolution_read(tn_attrs attrs, int spatial_rank, tn_window *window);

/* As tn_count_operations; each adjoint does as much. */
void tn_count_convolution(const tn_call *c, const tn_convolution *sizes);

/* A filter as a matrix, with a row for each tap and each channel that is summed over. */
typedef struct tn_filter {
  const void *data;
  bool is_packed;
} tn_filter;

/* In these, all tensors have one dtype that tn_product_dtype gives, and the result is not empty. */

/* Describes the first group as a product, all but its weights, its output and its epilogue. */
tn_status *tn_convolution_as_product(tn_call *c, const tn_convolution *sizes,
                                     const tn_tensor *input, const tn_shape *output, tn_gemm *gemm);

tn_status *tn_convolve(tn_call *c, const tn_convolution *sizes, const tn_tensor *input,
                       tn_filter filter, tn_epilogue epilogue, tn_tensor *output);

/* The filter's last two axes have been swapped. All groups have the same bias. */
tn_status *tn_convolve_transposed(tn_call *c, const tn_convolution *sizes,
                                  const tn_tensor *gradient, tn_filter filter, tn_epilogue epilogue,
                                  tn_tensor *input);

tn_status *tn_convolve_for_filter(tn_call *c, const tn_convolution *sizes, const tn_tensor *input,
                                  const tn_tensor *gradient, tn_tensor *filter);

#endif
