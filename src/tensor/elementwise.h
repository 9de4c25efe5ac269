/* Functions of one or two elements, applied to runs of elements of any numeric dtype.
 *
 * A function has loops for a few types only. Other dtypes are converted, a tile at a time, to the
 * narrowest type that has a loop and holds all their values: half to float or else double, int8 to
 * int32 or else int64. Bools count as uint8. */
#ifndef TENON_TENSOR_ELEMENTWISE_H
#define TENON_TENSOR_ELEMENTWISE_H

#include "compute/elementwise.h"
#include "tensor/tensor.h"

typedef enum tn_loop_type {
  TN_U8,
  TN_I32,
  TN_I64,
  TN_U64,
  TN_F32,
  TN_F64,
  TN_C64,
  TN_C128,
  TN_LOOP_TYPES,
} tn_loop_type;

/* The output may be an input, but does not overlap one otherwise. */
typedef void tn_unary_loop(const void *input, void *output, int64_t count);
typedef void tn_binary_loop(const void *left, const void *right, void *output, int64_t count);

/* Names a routine of tn_elementwise(), which then serves floats in place of a loop. */
#define TN_TUNED(routine) (offsetof(tn_elementwise_routines, routine) + 1)

typedef struct tn_unary {
  tn_unary_loop *loops[TN_LOOP_TYPES];
  size_t tuned; /* TN_TUNED(...), or 0. */
  /* These stand in for the F64 and C128 loops where a call per element costs little. */
  double (*of_real)(double);
  double _Complex (*of_complex)(double _Complex);
  bool is_predicate; /* The results are bools. */
  float nanoseconds; /* Per element, roughly; 0 if memory sets the pace. */
} tn_unary;

typedef struct tn_binary {
  tn_binary_loop *loops[TN_LOOP_TYPES];
  size_t tuned;
  double (*of_real)(double, double);
  double _Complex (*of_complex)(double _Complex, double _Complex);
  bool is_predicate;
  float nanoseconds;
} tn_binary;

/* For `loops`: the instances of a loop that tensor/each_loop_type.inc made. */
#define TN_INTEGER_LOOPS(name) \
  [TN_U8] = name##_u8, [TN_I32] = name##_i32, [TN_I64] = name##_i64, [TN_U64] = name##_u64
#define TN_FLOAT_LOOPS(name) [TN_F32] = name##_f32, [TN_F64] = name##_f64
#define TN_COMPLEX_LOOPS(name) [TN_C64] = name##_c64, [TN_C128] = name##_c128
#define TN_REAL_LOOPS(name) TN_INTEGER_LOOPS(name), TN_FLOAT_LOOPS(name)
#define TN_NUMBER_LOOPS(name) TN_REAL_LOOPS(name), TN_COMPLEX_LOOPS(name)

/* The narrowest loop type that holds a dtype's values; TN_LOOP_TYPES if it is not numeric. */
tn_loop_type tn_loop_type_of(tn_dtype dtype);

/* That type's dtype; for bools, TN_BOOL. */
tn_dtype tn_working_dtype(tn_dtype dtype);

bool tn_binary_serves(const tn_binary *function, tn_dtype dtype);

/* On the calling thread. The function serves `dtype`; the output may be an input. */
void tn_unary_apply(const tn_unary *function, tn_dtype dtype, const void *input, void *output,
                    int64_t count);
void tn_binary_apply(const tn_binary *function, tn_dtype dtype, const void *left, const void *right,
                     void *output, int64_t count);

/* On whole tensors and the thread pool. The operands of a binary function have one dtype, and
 * broadcast to the output's shape. The output may be an input. */
void tn_map_unary(int threads, const tn_unary *function, const tn_tensor *input, tn_tensor *output);
void tn_map_binary(int threads, const tn_binary *function, const tn_tensor *left,
                   const tn_tensor *right, tn_tensor *output);

#endif
