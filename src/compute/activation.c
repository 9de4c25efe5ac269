#include "compute/activation.h"

#include "base/pool.h"
#include "compute/elementwise.h"

typedef struct activation_job {
  const tn_elementwise_routines *routines;
  tn_activation activation;
  const float *x;
  float *y;
} activation_job;

static void activate_range(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const activation_job *job = context;
  job->routines->activate(job->activation, job->x + begin, job->y + begin, end - begin);
}

void tn_activate_all(tn_isa isa, int threads, tn_activation activation, const float *x, float *y,
                     int64_t count) {
  activation_job job = {TN_FOR_ISA(tn_elementwise, isa), activation, x, y};
  tn_parallel_for(threads, count, tn_grain_for(0.4), activate_range, &job);
}
