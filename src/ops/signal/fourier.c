/* Fourier transforms over the last one, two or three axes. */
#include <inttypes.h>

#include "compute/fft.h"
#include "kernel/op.h"

enum { MAX_AXES = 3 };

typedef struct transform {
  int axes;
  bool is_real;
  bool is_inverse;
} transform;

/* The names spell it: [I][R]FFT[2D|3D]. */
static transform transform_named(const char *op_name) {
  const char *digit = strpbrk(op_name, "23");
  return (transform){digit ? *digit - '0' : 1, strchr(op_name, 'R') != NULL, op_name[0] == 'I'};
}

static tn_status *check_lengths_shape(transform kind, const tn_shape *shape) {
  if (tn_shape_compatible(shape, TN_SHAPE(kind.axes))) return NULL;
  return tn_invalid("fft_length must have shape [%d], not %s", kind.axes,
                    tn_shape_text(shape).text);
}

/* Gives the last axes of `shape` the sizes that the result of a real transform has. */
static tn_status *apply_lengths(transform kind, const tn_tensor *lengths, tn_shape *shape) {
  for (int i = 0; i < kind.axes; i++) {
    const int64_t length = tn_tensor_int(lengths, i);
    if (length < 0) return tn_invalid("fft_length holds %" PRId64 ", which is negative", length);
    const bool is_halved = !kind.is_inverse && i == kind.axes - 1 && length > 0;
    shape->dims[shape->rank - kind.axes + i] = is_halved ? length / 2 + 1 : length;
  }
  return NULL;
}

static tn_status *fourier_shape(tn_infer *c) {
  const transform kind = transform_named(c->op_name);
  TN_TRY(tn_infer_check_rank(c, 0, kind.axes, TN_MAX_RANK));
  tn_shape shape = *tn_infer_input(c, 0);
  if (!kind.is_real) return tn_infer_set(c, 0, &shape);

  TN_TRY(check_lengths_shape(kind, tn_infer_input(c, 1)));
  if (shape.rank == TN_UNKNOWN_RANK) return NULL;
  for (int i = 1; i <= kind.axes; i++) shape.dims[shape.rank - i] = TN_UNKNOWN_DIM;
  const tn_tensor *lengths = tn_infer_constant(c, 1);
  if (lengths) TN_TRY(apply_lengths(kind, lengths, &shape));
  return tn_infer_set(c, 0, &shape);
}

typedef struct fourier {
  transform kind;
  tn_dtype real;
  tn_dtype complex;
} fourier;

static tn_status *fourier_prepare(tn_kernel *kernel) {
  fourier *state = kernel->state;
  state->kind = transform_named(kernel->op->name);
  state->complex = tn_attr_type(kernel->attrs, "Tcomplex");
  state->real = state->complex == TN_COMPLEX64 ? TN_FLOAT : TN_DOUBLE;
  if (state->kind.is_real && tn_attr_type(kernel->attrs, "Treal") != state->real) {
    return tn_invalid("Treal must be %s, to go with %s", tn_dtype_name(state->real),
                      tn_dtype_name(state->complex));
  }
  return NULL;
}

/* The output's shape, and the length of the signal along each axis. */
static tn_status *measure(const tn_call *c, transform kind, tn_shape *shape, int64_t *lengths) {
  const tn_shape *input = &tn_input(c, 0)->shape;
  const int first = input->rank - kind.axes;
  if (first < 0) {
    return tn_invalid("the input needs a rank of at least %d, but has shape %s", kind.axes,
                      tn_shape_text(input).text);
  }
  *shape = *input;
  memcpy(lengths, input->dims + first, (size_t)kind.axes * sizeof *lengths);
  if (!kind.is_real) return NULL;

  TN_TRY(check_lengths_shape(kind, &tn_input(c, 1)->shape));
  TN_TRY(apply_lengths(kind, tn_input(c, 1), shape));
  for (int i = 0; i < kind.axes; i++) {
    lengths[i] = tn_tensor_int(tn_input(c, 1), i);
    const int64_t needed = kind.is_inverse && i == kind.axes - 1 ? lengths[i] / 2 + 1 : lengths[i];
    if (input->dims[first + i] != 0 && input->dims[first + i] < needed) {
      return tn_invalid("axis %d of the input %s needs at least %" PRId64 " elements; pad it",
                        first + i, tn_shape_text(input).text, needed);
    }
  }
  return NULL;
}

/* `fft` gives the kind and the length. The result goes to `output` if it has that type and size. */
static tn_status *transform_axis(tn_call *c, tn_fft fft, int axis, tn_tensor *output,
                                 const tn_tensor **value) {
  const fourier *state = tn_state(c);
  tn_shape shape = (*value)->shape;
  fft.is_double = state->real == TN_DOUBLE;
  fft.outer = tn_shape_product(&shape, 0, axis);
  fft.input_length = shape.dims[axis];
  fft.inner = tn_shape_product(&shape, axis + 1, shape.rank);
  shape.dims[axis] = tn_fft_output_length(&fft);

  const tn_dtype dtype = fft.is_real && fft.is_inverse ? state->real : state->complex;
  tn_tensor *result = output;
  if (dtype != output->dtype || !tn_shape_equal(&shape, &output->shape)) {
    TN_TRY(tn_temporary(c, dtype, &shape, &result));
  }
  fft.input = (*value)->data;
  fft.output = result->data;
  void *scratch;
  TN_TRY(
      tn_scratch(c, tn_fft_scratch_size(c->threads, &fft), tn_dtype_size(state->real), &scratch));
  tn_fft_run(c->threads, &fft, scratch);
  *value = result;
  return NULL;
}

static tn_status *fourier_run(tn_call *c) {
  const fourier *state = tn_state(c);
  const transform kind = state->kind;
  const tn_tensor *value = tn_input(c, 0);
  tn_shape shape;
  int64_t lengths[MAX_AXES];
  TN_TRY(measure(c, kind, &shape, lengths));
  const tn_dtype dtype = kind.is_real && kind.is_inverse ? state->real : state->complex;
  tn_tensor *output;
  if (value->count == 0) return tn_output_zeros(c, 0, dtype, &shape, &output);
  TN_TRY(tn_output(c, 0, dtype, &shape, &output));

  /* The last axis is where a signal is real, so it comes first, or in an inverse, last. */
  for (int turn = 0; turn < kind.axes && output->count > 0; turn++) {
    const int i = kind.is_inverse ? turn : kind.axes - 1 - turn;
    const tn_fft fft = {.is_real = kind.is_real && i == kind.axes - 1,
                        .is_inverse = kind.is_inverse,
                        .length = lengths[i]};
    TN_TRY(transform_axis(c, fft, shape.rank - kind.axes + i, output, &value));
  }
  return NULL;
}

static tn_value emit_vector(tn_grad *g, int64_t element) {
  return tn_emit_ints(g, &element, 1);
}

/* vector[begin:end]; an `end` of 0 means all the rest. */
static tn_value emit_slice(tn_grad *g, tn_value vector, int begin, int end) {
  return tn_emit(g, "StridedSlice",
                 TN_VALUES(vector, emit_vector(g, begin), emit_vector(g, end), emit_vector(g, 1)),
                 TN_ATTRS(tn_int_attr("end_mask", end == 0)));
}

/* Appends zeros along each axis. */
static tn_value emit_padded(tn_grad *g, tn_value x, tn_value shape) {
  tn_value after = tn_emit2(g, "Sub", shape, tn_emit_shape(g, x));
  tn_value paddings = tn_emit(g, "Pack", TN_VALUES(tn_emit1(g, "ZerosLike", after), after),
                              TN_ATTRS(tn_int_attr("axis", 1)));
  return tn_emit2(g, "Pad", x, paddings);
}

/* The number of points in one transform of a signal of that shape. */
static tn_value emit_size(tn_grad *g, tn_value shape, int axes, tn_dtype dtype) {
  tn_value size = tn_emit2(g, "Prod", emit_slice(g, shape, -axes, 0), tn_emit_int(g, 0));
  return tn_emit_cast(g, size, dtype);
}

/* The adjoint of a complex transform. */
static tn_value emit_adjoint(tn_grad *g, transform kind, tn_value x) {
  static const char *const forward[] = {"FFT", "FFT2D", "FFT3D"};
  static const char *const inverse[] = {"IFFT", "IFFT2D", "IFFT3D"};
  tn_value size = emit_size(g, tn_emit_shape(g, x), kind.axes, tn_value_dtype(x));
  if (kind.is_inverse) return tn_emit2(g, "RealDiv", tn_emit1(g, forward[kind.axes - 1], x), size);
  return tn_emit2(g, "Mul", tn_emit1(g, inverse[kind.axes - 1], x), size);
}

/* A real transform is a complex one of which some bins are dropped. */
static tn_value emit_real_adjoint(tn_grad *g, transform kind, tn_value upstream) {
  tn_value batch = emit_slice(g, tn_emit_shape(g, upstream), 0, -kind.axes);
  tn_value whole = tn_emit3(g, "ConcatV2", batch, tn_grad_input(g, 1), tn_emit_int(g, 0));
  tn_value signal = emit_adjoint(g, kind, emit_padded(g, upstream, whole));
  return tn_emit(g, "Real", TN_VALUES(signal),
                 TN_ATTRS(tn_type_attr("Tout", tn_attr_type(tn_grad_attrs(g), "Treal"))));
}

/* A bin counts twice unless it is its own mirror image. */
static tn_value emit_inverse_real_adjoint(tn_grad *g, transform kind, tn_value upstream) {
  static const char *const forward[] = {"RFFT", "RFFT2D", "RFFT3D"};
  const tn_dtype dtype = tn_attr_type(tn_grad_attrs(g), "Tcomplex");
  tn_value lengths = tn_grad_input(g, 1), one = tn_emit_int(g, 1), two = tn_emit_int(g, 2);
  tn_value length = emit_size(g, lengths, 1, TN_INT32);
  tn_value doubled =
      tn_emit3(g, "Range", tn_emit_int(g, 0), tn_emit2(g, "AddV2", length, one), two);
  tn_value is_alone =
      tn_emit2(g, "Equal", tn_emit2(g, "FloorMod", doubled, length), tn_emit_int(g, 0));
  tn_value counts = tn_emit_cast(g, tn_emit3(g, "SelectV2", is_alone, one, two), dtype);
  tn_value weights = tn_emit2(g, "RealDiv", counts, emit_size(g, lengths, kind.axes, dtype));
  tn_value bins =
      tn_emit(g, forward[kind.axes - 1], TN_VALUES(upstream, lengths), tn_grad_attrs(g));
  return tn_emit2(g, "Mul", bins, weights);
}

static tn_status *fourier_grad(tn_grad *g) {
  const transform kind = transform_named(tn_grad_op_name(g));
  tn_value upstream = tn_grad_upstream(g, 0);
  if (!kind.is_real) return tn_grad_set(g, 0, emit_adjoint(g, kind, upstream));
  tn_value used = kind.is_inverse ? emit_inverse_real_adjoint(g, kind, upstream)
                                  : emit_real_adjoint(g, kind, upstream);
  return tn_grad_set(g, 0, emit_padded(g, used, tn_emit_shape(g, tn_grad_input(g, 0))));
}

#define FOURIER_OP(op_name)                                                                     \
  {                                                                                             \
    .name = (op_name), .flags = TN_PURE, .shape = fourier_shape, .state_size = sizeof(fourier), \
    .prepare = fourier_prepare, .run = fourier_run, .grad = fourier_grad,                       \
    .grad_keeps = TN_KEEP_INPUT(1)                                                              \
  }

const tn_op tn_fourier_ops[] = {
    FOURIER_OP("FFT"),
    FOURIER_OP("FFT2D"),
    FOURIER_OP("FFT3D"),
    FOURIER_OP("IFFT"),
    FOURIER_OP("IFFT2D"),
    FOURIER_OP("IFFT3D"),
    FOURIER_OP("RFFT"),
    FOURIER_OP("RFFT2D"),
    FOURIER_OP("RFFT3D"),
    FOURIER_OP("IRFFT"),
    FOURIER_OP("IRFFT2D"),
    FOURIER_OP("IRFFT3D"),
    {0},
};
