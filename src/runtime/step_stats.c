#include "runtime/step_stats.h"

#include "base/clock.h"
#include "wire/writer.h"

enum { METADATA_STEP_STATS = 1, STEP_DEVICE = 1, DEVICE_NAME = 1, DEVICE_NODE = 2 };
enum {
  NODE_NAME = 1,
  NODE_START_MICROS = 2,
  NODE_OP_MICROS = 4,
  NODE_ALL_MICROS = 5,
  NODE_LABEL = 8,
  NODE_START_NANOS = 13,
  NODE_OP_NANOS = 15,
  NODE_ALL_NANOS = 16,
};

static void note(tn_stopwatch *stopwatch, const tn_timing *timing) {
  enum { NS_PER_MICROSECOND = 1000 };
  tn_step_stats *stats = (tn_step_stats *)stopwatch;
  tn_bytes *out = &stats->nodes;
  uint64_t start = (uint64_t)(timing->start + stats->epoch_offset);
  uint64_t length = (uint64_t)timing->nanoseconds;
  size_t node = tn_write_begin(out, DEVICE_NODE);
  tn_write_string(out, NODE_NAME, timing->node_name);
  tn_write_varint(out, NODE_START_MICROS, start / NS_PER_MICROSECOND);
  tn_write_varint(out, NODE_OP_MICROS, length / NS_PER_MICROSECOND);
  tn_write_varint(out, NODE_ALL_MICROS, length / NS_PER_MICROSECOND);
  size_t label = tn_write_begin(out, NODE_LABEL); /* In the form that timeline tools parse. */
  tn_bytes_printf(out, "%s = %s()", timing->node_name, timing->op_name);
  tn_write_end(out, label);
  tn_write_varint(out, NODE_START_NANOS, start);
  tn_write_varint(out, NODE_OP_NANOS, length);
  tn_write_varint(out, NODE_ALL_NANOS, length);
  tn_write_end(out, node);
}

tn_step_stats tn_step_stats_begin(void) {
  return (tn_step_stats){{note}, tn_clock_ns(CLOCK_REALTIME) - tn_now_ns(), {0}};
}

tn_status *tn_step_stats_end(tn_step_stats *stats, const char *device_name,
                             tn_bytes *run_metadata) {
  size_t step = tn_write_begin(run_metadata, METADATA_STEP_STATS);
  size_t device = tn_write_begin(run_metadata, STEP_DEVICE);
  tn_write_string(run_metadata, DEVICE_NAME, device_name);
  tn_bytes_append_str(run_metadata, tn_bytes_str(&stats->nodes));
  tn_write_end(run_metadata, device);
  tn_write_end(run_metadata, step);
  tn_status *err = tn_bytes_check(stats->nodes.failed ? &stats->nodes : run_metadata);
  tn_bytes_free(&stats->nodes);
  return err;
}
