#include "runtime/executor.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/float_mode.h"

tn_status *tn_execution_new(const tn_plan *plan, int threads, tn_execution **out) {
  size_t pointers = (size_t)plan->slot_count + (size_t)plan->most_waits;
  tn_execution *execution = *out = tn_zalloc(sizeof *execution + pointers * sizeof(tn_tensor *));
  if (!execution) return tn_out_of_memory();
  execution->plan = plan;
  execution->threads = threads;
  execution->operands = execution->slots + plan->slot_count;
  tn_status *err = tn_tensor_new(NULL, TN_BOOL, TN_SHAPE(0), &execution->token);
  if (err) {
    tn_free(execution);
    *out = NULL;
  }
  return err;
}

static void put(tn_tensor **slot, tn_tensor *value, tn_recycler *recycler) {
  if (*slot) tn_tensor_recycle(recycler, *slot);
  *slot = value;
}

void tn_execution_clear(tn_execution *execution, tn_recycler *recycler) {
  const tn_plan *plan = execution->plan;
  for (int i = 0; i < plan->feed_count; i++) put(&execution->slots[i], NULL, recycler);
  for (int i = plan->feed_count + plan->static_count; i < plan->slot_count; i++) {
    put(&execution->slots[i], NULL, recycler);
  }
}

void tn_execution_free(tn_execution *execution) {
  if (!execution) return;
  tn_execution_clear(execution, NULL);
  tn_object_release(execution->statics);
  tn_tensor_release(execution->token);
  tn_free(execution);
}

tn_status *tn_check_feed(const tn_plan *plan, int index, const tn_tensor *value) {
  if (value->dtype == plan->feed_dtypes[index]) return NULL;
  return tn_invalid("'%s' must be fed %s, but was fed %s", plan->feed_names[index],
                    tn_dtype_name(plan->feed_dtypes[index]), tn_dtype_name(value->dtype));
}

static bool is_ordinary(const tn_tensor *tensor) {
  return tensor && tensor->dtype != TN_REF && tensor->data;
}

static tn_status *dereference(const tn_tensor *ref, tn_dtype dtype, tn_tensor **value) {
  tn_variable *variable = tn_variable_of(ref);
  if (!variable) return tn_error(TN_UNIMPLEMENTED, "this ref is a handle, with no value to read");
  TN_TRY(tn_variable_read(variable, value));
  tn_dtype found = (*value)->dtype;
  if (dtype == TN_NO_DTYPE || found == dtype) return NULL;
  tn_tensor_release(*value);
  *value = NULL;
  return tn_invalid("variable '%s' holds %s, but is read as %s", tn_variable_name(variable),
                    tn_dtype_name(found), tn_dtype_name(dtype));
}

/* A new reference to an input as its step wants it: a ref becomes the variable's present value, and
 * a stored tensor is loaded. */
static tn_status *resolve(const tn_step *step, int input, const tn_tensor *tensor,
                          tn_tensor **value) {
  *value = NULL;
  tn_dtype dtype = step->input_dtypes ? step->input_dtypes[input] : TN_NO_DTYPE;
  if (tensor->dtype == TN_REF && !tn_dtype_is_ref(dtype)) return dereference(tensor, dtype, value);
  bool takes_stored = step->role == TN_ROLE_KERNEL && (step->kernel.op->flags & TN_TAKES_STORED);
  if (!tensor->data && !takes_stored) return tn_tensor_load(tensor, value);
  *value = tn_tensor_retain(tensor);
  return NULL;
}

static tn_status *call_kernel(tn_execution *execution, tn_run *run, const tn_step *step) {
  tn_call call = {
      .kernel = &step->kernel,
      .inputs = execution->operands,
      .spent = step->spent,
      .outputs = execution->slots + step->first_output,
      .input_count = step->input_count,
      .output_count = step->output_count,
      .threads = run->threads ? run->threads : execution->threads,
      .run = run,
  };
  return tn_call_run(&call);
}

static tn_status *resolve_and_call(tn_execution *execution, tn_run *run, const tn_step *step) {
  tn_status *err = NULL;
  int resolved = 0;
  for (; !err && resolved < step->input_count; resolved++) {
    err = resolve(step, resolved, execution->operands[resolved], &execution->operands[resolved]);
  }
  if (!err) err = call_kernel(execution, run, step);
  for (int i = 0; i < resolved; i++) tn_tensor_recycle(run->recycler, execution->operands[i]);
  return err;
}

static tn_status *forward(tn_execution *execution, tn_run *run, const tn_step *step, int input,
                          int output) {
  tn_tensor *value;
  TN_TRY(resolve(step, input, execution->operands[input], &value));
  put(&execution->slots[step->first_output + output], value, run->recycler);
  return NULL;
}

static tn_status *run_switch(tn_execution *execution, tn_run *run, const tn_step *step) {
  tn_tensor *predicate;
  TN_TRY(resolve(step, 1, execution->operands[1], &predicate));
  tn_status *err = NULL;
  if (predicate->shape.rank == 0) {
    err = forward(execution, run, step, 0, (int)tn_tensor_int(predicate, 0));
  } else {
    err = tn_invalid("the predicate must be a scalar, but has shape %s",
                     tn_shape_text(&predicate->shape).text);
  }
  tn_tensor_recycle(run->recycler, predicate);
  return err;
}

static tn_status *run_merge(tn_execution *execution, tn_run *run, const tn_step *step,
                            bool *is_live) {
  int32_t taken = 0;
  while (taken < step->input_count && !execution->operands[taken]) taken++;
  *is_live = taken < step->input_count;
  if (!*is_live) return NULL;
  TN_TRY(forward(execution, run, step, taken, 0));
  return tn_tensor_new_from(run->recycler, TN_INT32, &tn_scalar_shape, &taken,
                            &execution->slots[step->first_output + 1]);
}

/* Every step but a kernel's on ordinary inputs. */
static tn_status *run_special(tn_execution *execution, tn_run *run, const tn_step *step,
                              bool *is_live) {
  if (step->role == TN_ROLE_MERGE) return run_merge(execution, run, step, is_live);
  for (int i = 0; step->role != TN_ROLE_TRIGGER && i < step->wait_count; i++) {
    *is_live &= execution->operands[i] != NULL;
  }
  if (!*is_live) return NULL;
  switch (step->role) {
    case TN_ROLE_KERNEL:
      return resolve_and_call(execution, run, step);
    case TN_ROLE_PASS: /* A ref stays a ref, until something needs its value. */
      for (int i = 0; i < step->input_count; i++) {
        execution->slots[step->first_output + i] = tn_tensor_retain(execution->operands[i]);
      }
      return NULL;
    case TN_ROLE_SWITCH:
      return run_switch(execution, run, step);
    case TN_ROLE_ENTER:
    case TN_ROLE_EXIT:
      return forward(execution, run, step, 0, 0);
    case TN_ROLE_NEXT:
      return forward(execution, run, step, 0, 1);
    default:
      return NULL;
  }
}

/* Hands the values of a loop's NextIterations to its Merges. False if all are dead. */
static bool advance_loop(tn_execution *execution, tn_run *run, const tn_step *last) {
  const tn_step *steps = execution->plan->steps;
  bool continues = false;
  for (const tn_step *step = &steps[last->partner + 1]; step < last; step++) {
    if (step->role == TN_ROLE_LOOP_BEGIN) step = &steps[step->partner];
    if (step->role != TN_ROLE_NEXT) continue;
    tn_tensor **slots = execution->slots + step->first_output;
    continues |= slots[1] != NULL;
    put(&slots[0], slots[1], run->recycler);
    slots[1] = NULL;
  }
  return continues;
}

static tn_status *run_step(tn_execution *execution, tn_run *run, const tn_step *step) {
  bool is_simple = step->role == TN_ROLE_KERNEL;
  for (int i = 0; i < step->wait_count; i++) {
    execution->operands[i] = execution->slots[step->waits[i]];
    is_simple &= is_ordinary(execution->operands[i]);
  }
  bool is_live = true;
  tn_status *err =
      is_simple ? call_kernel(execution, run, step) : run_special(execution, run, step, &is_live);
  if (err) return tn_node_error(err, step->kernel.name, step->op_name);
  if (step->token >= 0 && is_live && !execution->slots[step->token]) {
    execution->slots[step->token] = tn_tensor_retain(execution->token);
  }
  return NULL;
}

/* Steps that are not kernels, or are dead, take no time worth telling of. */
static tn_status *run_timed_step(tn_execution *execution, tn_run *run, const tn_step *step) {
  bool is_told = step->role == TN_ROLE_KERNEL;
  for (int i = 0; i < step->wait_count; i++) is_told &= execution->slots[step->waits[i]] != NULL;
  double outer_operations = run->operations;
  run->operations = 0;
  int64_t start = tn_now_ns();
  tn_status *err = run_step(execution, run, step);
  tn_timing timing = {step->kernel.name,   step->op_name,  run->call_depth, start,
                      tn_now_ns() - start, run->operations};
  if (is_told) run->stopwatch->note(run->stopwatch, &timing);
  run->operations = outer_operations;
  return err;
}

static tn_status *run_steps(tn_execution *execution, tn_run *run, int begin, int end) {
  for (int position = begin; position < end; position++) {
    const tn_step *step = &execution->plan->steps[position];
    if (step->role == TN_ROLE_LOOP_END && advance_loop(execution, run, step)) {
      TN_TRY(tn_run_check(run));
      position = step->partner;
      continue;
    }
    if (run->deadline) TN_TRY(tn_run_check(run));
    TN_TRY(run->stopwatch ? run_timed_step(execution, run, step) : run_step(execution, run, step));
    for (int i = 0; i < step->release_count; i++) {
      put(&execution->slots[step->releases[i]], NULL, run->recycler);
    }
  }
  return NULL;
}

tn_status *tn_execute(tn_execution *execution, tn_run *run, int begin, int end) {
  tn_float_mode outer = tn_flush_begin(); /* So that no step has to change the mode. */
  tn_status *err = run_steps(execution, run, begin, end);
  tn_flush_end(outer);
  return err;
}

tn_status *tn_execution_fetch(const tn_execution *execution, int index, tn_tensor **value) {
  const tn_plan *plan = execution->plan;
  const tn_tensor *tensor = execution->slots[plan->sink.waits[index]];
  *value = NULL;
  tn_status *err = tensor ? resolve(&plan->sink, index, tensor, value)
                          : tn_invalid("it has no value: it is on a branch that was not taken");
  return err ? tn_annotate(err, "fetching '%s'", plan->fetch_names[index]) : NULL;
}
