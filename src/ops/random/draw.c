/* The ops that draw random tensors. Input 0 is the shape, and any bounds come last. They differ in
 * where the generator comes from: the node's own stream, a pair of seeds, or a key and a counter.
 */
#include "ops/random/stream.h"

enum { ALGORITHM_PHILOX = 1, ALGORITHM_AUTOMATIC = 3 };

static tn_status *infer_vector(const tn_infer *c, int index, int64_t length) {
  tn_shape shape;
  TN_TRY(tn_infer_ranked(c, index, 1, &shape));
  return tn_dim_merge(&shape.dims[0], length);
}

/* The inputs from `first_scalar` on are scalars. */
static tn_status *infer_draw(tn_infer *c, int first_scalar) {
  for (int i = first_scalar; i < c->input_count; i++) TN_TRY(tn_infer_check_rank(c, i, 0, 0));
  tn_shape shape;
  TN_TRY(tn_infer_spelled_shape(c, 0, &shape));
  return tn_infer_set(c, 0, &shape);
}

static tn_status *stream_shape(tn_infer *c) {
  return infer_draw(c, 1);
}

static tn_status *seeded_shape(tn_infer *c) {
  TN_TRY(infer_vector(c, 1, 2));
  return infer_draw(c, 2);
}

static tn_status *keyed_shape(tn_infer *c) {
  TN_TRY(infer_vector(c, 1, 1));
  TN_TRY(infer_vector(c, 2, TN_UNKNOWN_DIM));
  return infer_draw(c, 3);
}

static tn_status *read_bounds(const tn_call *c, bool must_be_ordered, tn_draw *draw) {
  int64_t least, bound;
  TN_TRY(tn_input_int(c, c->input_count - 2, "minval", &least));
  TN_TRY(tn_input_int(c, c->input_count - 1, "maxval", &bound));
  bool is_signed = tn_dtype_in(tn_input(c, c->input_count - 1)->dtype, TN_SIGNED);
  bool is_ordered = is_signed ? least < bound : (uint64_t)least < (uint64_t)bound;
  if (must_be_ordered && !is_ordered) return tn_invalid("minval must be less than maxval");
  draw->least = (uint64_t)least;
  draw->range = (uint64_t)bound - (uint64_t)least;
  return NULL;
}

/* Makes the output, and describes the draw but for its source. */
static tn_status *begin_draw(tn_call *c, tn_draw *draw, tn_tensor **output) {
  *draw = (tn_draw){.distribution = *(const tn_distribution *)tn_variant(c)};
  bool is_bounded = draw->distribution == TN_BOUNDED_INTEGERS;
  tn_dtype dtype =
      is_bounded ? tn_input(c, c->input_count - 1)->dtype : tn_attr_type(tn_call_attrs(c), "dtype");
  tn_shape shape;
  TN_TRY(tn_input_shape(c, 0, "the shape", &shape));
  TN_TRY(tn_output(c, 0, dtype, &shape, output));
  return is_bounded ? read_bounds(c, (*output)->count > 0, draw) : NULL;
}

static tn_status *stream_run(tn_call *c) {
  tn_draw draw;
  tn_tensor *output;
  TN_TRY(begin_draw(c, &draw, &output));
  draw.source = tn_random_stream_take(c, (uint64_t)output->count * TN_PHILOX_BLOCKS_PER_ELEMENT);
  tn_philox_fill(&draw, c->threads, output);
  return NULL;
}

static tn_status *seeded_run(tn_call *c) {
  tn_draw draw;
  tn_tensor *output;
  TN_TRY(begin_draw(c, &draw, &output));
  TN_TRY(tn_philox_from_seeds(tn_input(c, 1), &draw.source));
  tn_philox_fill(&draw, c->threads, output);
  return NULL;
}

static tn_status *keyed_run(tn_call *c) {
  const tn_tensor *key, *counter;
  int64_t algorithm;
  TN_TRY(tn_input_ranked(c, 1, 1, "the key", &key));
  TN_TRY(tn_input_ranked(c, 2, 1, "the counter", &counter));
  TN_TRY(tn_input_int(c, 3, "the algorithm", &algorithm));
  if (key->count != 1 || counter->count < 2) {
    return tn_invalid("the key must have one element, and the counter at least two");
  }
  if (algorithm != ALGORITHM_PHILOX && algorithm != ALGORITHM_AUTOMATIC) {
    return tn_invalid("algorithm %lld does not run on a CPU; use 1, Philox", (long long)algorithm);
  }
  tn_draw draw;
  tn_tensor *output;
  TN_TRY(begin_draw(c, &draw, &output));
  memcpy(&draw.source.key, key->data, sizeof draw.source.key);
  memcpy(draw.source.counter, counter->data, sizeof draw.source.counter);
  tn_philox_fill(&draw, c->threads, output);
  return NULL;
}

static tn_status *key_counter_shape(tn_infer *c) {
  TN_TRY(infer_vector(c, 0, 2));
  TN_TRY(tn_infer_scalars(c));
  TN_TRY(tn_infer_set(c, 0, TN_SHAPE(1)));
  return tn_infer_set(c, 1, TN_SHAPE(2));
}

static tn_status *key_counter_run(tn_call *c) {
  tn_philox source;
  tn_tensor *key, *counter;
  TN_TRY(tn_philox_from_seeds(tn_input(c, 0), &source));
  TN_TRY(tn_output(c, 0, TN_UINT64, TN_SHAPE(1), &key));
  TN_TRY(tn_output(c, 1, TN_UINT64, TN_SHAPE(2), &counter));
  memcpy(key->data, &source.key, sizeof source.key);
  memcpy(counter->data, source.counter, sizeof source.counter);
  return c->output_count > 2 ? tn_output_int(c, 2, TN_INT32, ALGORITHM_PHILOX) : NULL;
}

static tn_status *algorithm_run(tn_call *c) {
  return tn_output_int(c, 0, TN_INT32, ALGORITHM_PHILOX);
}

#define STREAM_OP(op_name, distribution)                                                           \
  {                                                                                                \
    .name = (op_name), .flags = TN_NO_GRADIENT, .variant = &(const tn_distribution){distribution}, \
    .shape = stream_shape, .state_size = sizeof(tn_random_stream *),                               \
    .prepare = tn_random_stream_prepare, .release = tn_random_stream_release, .run = stream_run    \
  }
#define STATELESS_OP(op_name, distribution, shape_function, kernel)                               \
  {                                                                                               \
    .name = (op_name), .flags = TN_PURE | TN_NO_GRADIENT,                                         \
    .variant = &(const tn_distribution){distribution}, .shape = (shape_function), .run = (kernel) \
  }

const tn_op tn_draw_ops[] = {
    STREAM_OP("RandomUniform", TN_UNIFORM),
    STREAM_OP("RandomUniformInt", TN_BOUNDED_INTEGERS),
    STREAM_OP("RandomStandardNormal", TN_NORMAL),
    STREAM_OP("TruncatedNormal", TN_TRUNCATED_NORMAL),
    STATELESS_OP("StatelessRandomUniform", TN_UNIFORM, seeded_shape, seeded_run),
    STATELESS_OP("StatelessRandomUniformInt", TN_BOUNDED_INTEGERS, seeded_shape, seeded_run),
    STATELESS_OP("StatelessRandomUniformFullInt", TN_ALL_INTEGERS, seeded_shape, seeded_run),
    STATELESS_OP("StatelessRandomNormal", TN_NORMAL, seeded_shape, seeded_run),
    STATELESS_OP("StatelessTruncatedNormal", TN_TRUNCATED_NORMAL, seeded_shape, seeded_run),
    STATELESS_OP("StatelessRandomUniformV2", TN_UNIFORM, keyed_shape, keyed_run),
    STATELESS_OP("StatelessRandomUniformIntV2", TN_BOUNDED_INTEGERS, keyed_shape, keyed_run),
    STATELESS_OP("StatelessRandomUniformFullIntV2", TN_ALL_INTEGERS, keyed_shape, keyed_run),
    STATELESS_OP("StatelessRandomNormalV2", TN_NORMAL, keyed_shape, keyed_run),
    STATELESS_OP("StatelessTruncatedNormalV2", TN_TRUNCATED_NORMAL, keyed_shape, keyed_run),
    {.name = "StatelessRandomGetKeyCounter",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = key_counter_shape,
     .run = key_counter_run},
    {.name = "StatelessRandomGetKeyCounterAlg",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = key_counter_shape,
     .run = key_counter_run},
    {.name = "StatelessRandomGetAlg",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = tn_infer_scalars,
     .run = algorithm_run},
    {0},
};
