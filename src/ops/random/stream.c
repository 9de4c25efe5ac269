#include "ops/random/stream.h"

struct tn_random_stream {
  tn_object object;
  uint64_t seeds[2];
  _Atomic uint64_t position;
};

static const tn_class stream_class = {.name = "random stream", .size = sizeof(tn_random_stream)};

static tn_status *stream_init(tn_object *object, const void *seeds) {
  tn_random_stream *fresh = (tn_random_stream *)object;
  memcpy(fresh->seeds, seeds, sizeof fresh->seeds);
  return tn_seeds_complete(fresh->seeds);
}

tn_status *tn_random_stream_prepare(tn_kernel *kernel) {
  int64_t seeds[2] = {tn_attr_int(kernel->attrs, "seed"), tn_attr_int(kernel->attrs, "seed2")};
  tn_resource_key key = {&stream_class, tn_str_of(""), tn_str_of(kernel->name)};
  return tn_resource_obtain(&kernel->host->resources, key, stream_init, seeds, kernel->state);
}

void tn_random_stream_release(void *state) {
  tn_object_release(*(tn_random_stream **)state);
}

tn_philox tn_random_stream_take(const tn_call *c, uint64_t blocks) {
  tn_random_stream *stream = *(tn_random_stream *const *)tn_state(c);
  uint64_t position = atomic_fetch_add_explicit(&stream->position, blocks, memory_order_relaxed);
  return (tn_philox){stream->seeds[0], {position, stream->seeds[1]}};
}

tn_status *tn_philox_from_seeds(const tn_tensor *seeds, tn_philox *source) {
  if (!tn_shape_equal(&seeds->shape, TN_SHAPE(2))) {
    return tn_invalid("the seed must have shape [2], not %s", tn_shape_text(&seeds->shape).text);
  }
  *source =
      tn_philox_scramble((uint64_t)tn_tensor_int(seeds, 0), (uint64_t)tn_tensor_int(seeds, 1));
  return NULL;
}
