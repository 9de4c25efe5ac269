/* Logic, on bools and on the bits of integers. */
#include "ops/math/common.h"

#define LOOPS "ops/math/bitwise.inc"
#include "tensor/each_loop_type.inc"

static void negate_bools(const void *input, void *output, int64_t count) {
  const uint8_t *x = input;
  uint8_t *y = output;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) y[i] = x[i] == 0;
}

static const tn_unary logical_not = {.loops[TN_U8] = negate_bools};
static const tn_unary invert = {.loops = {TN_INTEGER_LOOPS(invert)}};
static const tn_binary bitwise_and = {.loops = {TN_INTEGER_LOOPS(and)}};
static const tn_binary bitwise_or = {.loops = {TN_INTEGER_LOOPS(or)}};
static const tn_binary bitwise_xor = {.loops = {TN_INTEGER_LOOPS(xor)}};
static const tn_binary shift_left = {.loops = {TN_INTEGER_LOOPS(shift_left)}};
static const tn_binary shift_right = {.loops = {TN_INTEGER_LOOPS(shift_right)}};

/* A distance is first brought into [0, width - 1]. */
static tn_status *shift_run(tn_call *c) {
  const tn_tensor *x = tn_input(c, 0), *distance = tn_input(c, 1);
  tn_tensor *least, *most, *limited;
  TN_TRY(tn_temporary_number(c, x->dtype, 0, &least));
  TN_TRY(tn_temporary_number(c, x->dtype, 8 * (double)tn_dtype_size(x->dtype) - 1, &most));
  TN_TRY(tn_temporary(c, x->dtype, &distance->shape, &limited));
  tn_map_binary(c->threads, &tn_maximum, distance, least, limited);
  tn_map_binary(c->threads, &tn_minimum, limited, most, limited);
  return tn_output_binary(c, tn_variant(c), x, limited);
}

static tn_status *population_count_run(tn_call *c) {
  const tn_tensor *x = tn_input(c, 0);
  tn_tensor *y;
  TN_TRY(tn_output(c, 0, TN_UINT8, &x->shape, &y));
  const uint64_t own_bits = UINT64_MAX >> (64 - 8 * tn_dtype_size(x->dtype));
  uint8_t *counts = y->data;
  for (int64_t i = 0; i < x->count; i++) {
    counts[i] = (uint8_t)__builtin_popcountll((uint64_t)tn_tensor_int(x, i) & own_bits);
  }
  return NULL;
}

const tn_op tn_bitwise_ops[] = {
    {TN_UNARY_OP("LogicalNot", 0, &logical_not), TN_FLAT},
    {TN_BINARY_OP("LogicalAnd", 0, &tn_minimum, tn_binary_run), TN_FLAT},
    {TN_BINARY_OP("LogicalOr", 0, &tn_maximum, tn_binary_run), TN_FLAT},
    {TN_UNARY_OP("Invert", 0, &invert), TN_FLAT},
    {TN_BINARY_OP("BitwiseAnd", 0, &bitwise_and, tn_binary_run), TN_FLAT},
    {TN_BINARY_OP("BitwiseOr", 0, &bitwise_or, tn_binary_run), TN_FLAT},
    {TN_BINARY_OP("BitwiseXor", 0, &bitwise_xor, tn_binary_run), TN_FLAT},
    {TN_BINARY_OP("LeftShift", 0, &shift_left, shift_run), TN_FLAT},
    {TN_BINARY_OP("RightShift", 0, &shift_right, shift_run), TN_FLAT},
    {.name = "PopulationCount", .shape = tn_infer_unchanged, .run = population_count_run, TN_FLAT},
    {0},
};
