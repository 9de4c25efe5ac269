/* The ops that make queues, and those that ask about one without waiting. */
#include <inttypes.h>

#include "ops/queue/queue.h"

static tn_status *check_format(const tn_queue_format *format) {
  bool pads = format->kind == TN_PADDING_QUEUE;
  if (format->shapes.count != format->dtypes.count && (format->shapes.count > 0 || pads)) {
    return tn_invalid("there are %d shapes for %d component_types", format->shapes.count,
                      format->dtypes.count);
  }
  for (int i = 0; i < format->shapes.count; i++) {
    const tn_shape *shape = &format->shapes.shapes[i];
    if (pads ? shape->rank != TN_UNKNOWN_RANK : tn_shape_is_known(shape)) continue;
    return tn_invalid("shape %d is %s, but this kind of queue must know its %s", i,
                      tn_shape_text(shape).text, pads ? "rank" : "dimensions");
  }
  if (format->kind == TN_SHUFFLE_QUEUE &&
      (format->least_kept < 0 || format->least_kept >= format->capacity)) {
    return tn_invalid("min_after_dequeue is %" PRId64 ", but must be in [0, %" PRId64 ")",
                      format->least_kept, format->capacity);
  }
  return NULL;
}

static tn_status *queue_prepare(tn_kernel *kernel) {
  tn_attrs attrs = kernel->attrs;
  int64_t capacity = tn_attr_int(attrs, "capacity");
  tn_queue_format *format = kernel->state;
  *format = (tn_queue_format){
      .kind = *(const tn_queue_kind *)kernel->op->variant,
      .dtypes = *tn_attr_list(attrs, "component_types"),
      .shapes = *tn_attr_list(attrs, "shapes"),
      .capacity = capacity < 0 ? INT32_MAX : capacity,
      .least_kept = tn_attr_int(attrs, "min_after_dequeue"),
      .seeds = {tn_attr_int(attrs, "seed"), tn_attr_int(attrs, "seed2")},
  };
  return check_format(format);
}

/* A node without seeds may share a queue that has some. */
static bool fits(const tn_queue_format *node, const tn_queue_format *queue) {
  bool has_seeds = node->seeds[0] || node->seeds[1];
  if (node->kind != queue->kind || node->capacity != queue->capacity ||
      node->least_kept != queue->least_kept || node->dtypes.count != queue->dtypes.count ||
      node->shapes.count != queue->shapes.count ||
      (has_seeds && memcmp(node->seeds, queue->seeds, sizeof node->seeds) != 0)) {
    return false;
  }
  for (int i = 0; i < node->dtypes.count; i++) {
    if (node->dtypes.integers[i] != queue->dtypes.integers[i]) return false;
  }
  for (int i = 0; i < node->shapes.count; i++) {
    if (!tn_shape_compatible(&node->shapes.shapes[i], &queue->shapes.shapes[i])) return false;
  }
  return true;
}

static tn_status *queue_run(tn_call *c) {
  const tn_queue_format *format = tn_state(c);
  tn_resource_key key = tn_kernel_resource_key(c->kernel, &tn_queue_class);
  tn_queue *queue;
  TN_TRY(tn_resource_obtain(&c->kernel->host->resources, key, tn_queue_init, format, &queue));
  tn_status *err = fits(format, tn_queue_format_of(queue))
                       ? tn_output_object(c, 0, TN_RESOURCE, queue)
                       : tn_invalid("the queue '%.*s' exists, and has another kind or other attrs",
                                    TN_STR_ARGS(key.name));
  tn_object_release(queue);
  return err;
}

static tn_status *size_run(tn_call *c) {
  tn_queue *queue;
  TN_TRY(tn_input_object(c, 0, &tn_queue_class, &queue));
  return tn_output_int(c, 0, TN_INT32, tn_queue_size(queue));
}

static tn_status *is_closed_run(tn_call *c) {
  tn_queue *queue;
  TN_TRY(tn_input_object(c, 0, &tn_queue_class, &queue));
  return tn_output_int(c, 0, TN_BOOL, tn_queue_is_closed(queue));
}

#define QUEUE_OP(op_name, kind)                                                                 \
  {                                                                                             \
    .name = (op_name), .flags = TN_NO_GRADIENT, .variant = &(const tn_queue_kind){kind},        \
    .shape = tn_infer_scalars, .state_size = sizeof(tn_queue_format), .prepare = queue_prepare, \
    .run = queue_run                                                                            \
  }

const tn_op tn_queue_create_ops[] = {
    QUEUE_OP("FIFOQueueV2", TN_FIFO_QUEUE),
    QUEUE_OP("PaddingFIFOQueueV2", TN_PADDING_QUEUE),
    QUEUE_OP("RandomShuffleQueueV2", TN_SHUFFLE_QUEUE),
    {.name = "QueueSizeV2", .flags = TN_NO_GRADIENT, .shape = tn_infer_unchanged, .run = size_run},
    {.name = "QueueIsClosedV2",
     .flags = TN_NO_GRADIENT,
     .shape = tn_infer_scalars,
     .run = is_closed_run},
    {0},
};
