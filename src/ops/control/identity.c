/* Ops that pass their inputs on. They differ in their gradients. */
#include "kernel/op.h"

static tn_status *each_unchanged(tn_infer *c) {
  for (int i = 0; i < c->output_count; i++) {
    TN_TRY(tn_infer_set(c, i, tn_infer_input(c, i)));
    TN_TRY(tn_infer_set_content(c, i, tn_infer_content(c, i)));
  }
  return NULL;
}

static tn_status *identity_run(tn_call *c) {
  for (int i = 0; i < c->output_count; i++) TN_TRY(tn_output_share(c, i, tn_input(c, i)));
  return NULL;
}

static tn_status *prevent_grad(tn_grad *g) {
  return tn_error(TN_NOT_FOUND, "the gradient was disabled on purpose: %.*s",
                  TN_STR_ARGS(tn_attr_string(tn_grad_attrs(g), "message")));
}

const tn_op tn_identity_ops[] = {
    {.name = "NoOp", .run = identity_run},
    {.name = "Identity",
     .flags = TN_PURE,
     .shape = tn_infer_unchanged,
     .run = identity_run,
     .grad = tn_grad_identity},
    {.name = "IdentityN",
     .flags = TN_PURE,
     .shape = each_unchanged,
     .run = identity_run,
     .grad = tn_grad_identity},
    {.name = "RefIdentity",
     .shape = tn_infer_unchanged,
     .run = identity_run,
     .grad = tn_grad_identity},
    {.name = "Snapshot",
     .flags = TN_PURE,
     .shape = tn_infer_unchanged,
     .run = identity_run,
     .grad = tn_grad_identity},
    {.name = "GuaranteeConst",
     .flags = TN_PURE,
     .shape = tn_infer_unchanged,
     .run = identity_run,
     .grad = tn_grad_identity},
    {.name = "StopGradient",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = tn_infer_unchanged,
     .run = identity_run},
    {.name = "PreventGradient",
     .flags = TN_PURE,
     .shape = tn_infer_unchanged,
     .run = identity_run,
     .grad = prevent_grad},
    {0},
};
