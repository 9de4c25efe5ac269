#include "autodiff/backprop.h"

#include "autodiff/functions.h"
#include "kernel/op.h"

/* Gradients that are yet to be added up. */
typedef struct terms {
  tn_symbols dense;
  tn_symbols sparse;
  tn_symbols rows; /* Of each that is sparse. */
} terms;

/* What is kept for each value that depends on a source. */
typedef struct tracking {
  terms pending;  /* What has reached it and is not yet passed on. */
  terms received; /* Of a source: all that has reached it. */
  bool is_source;
  bool is_made; /* By a record that will ask for what is pending. */
} tracking;

typedef struct backprop {
  tn_builder *builder;
  tn_arena arena;
  tn_map tracked; /* Of trackings, by symbol id. */
} backprop;

tn_value tn_emit_dense(tn_grad *g, tn_gradient gradient, tn_value value) {
  if (!gradient.rows) return gradient.values;
  tn_value row_count = tn_emit2(g, "Gather", tn_emit_gradient_shape(g, value), tn_emit_int(g, 0));
  return tn_emit3(g, "UnsortedSegmentSum", gradient.values, gradient.rows, row_count);
}

/* Concatenates along the first axis. */
static tn_value emit_joined(tn_grad *g, tn_values parts) {
  if (parts.count == 1) return parts.items[0];
  tn_value *inputs = tn_grad_scratch(g, parts.count + 1, sizeof(tn_value));
  if (!inputs) return NULL;
  memcpy(inputs, parts.items, (size_t)parts.count * sizeof(tn_value));
  inputs[parts.count] = tn_emit_int(g, 0);
  return tn_emit(g, "ConcatV2", (tn_values){inputs, parts.count + 1}, TN_NO_ATTRS);
}

tn_gradient tn_emit_zero_like(tn_grad *g, tn_gradient like, tn_value value) {
  tn_dtype dtype = tn_value_dtype(like.values);
  if (!like.rows) return (tn_gradient){tn_emit_zero_gradient(g, value, dtype), NULL};
  tn_value none = tn_emit_ints(g, (int64_t[]){0}, 1);
  tn_value row_shape =
      tn_emit3(g, "Slice", tn_emit_gradient_shape(g, value), tn_emit_ints(g, (int64_t[]){1}, 1),
               tn_emit_ints(g, (int64_t[]){-1}, 1));
  tn_value shape = emit_joined(g, TN_VALUES(none, row_shape));
  return (tn_gradient){tn_emit2(g, "Fill", shape, tn_emit_scalar(g, dtype, 0)),
                       tn_emit2(g, "Fill", none, tn_emit_scalar(g, TN_INT64, 0))};
}

tn_gradient tn_emit_sum(tn_grad *g, tn_gradient a, tn_gradient b) {
  if (!a.rows) return (tn_gradient){tn_emit2(g, "AddN", a.values, b.values), NULL};
  return (tn_gradient){emit_joined(g, TN_VALUES(a.values, b.values)),
                       emit_joined(g, TN_VALUES(a.rows, b.rows))};
}

static tn_status *add_term(terms *t, tn_gradient gradient) {
  if (!gradient.rows) return tn_symbols_push(&t->dense, tn_object_retain(gradient.values));
  TN_TRY(tn_symbols_push(&t->sparse, tn_object_retain(gradient.values)));
  return tn_symbols_push(&t->rows, tn_object_retain(gradient.rows));
}

static void free_terms(terms *t) {
  tn_symbols_free(&t->dense);
  tn_symbols_free(&t->sparse);
  tn_symbols_free(&t->rows);
}

/* The sum of a value's terms, which is sparse if all of them are. */
static tn_gradient add_up(tn_grad *g, terms *t, tn_value value) {
  if (t->sparse.count > 0) {
    tn_gradient sparse = {tn_grad_hold(g, emit_joined(g, tn_symbols_values(&t->sparse))),
                          tn_grad_hold(g, emit_joined(g, tn_symbols_values(&t->rows)))};
    if (t->dense.count == 0) return sparse;
    tn_grad_note(g, add_term(t, (tn_gradient){tn_emit_dense(g, sparse, value), NULL}));
    tn_symbols_free(&t->sparse);
  }
  if (t->dense.count == 0) return (tn_gradient){0};
  if (t->dense.count == 1) return (tn_gradient){tn_grad_hold(g, t->dense.items[0]), NULL};
  return (tn_gradient){tn_emit(g, "AddN", tn_symbols_values(&t->dense), TN_NO_ATTRS), NULL};
}

static tracking *tracking_of(const backprop *b, const tn_symbol *value) {
  return tn_map_get(&b->tracked, tn_symbol_key(value));
}

static tn_status *track(backprop *b, tn_values values, bool are_sources) {
  for (int i = 0; i < values.count; i++) {
    tracking *entry = tracking_of(b, values.items[i]);
    if (!entry) entry = tn_arena_alloc(&b->arena, sizeof *entry);
    if (!entry) return tn_out_of_memory();
    entry->is_source |= are_sources;
    entry->is_made |= !are_sources;
    TN_TRY(tn_map_put(&b->tracked, tn_symbol_key(values.items[i]), entry));
  }
  return NULL;
}

static bool depends_on_source(const backprop *b, const tn_record *record) {
  for (int i = 0; i < record->op.inputs.count; i++) {
    if (tracking_of(b, record->op.inputs.items[i])) return true;
  }
  return false;
}

static tn_status *pass_to(const backprop *b, const tn_symbol *value, tn_gradient gradient) {
  tracking *to = gradient.values ? tracking_of(b, value) : NULL;
  if (to && to->is_source) TN_TRY(add_term(&to->received, gradient));
  return to && to->is_made ? add_term(&to->pending, gradient) : NULL;
}

static tn_gradient take_pending(const backprop *b, tn_grad *g, tn_value value) {
  tracking *from = tracking_of(b, value);
  tn_gradient sum = add_up(g, &from->pending, value);
  free_terms(&from->pending);
  return sum;
}

static tn_status *call_gradient(tn_grad *g, const tn_record *record, const tn_op *op) {
  if (record->gradient) return record->gradient(g, record->context);
  if (tn_calls_functions(g->builder, record->op.op_name)) return tn_functional_gradient(g);
  if (op && op->grad) return op->grad(g);
  if (op && (op->flags & TN_NO_GRADIENT)) return NULL;
  return tn_error(TN_NOT_FOUND, "this op has no gradient; put a StopGradient after it");
}

static tn_status *differentiate(backprop *b, const tn_record *record, tn_grad *g) {
  tn_values inputs = record->op.inputs, outputs = record->outputs;
  bool *wanted = tn_grad_scratch(g, inputs.count, sizeof *wanted);
  g->wanted = wanted;
  g->gradients = tn_grad_scratch(g, inputs.count, sizeof(tn_value));
  g->rows = tn_grad_scratch(g, inputs.count, sizeof(tn_value));
  g->upstreams = tn_grad_scratch(g, outputs.count, sizeof(tn_value));
  if (g->failure) return tn_grad_status(g);

  const tn_op *op = g->builder->find_op(record->op.op_name);
  /* An identity passes a sparse gradient on as it is; any other op is given a dense one. */
  bool is_identity = !record->gradient && op && op->grad == tn_grad_identity;
  bool is_reached = false;
  for (int i = 0; i < outputs.count; i++) {
    tn_gradient upstream = take_pending(b, g, outputs.items[i]);
    if (is_identity) g->rows[i] = upstream.rows;
    g->upstreams[i] = is_identity ? upstream.values : tn_emit_dense(g, upstream, outputs.items[i]);
    is_reached |= g->upstreams[i] != NULL;
  }
  for (int i = 0; i < inputs.count; i++) wanted[i] = tracking_of(b, inputs.items[i]) != NULL;
  if (is_reached) tn_grad_note(g, call_gradient(g, record, op));
  TN_TRY(tn_grad_status(g));
  for (int i = 0; i < inputs.count; i++) {
    TN_TRY(pass_to(b, inputs.items[i], (tn_gradient){g->gradients[i], g->rows[i]}));
  }
  return NULL;
}

static tn_status *step_back(backprop *b, const tn_record *record) {
  tn_grad g = {.builder = b->builder, .forward = record->op, .outputs = record->outputs};
  tn_status *err = differentiate(b, record, &g);
  tn_grad_free(&g);
  if (!err) return NULL;
  if (!record->op.node_name) return tn_annotate(err, "the gradient of %s", record->op.op_name);
  return tn_annotate(err, "the gradient of '%s' (%s)", record->op.node_name, record->op.op_name);
}

static tn_status *seed(backprop *b, const tn_gradient_request *request, tn_grad *g) {
  for (int i = 0; i < request->targets.count; i++) {
    tn_value target = request->targets.items[i];
    tn_value weight = request->seeds ? request->seeds[i] : NULL;
    if (!tracking_of(b, target)) continue;
    if (weight && target->dtype != TN_RESOURCE && weight->dtype != target->dtype) {
      return tn_invalid("target %d is %s, but its gradient is given as %s", i,
                        tn_dtype_name(target->dtype), tn_dtype_name(weight->dtype));
    }
    if (!weight) weight = tn_emit1(g, "OnesLike", target);
    TN_TRY(pass_to(b, target, (tn_gradient){weight, NULL}));
  }
  return tn_grad_status(g);
}

static tn_status *propagate(backprop *b, const tn_record *records, int record_count,
                            const tn_gradient_request *request, tn_grad *g,
                            tn_gradient *gradients) {
  bool *is_needed = tn_arena_array(&b->arena, (size_t)record_count, sizeof *is_needed);
  if (!is_needed) return tn_out_of_memory();
  TN_TRY(track(b, request->sources, true));
  for (int i = 0; i < record_count; i++) {
    is_needed[i] = depends_on_source(b, &records[i]);
    if (is_needed[i]) TN_TRY(track(b, records[i].outputs, false));
  }
  TN_TRY(seed(b, request, g));
  for (int i = record_count - 1; i >= 0; i--) {
    if (is_needed[i]) TN_TRY(step_back(b, &records[i]));
  }
  for (int i = 0; i < request->sources.count; i++) {
    tn_value source = request->sources.items[i];
    gradients[i] = add_up(g, &tracking_of(b, source)->received, source);
    if (request->is_dense) {
      gradients[i] = (tn_gradient){tn_emit_dense(g, gradients[i], source), NULL};
    }
  }
  return tn_grad_status(g);
}

tn_status *tn_backprop(tn_grad *g, const tn_record *records, int record_count,
                       const tn_gradient_request *request, tn_gradient *gradients) {
  backprop b = {.builder = g->builder};
  TN_TRY(tn_grad_status(g));
  tn_status *err = propagate(&b, records, record_count, request, g, gradients);
  for (size_t i = 0; i < b.tracked.capacity; i++) {
    tracking *entry = b.tracked.entries[i].value;
    if (!entry) continue;
    free_terms(&entry->pending);
    free_terms(&entry->received);
  }
  tn_map_free(&b.tracked);
  tn_arena_free(&b.arena);
  return err;
}
