#include "autodiff/backprop.h"

#include "autodiff/functions.h"
#include "kernel/op.h"

/* A value that depends on a source. */
typedef struct account {
  tn_symbols parts; /* The gradients that have reached it and are not yet passed on. */
  tn_symbol *total; /* Of a source that an op made: what was passed on. */
  bool is_source;
} account;

typedef struct backprop {
  tn_builder *builder;
  tn_arena arena;
  tn_map accounts; /* By symbol id. */
} backprop;

static account *account_of(const backprop *b, const tn_symbol *value) {
  return tn_map_get(&b->accounts, tn_symbol_key(value));
}

static tn_status *open_accounts(backprop *b, tn_values values, bool are_sources) {
  for (int i = 0; i < values.count; i++) {
    if (account_of(b, values.items[i])) continue;
    account *opened = tn_arena_alloc(&b->arena, sizeof *opened);
    if (!opened) return tn_out_of_memory();
    opened->is_source = are_sources;
    TN_TRY(tn_map_put(&b->accounts, tn_symbol_key(values.items[i]), opened));
  }
  return NULL;
}

static bool depends_on_source(const backprop *b, const tn_record *record) {
  for (int i = 0; i < record->op.inputs.count; i++) {
    if (account_of(b, record->op.inputs.items[i])) return true;
  }
  return false;
}

static tn_status *credit(const backprop *b, const tn_symbol *value, tn_value gradient) {
  account *to = gradient ? account_of(b, value) : NULL;
  return to ? tn_symbols_push(&to->parts, tn_object_retain(gradient)) : NULL;
}

/* The sum of an account's parts, which it then no longer has; NULL if it had none. */
static tn_value withdraw(tn_grad *g, account *from) {
  if (!from || from->parts.count == 0) return NULL;
  tn_value sum = from->parts.items[0];
  if (from->parts.count > 1) {
    sum = tn_emit(g, "AddN", tn_symbols_values(&from->parts), TN_NO_ATTRS);
  } else if (!tn_grad_note(g, tn_symbols_push(&g->held, tn_object_retain(sum)))) {
    sum = NULL;
  }
  tn_symbols_free(&from->parts);
  if (from->is_source) {
    tn_object_release(from->total);
    from->total = tn_object_retain(sum);
  }
  return sum;
}

static tn_status *call_gradient(tn_grad *g, const tn_record *record) {
  if (record->gradient) return record->gradient(g, record->context);
  if (tn_calls_functions(g->builder, record->op.op_name)) return tn_functional_gradient(g);
  const tn_op *op = g->builder->find_op(record->op.op_name);
  if (op && op->grad) return op->grad(g);
  if (op && (op->flags & TN_NO_GRADIENT)) return NULL;
  return tn_error(TN_NOT_FOUND, "this op has no gradient; put a StopGradient after it");
}

static tn_status *differentiate(backprop *b, const tn_record *record, tn_grad *g) {
  tn_values inputs = record->op.inputs;
  bool *wanted = tn_grad_scratch(g, inputs.count, sizeof *wanted);
  g->wanted = wanted;
  g->gradients = tn_grad_scratch(g, inputs.count, sizeof(tn_value));
  g->upstreams = tn_grad_scratch(g, record->outputs.count, sizeof(tn_value));
  if (g->failure) return tn_grad_status(g);

  bool is_reached = false;
  for (int i = 0; i < record->outputs.count; i++) {
    g->upstreams[i] = withdraw(g, account_of(b, record->outputs.items[i]));
    is_reached |= g->upstreams[i] != NULL;
  }
  for (int i = 0; i < inputs.count; i++) wanted[i] = account_of(b, inputs.items[i]) != NULL;
  if (is_reached) tn_grad_note(g, call_gradient(g, record));
  TN_TRY(tn_grad_status(g));
  for (int i = 0; i < inputs.count; i++) TN_TRY(credit(b, inputs.items[i], g->gradients[i]));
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
    if (!account_of(b, target)) continue;
    if (weight && target->dtype != TN_RESOURCE && weight->dtype != target->dtype) {
      return tn_invalid("target %d is %s, but its gradient is given as %s", i,
                        tn_dtype_name(target->dtype), tn_dtype_name(weight->dtype));
    }
    TN_TRY(credit(b, target, weight ? weight : tn_emit1(g, "OnesLike", target)));
  }
  return tn_grad_status(g);
}

static tn_status *propagate(backprop *b, const tn_record *records, int record_count,
                            const tn_gradient_request *request, tn_grad *g, tn_symbols *gradients) {
  bool *is_needed = tn_arena_array(&b->arena, (size_t)record_count, sizeof *is_needed);
  if (!is_needed) return tn_out_of_memory();
  TN_TRY(open_accounts(b, request->sources, true));
  for (int i = 0; i < record_count; i++) {
    is_needed[i] = depends_on_source(b, &records[i]);
    if (is_needed[i]) TN_TRY(open_accounts(b, records[i].outputs, false));
  }
  TN_TRY(seed(b, request, g));
  for (int i = record_count - 1; i >= 0; i--) {
    if (is_needed[i]) TN_TRY(step_back(b, &records[i]));
  }
  for (int i = 0; i < request->sources.count; i++) {
    account *source = account_of(b, request->sources.items[i]);
    withdraw(g, source);
    TN_TRY(tn_grad_status(g));
    TN_TRY(tn_symbols_push(gradients, tn_object_retain(source->total)));
  }
  return NULL;
}

tn_status *tn_backprop(tn_builder *builder, const tn_record *records, int record_count,
                       const tn_gradient_request *request, tn_symbols *gradients) {
  backprop b = {.builder = builder};
  tn_grad g = {.builder = builder};
  tn_status *err = propagate(&b, records, record_count, request, &g, gradients);
  tn_grad_free(&g);
  for (size_t i = 0; i < b.accounts.capacity; i++) {
    account *closed = b.accounts.entries[i].value;
    if (!closed) continue;
    tn_symbols_free(&closed->parts);
    tn_object_release(closed->total);
  }
  tn_map_free(&b.accounts);
  tn_arena_free(&b.arena);
  return err;
}
