/* The unified API's objects. A TF_AbstractTensor is a tn_symbol, as a TFE_TensorHandle is. */
#ifndef TENON_CAPI_UNIFIED_H
#define TENON_CAPI_UNIFIED_H

#include "autodiff/trace.h"
#include "capi/eager.h"
#include "tenon/tenon.h"

/* Reference-counted, since its ops and tapes may be deleted after it. */
struct TF_ExecutionContext {
  tn_object object;
  tn_builder *builder; /* One of the two below. */
  tn_arena arena;

  TFE_Context *eager; /* NULL in a tracing context. */
  tn_eager_builder eager_builder;
  tn_map traces; /* Of models. */

  tn_trace trace;
  const char *function_name;
};

struct TF_AbstractOp {
  tn_attr_draft draft;
  TF_ExecutionContext *context;
  const char *op_name;
  const char *node_name;
};

/* `library` is optional: the functions that the trace may call. */
tn_status *tn_start_trace(const char *name, const tn_library *library, TF_ExecutionContext **out);

/* Fails unless each is there, and is of the context's kind. */
tn_status *tn_check_tensors(const TF_ExecutionContext *context, TF_AbstractTensor *const *tensors,
                            int count, const char *what);

static inline tn_values tn_values_from(TF_AbstractTensor *const *tensors, int count) {
  return (tn_values){(const tn_value *)tensors, count};
}

/* Moves the symbols out to a caller's array. */
void tn_give_symbols(tn_symbols *symbols, TF_AbstractTensor **tensors);

/* Calls a caller's model, and appends its `output_count` outputs. */
tn_status *tn_call_model(TF_ExecutionContext *context, TenonModel *model, void *data,
                         tn_values inputs, int output_count, tn_symbols *outputs);

#endif
