#include "base/alloc.h"
#include "plan/passes.h"

void tn_plan_free(tn_plan *plan) {
  if (!plan) return;
  for (int i = 0; i < plan->step_count; i++) tn_kernel_release(&plan->steps[i].kernel);
  tn_arena_free(&plan->arena);
  tn_free(plan);
}

static const char *advice_for(const char *op_name) {
  if (tn_same(op_name, "XlaCallModule")) {
    return ". The model is a JAX export, which needs XLA; export it with "
           "native_serialization=False";
  }
  if (strstr(op_name, "uantize")) return ". The model is quantized; use its float version";
  if (strstr(op_name, "PyFunc")) return ". The model calls Python code, which it does not contain";
  return NULL;
}

static tn_status *check_kernels(const tn_ir *ir) {
  tn_map seen = {0};
  tn_bytes names = {0};
  const char *advice = NULL;
  tn_status *err = NULL;
  for (int i = 0; !err && i < ir->node_count; i++) {
    tn_ir_node *node = ir->nodes[i];
    if (node->role != TN_ROLE_KERNEL || node->op || tn_map_get(&seen, tn_str_of(node->op_name))) {
      continue;
    }
    tn_bytes_printf(&names, "%s%s (node '%s')", seen.count ? ", " : "", node->op_name, node->name);
    if (!advice) advice = advice_for(node->op_name);
    err = tn_map_put(&seen, tn_str_of(node->op_name), node);
  }
  if (!err && seen.count > 0) {
    err = tn_error(TN_UNIMPLEMENTED, "this run needs ops that Tenon has no kernel for: %s%s",
                   tn_bytes_str(&names).data, advice ? advice : "");
  }
  tn_map_free(&seen);
  tn_bytes_free(&names);
  return err;
}

static void mark_constants(tn_ir *ir) {
  for (int i = 0; i < ir->node_count; i++) {
    tn_ir_node *node = ir->nodes[i];
    node->is_static = tn_ir_is(node, "Const") && node->control_count == 0;
  }
}

static tn_status *optimize(tn_ir *ir) {
  TN_TRY(tn_ir_find_weights(ir));
  TN_TRY(tn_ir_simplify(ir));
  TN_TRY(tn_ir_sort(ir));
  for (tn_ir_pass *const *pass = tn_fusion_passes; *pass; pass++) {
    int node_count = ir->node_count;
    TN_TRY((*pass)(ir));
    if (ir->node_count != node_count) TN_TRY(tn_ir_sort(ir));
  }
  return NULL;
}

static tn_status *make_plan(tn_ir *ir, const tn_plan_request *request) {
  TN_TRY(tn_ir_build(ir, request));
  TN_TRY(tn_ir_sort(ir));
  TN_TRY(check_kernels(ir));
  if (request->is_plain || request->is_partial) {
    mark_constants(ir);
  } else {
    TN_TRY(optimize(ir));
  }
  tn_schedule schedule;
  TN_TRY(tn_ir_schedule(ir, &schedule));
  return tn_ir_emit(ir, &schedule, request->is_partial);
}

tn_status *tn_plan_new(tn_host *host, const tn_plan_request *request, tn_plan **out) {
  *out = tn_zalloc(sizeof **out);
  if (!*out) return tn_out_of_memory();
  tn_ir ir = {.host = host, .plan = *out, .first_feeds = request->first_feeds};
  tn_status *err = make_plan(&ir, request);
  tn_ir_free(&ir);
  if (err) {
    tn_plan_free(*out);
    *out = NULL;
  }
  return err;
}
