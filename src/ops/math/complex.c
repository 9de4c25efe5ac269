/* Complex numbers and their parts. */
#include <complex.h>
#include <math.h>

#include "ops/math/common.h"
#include "tensor/broadcast.h"

static tn_dtype part_dtype(tn_dtype dtype) {
  return dtype == TN_COMPLEX64 ? TN_FLOAT : TN_DOUBLE;
}

static tn_status *check_pair(tn_dtype whole, tn_dtype part) {
  if (part == part_dtype(whole)) return NULL;
  return tn_error(TN_NOT_FOUND, "the parts of a %s are %s, not %s; change attr Tout",
                  tn_dtype_name(whole), tn_dtype_name(part_dtype(whole)), tn_dtype_name(part));
}

static tn_status *join_prepare(tn_kernel *kernel) {
  return check_pair(tn_attr_type(kernel->attrs, "Tout"), tn_attr_type(kernel->attrs, "T"));
}

static tn_status *part_prepare(tn_kernel *kernel) {
  return check_pair(tn_attr_type(kernel->attrs, "T"), tn_attr_type(kernel->attrs, "Tout"));
}

static void join_floats(void *context, const tn_runs *runs) {
  (void)context;
  const float *real = runs->operands[0], *imaginary = runs->operands[1];
  float complex *z = runs->output;
  for (int64_t i = 0; i < runs->count; i++) z[i] = __builtin_complex(real[i], imaginary[i]);
}

static void join_doubles(void *context, const tn_runs *runs) {
  (void)context;
  const double *real = runs->operands[0], *imaginary = runs->operands[1];
  double complex *z = runs->output;
  for (int64_t i = 0; i < runs->count; i++) z[i] = __builtin_complex(real[i], imaginary[i]);
}

static tn_status *join_run(tn_call *c) {
  const tn_tensor *real = tn_input(c, 0), *imaginary = tn_input(c, 1);
  const bool is_single = real->dtype == TN_FLOAT;
  tn_broadcast job = {.operands = {real, imaginary},
                      .task = is_single ? join_floats : join_doubles};
  TN_TRY(tn_output_broadcast(c, is_single ? TN_COMPLEX64 : TN_COMPLEX128, real, imaginary,
                             &job.output));
  tn_broadcast_run(c->threads, &job);
  return NULL;
}

static tn_status *join_grad(tn_grad *g) {
  tn_value dz = tn_grad_upstream(g, 0);
  const tn_attrs attrs = TN_ATTRS(tn_type_attr("Tout", part_dtype(tn_value_dtype(dz))));
  TN_TRY(tn_grad_set_operand(g, 0, tn_emit(g, "Real", TN_VALUES(dz), attrs)));
  return tn_grad_set_operand(g, 1, tn_emit(g, "Imag", TN_VALUES(dz), attrs));
}

typedef struct part {
  double (*of)(double complex z);
  float nanoseconds;
} part;

static double real_part(double complex z) {
  return creal(z);
}

static double imaginary_part(double complex z) {
  return cimag(z);
}

/* hypot is slow, and needed only where the squares leave the range of doubles. */
static double magnitude(double complex z) {
  const double square = creal(z) * creal(z) + cimag(z) * cimag(z);
  return square > 1e-290 && square < 1e290 ? sqrt(square) : cabs(z);
}

static void take_parts(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const tn_call *c = context;
  const part *wanted = tn_variant(c);
  if (tn_input(c, 0)->dtype == TN_COMPLEX64) {
    const float complex *z = tn_input(c, 0)->data;
    float *y = c->outputs[0]->data;
    for (int64_t i = begin; i < end; i++) y[i] = (float)wanted->of(z[i]);
  } else {
    const double complex *z = tn_input(c, 0)->data;
    double *y = c->outputs[0]->data;
    for (int64_t i = begin; i < end; i++) y[i] = wanted->of(z[i]);
  }
}

static tn_status *part_run(tn_call *c) {
  const tn_tensor *z = tn_input(c, 0);
  const part *wanted = tn_variant(c);
  tn_tensor *y;
  TN_TRY(tn_output(c, 0, part_dtype(z->dtype), &z->shape, &y));
  tn_share_elements(c->threads, z->count, wanted->nanoseconds, take_parts, c);
  return NULL;
}

/* The upstream gradient as a real or an imaginary number of the input's dtype. */
static tn_value emit_upstream(tn_grad *g, bool is_imaginary) {
  tn_value dy = tn_grad_upstream(g, 0), zero = tn_emit_number(g, dy, 0);
  const tn_attrs attrs = TN_ATTRS(tn_type_attr("Tout", tn_value_dtype(tn_grad_input(g, 0))));
  return tn_emit(g, "Complex", is_imaginary ? TN_VALUES(zero, dy) : TN_VALUES(dy, zero), attrs);
}

static tn_status *real_grad(tn_grad *g) {
  return tn_grad_set(g, 0, emit_upstream(g, false));
}

static tn_status *imaginary_grad(tn_grad *g) {
  return tn_grad_set(g, 0, emit_upstream(g, true));
}

static tn_status *magnitude_grad(tn_grad *g) {
  tn_value direction = tn_emit1(g, "Sign", tn_grad_input(g, 0));
  return tn_grad_set(g, 0, tn_emit2(g, "Mul", emit_upstream(g, false), direction));
}

static tn_status *angle_grad(tn_grad *g) {
  tn_value conjugate = tn_emit_conj(g, tn_grad_input(g, 0));
  return tn_grad_set(g, 0, tn_emit2(g, "RealDiv", emit_upstream(g, true), conjugate));
}

static double complex conjugate_of(double complex z) {
  return conj(z);
}

static const tn_unary conjugate = {.of_complex = conjugate_of, .nanoseconds = 1};

static tn_status *conjugate_grad(tn_grad *g) {
  return tn_grad_set(g, 0, tn_emit_conj(g, tn_grad_upstream(g, 0)));
}

#define PART_OP(op_name, function, cost)                                                        \
  .name = (op_name), .variant = &(const part){(function), (cost)}, .shape = tn_infer_unchanged, \
  .prepare = part_prepare, .run = part_run

const tn_op tn_complex_ops[] = {
    {TN_BINARY_OP("Complex", 0, NULL, join_run), .prepare = join_prepare,
     TN_GRADIENT(join_grad, 0)},
    {PART_OP("Real", real_part, 1), TN_GRADIENT(real_grad, 0)},
    {PART_OP("Imag", imaginary_part, 1), TN_GRADIENT(imaginary_grad, 0)},
    {PART_OP("ComplexAbs", magnitude, 3), TN_GRADIENT(magnitude_grad, TN_KEEP_INPUT(0))},
    {PART_OP("Angle", carg, 20), TN_GRADIENT(angle_grad, TN_KEEP_INPUT(0))},
    {TN_UNARY_OP("Conj", TN_COMPLEXES, &conjugate), TN_GRADIENT(conjugate_grad, 0)},
    {0},
};
