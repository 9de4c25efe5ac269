/* Writes the timings of a run as a RunMetadata, with its StepStats. */
#ifndef TENON_RUNTIME_STEP_STATS_H
#define TENON_RUNTIME_STEP_STATS_H

#include "base/str.h"
#include "kernel/run.h"

typedef struct tn_step_stats {
  tn_stopwatch stopwatch;
  int64_t epoch_offset; /* From tn_now_ns's clock to the calendar's. */
  tn_bytes nodes;
} tn_step_stats;

tn_step_stats tn_step_stats_begin(void);

/* Appends the message, and frees what the statistics hold. */
tn_status *tn_step_stats_end(tn_step_stats *stats, const char *device_name, tn_bytes *run_metadata);

#endif
