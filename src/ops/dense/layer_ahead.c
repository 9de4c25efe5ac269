/* A recurrent loop multiplies one item of a list at a time by its input weights, and so reads all
 * those weights for only a row or two. _RunLayerAhead notices that a list is being walked, puts the
 * coming items through the layer together, and hands out their results one by one. */
#include "base/alloc.h"
#include "base/integer.h"
#include "ops/container/list.h"
#include "ops/dense/layer.h"

enum { X, PREPARED, LIST, INDEX };

/* Past a few dozen rows, reading the weights is no longer the cost. */
enum { MOST_ROWS = 48, GROWTH = 4 };

/* Items [first, end) of a list, stacked, and their results. These are copies, compared by value
 * before use, so nothing depends on the list staying as it was. Each result is used once. */
typedef struct forecast {
  tn_layer *layer;
  tn_tensor *inputs;
  tn_tensor *results;
  int64_t first;
  int64_t next;
  int64_t end;
} forecast;

/* A run takes the forecast out while it works; one that finds none starts its own. */
typedef _Atomic(forecast *) forecast_slot;

static void drop_results(forecast *ahead) {
  tn_object_release(ahead->layer);
  tn_tensor_release(ahead->inputs);
  tn_tensor_release(ahead->results);
  ahead->layer = NULL;
  ahead->inputs = ahead->results = NULL;
}

static void free_forecast(forecast *ahead) {
  if (ahead) drop_results(ahead);
  tn_free(ahead);
}

static void release_slot(void *state) {
  free_forecast(atomic_load((forecast_slot *)state));
}

static tn_status *run_layer(tn_call *c, const tn_tensor *x, const tn_tensor **result) {
  return tn_apply(c, "_RunLayer", TN_TENSORS(x, tn_input(c, PREPARED)), tn_call_attrs(c), result);
}

/* Whether the layer treats each row of x alone, and x has so few that more would come cheap. */
static bool gains_by_stacking(const tn_call *c, const tn_layer *layer, const tn_tensor *x) {
  return layer->is_packed && layer->least_rank <= 2 && x->shape.rank == 2 && x->count > 0 &&
         x->shape.dims[0] <= MOST_ROWS / GROWTH &&
         layer->folded_steps == tn_attr_list(tn_call_attrs(c), "steps")->count;
}

static bool foresaw(const forecast *ahead, const tn_layer *layer, const tn_tensor *x,
                    int64_t index) {
  if (ahead->layer != layer || index != ahead->next || index >= ahead->end) return false;
  const int64_t rows = (ahead->end - ahead->first) * x->shape.dims[0];
  if (!tn_shape_equal(&ahead->inputs->shape, TN_SHAPE(rows, x->shape.dims[1]))) return false;
  const void *expected = tn_tensor_at(ahead->inputs, (index - ahead->first) * x->count);
  return memcmp(expected, x->data, tn_tensor_bytes(x)) == 0;
}

/* Looks further ahead each time that a forecast was used up, so that little work is ever wasted. */
static tn_status *make_forecast(tn_call *c, tn_layer *layer, int64_t index, forecast *ahead) {
  const tn_tensor *x = tn_input(c, X);
  const tn_list *list;
  TN_TRY(tn_input_object(c, LIST, &tn_list_class, &list));
  const bool was_used_up = index == ahead->next && index == ahead->end;
  const int64_t wanted = was_used_up ? (ahead->end - ahead->first) * GROWTH : 1;
  const int64_t most =
      tn_min(tn_min(wanted, MOST_ROWS / x->shape.dims[0]), list->items.count - index);
  int64_t count = 1;
  for (; count < most; count++) {
    const tn_tensor *item = list->items.at[index + count];
    if (!item || item->dtype != TN_FLOAT || !tn_shape_equal(&item->shape, &x->shape)) break;
  }

  tn_tensor *inputs;
  const tn_tensor *results;
  TN_TRY(tn_temporary(c, TN_FLOAT, TN_SHAPE(count * x->shape.dims[0], x->shape.dims[1]), &inputs));
  for (int64_t i = 0; i < count; i++) {
    const tn_tensor *item = i == 0 ? x : list->items.at[index + i];
    memcpy(tn_tensor_at(inputs, i * x->count), item->data, tn_tensor_bytes(x));
  }
  TN_TRY(run_layer(c, inputs, &results));
  drop_results(ahead);
  *ahead = (forecast){tn_object_retain(layer),
                      tn_tensor_retain(inputs),
                      tn_tensor_retain(results),
                      index,
                      index,
                      index + count};
  return NULL;
}

static tn_status *output_next(tn_call *c, tn_layer *layer, forecast *ahead) {
  const tn_tensor *x = tn_input(c, X);
  const int64_t index = tn_tensor_int(tn_input(c, INDEX), 0);
  if (!foresaw(ahead, layer, x, index)) TN_TRY(make_forecast(c, layer, index, ahead));
  tn_tensor *y;
  TN_TRY(tn_output(c, 0, TN_FLOAT, TN_SHAPE(x->shape.dims[0], layer->bias->count), &y));
  memcpy(y->data, tn_tensor_at(ahead->results, (index - ahead->first) * y->count),
         tn_tensor_bytes(y));
  if (++ahead->next < ahead->end) return NULL;
  tn_tensor_recycle(c->run->recycler, ahead->inputs);
  tn_tensor_recycle(c->run->recycler, ahead->results);
  ahead->inputs = ahead->results = NULL;
  drop_results(ahead);
  return NULL;
}

static tn_status *layer_ahead_run(tn_call *c) {
  tn_layer *layer;
  TN_TRY(tn_input_object(c, PREPARED, &tn_layer_class, &layer));
  if (!gains_by_stacking(c, layer, tn_input(c, X))) {
    const tn_tensor *result;
    TN_TRY(run_layer(c, tn_input(c, X), &result));
    return tn_output_share(c, 0, result);
  }
  forecast_slot *slot = c->kernel->state;
  forecast *ahead = atomic_exchange(slot, NULL);
  if (!ahead) ahead = tn_zalloc(sizeof *ahead);
  if (!ahead) return tn_out_of_memory();
  tn_status *err = output_next(c, layer, ahead);
  free_forecast(atomic_exchange(slot, ahead));
  return err;
}

const tn_op tn_layer_ahead_ops[] = {
    {.name = "_RunLayerAhead",
     .flags = TN_PURE,
     .state_size = sizeof(forecast_slot),
     .release = release_slot,
     .run = layer_ahead_run},
    {0},
};
