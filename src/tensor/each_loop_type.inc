/* Includes the file that LOOPS names once per tn_loop_type, with these defined:
 *   T         the element
 *   W         the type to add and multiply in: unsigned for integers, so that they wrap
 *   NAME(x)   x with the type's suffix
 *   KIND      one of the four below */
#include <stdint.h>

#define UNSIGNED_KIND 1
#define SIGNED_KIND 2
#define FLOAT_KIND 3
#define COMPLEX_KIND 4
#define IS_INTEGER (KIND <= SIGNED_KIND)
#define IS_REAL (KIND != COMPLEX_KIND)

#define T uint8_t
#define W uint32_t
#define NAME(x) x##_u8
#define KIND UNSIGNED_KIND
#include "tensor/one_loop_type.inc"

#define T int32_t
#define W uint32_t
#define NAME(x) x##_i32
#define KIND SIGNED_KIND
#include "tensor/one_loop_type.inc"

#define T int64_t
#define W uint64_t
#define NAME(x) x##_i64
#define KIND SIGNED_KIND
#include "tensor/one_loop_type.inc"

#define T uint64_t
#define W uint64_t
#define NAME(x) x##_u64
#define KIND UNSIGNED_KIND
#include "tensor/one_loop_type.inc"

#define T float
#define W float
#define NAME(x) x##_f32
#define KIND FLOAT_KIND
#include "tensor/one_loop_type.inc"

#define T double
#define W double
#define NAME(x) x##_f64
#define KIND FLOAT_KIND
#include "tensor/one_loop_type.inc"

#define T float _Complex
#define W float _Complex
#define NAME(x) x##_c64
#define KIND COMPLEX_KIND
#include "tensor/one_loop_type.inc"

#define T double _Complex
#define W double _Complex
#define NAME(x) x##_c128
#define KIND COMPLEX_KIND
#include "tensor/one_loop_type.inc"

#undef LOOPS
