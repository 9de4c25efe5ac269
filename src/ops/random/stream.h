/* The random stream of a node, which its `seed` and `seed2` attrs start. It belongs to the host, so
 * it goes on from plan to plan. */
#ifndef TENON_OPS_RANDOM_STREAM_H
#define TENON_OPS_RANDOM_STREAM_H

#include "kernel/op.h"
#include "ops/random/philox.h"

/* For an op whose state is one pointer to this. */
typedef struct tn_random_stream tn_random_stream;

tn_status *tn_random_stream_prepare(tn_kernel *kernel);
void tn_random_stream_release(void *state);

/* Reserves the next blocks of the running op's stream, and gives a generator at the first. */
tn_philox tn_random_stream_take(const tn_call *c, uint64_t blocks);

/* The generator for a stateless op's pair of seeds. */
tn_status *tn_philox_from_seeds(const tn_tensor *seeds, tn_philox *source);

#endif
