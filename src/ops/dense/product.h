/* Matrix products of operands in any layout: what MatMul, Einsum and the convolutions share. */
#ifndef TENON_OPS_DENSE_PRODUCT_H
#define TENON_OPS_DENSE_PRODUCT_H

#include "compute/multiply.h"
#include "kernel/call.h"

/* The dtype in which products of `dtype` are computed: floats for halves, and so on. */
tn_dtype tn_product_dtype(tn_dtype dtype);

/* _BiasedMatMul and _BiasedConv2D are the ops of those names on floats, then a BiasAdd of a third
 * input, then a ReLU if the attr `rectifies` is set. This gives the last two as an epilogue, which
 * is empty for any other op, or if the bias does not suit the result. */
tn_epilogue tn_fused_bias(const tn_call *c, int64_t columns);

/* For that last case: sets the output as the unfused ops would, or gives their error. */
tn_status *tn_add_bias_apart(tn_call *c, const tn_tensor *product);

typedef struct tn_matrix {
  const void *data;
  int64_t row_stride;
  int64_t column_stride;
} tn_matrix;

typedef struct tn_batch_axis {
  int64_t size;
  int64_t a_stride;
  int64_t b_stride;
  int64_t output_stride;
} tn_batch_axis;

/* A batch of products a * b. Strides count elements. The output is not empty. */
typedef struct tn_product {
  tn_dtype dtype; /* One that tn_product_dtype gives. */
  int64_t rows;
  int64_t depth;
  int64_t columns;
  tn_matrix a;
  tn_matrix b;
  void *output;
  int64_t output_stride; /* Between rows. */
  bool accumulates;      /* Adds to the output. */
  tn_epilogue epilogue;  /* For floats, with no residual; its activation is a clamp. */
  int batch_rank;
  const tn_batch_axis *batch;
} tn_product;

tn_status *tn_product_run(tn_call *c, const tn_product *product);

/* For one product of floats, whose operands are stored plain or transposed. */
tn_multiplication tn_multiplication_of(const tn_product *product);

/* Runs a product that has no batch, and so is worth searching for zeros. One that has a sink must
 * have its columns as its output's stride. If it fails, the sink has had nothing. */
tn_status *tn_multiply_alone(tn_call *c, tn_multiplication job);

/* Runs `gemm` with the `depth` rows of a matrix as its weights. If they are worth packing, that is
 * done in *scratch, which is allocated if it is NULL, so that calls of one size can share it. */
tn_status *tn_gemm_run_unpacked(tn_call *c, tn_dtype dtype, tn_gemm *gemm, tn_matrix weights,
                                int64_t depth, void **scratch);

#endif
