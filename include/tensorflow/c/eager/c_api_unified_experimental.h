/* One way to write ops for both modes: an eager context executes them, and a tracing context
 * records them in a function. A tensor belongs to one kind of context, and is an error in the
 * other. */
#ifndef TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_
#define TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_

#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_AbstractFunction TF_AbstractFunction;
typedef struct TF_AbstractOp TF_AbstractOp;
typedef struct TF_AbstractTensor TF_AbstractTensor;
typedef struct TF_ExecutionContext TF_ExecutionContext;
typedef struct TF_OutputList TF_OutputList;

typedef struct TF_Shape {
  int num_dims; /* -1 if the rank is unknown. */
  int64_t *dim_sizes;
} TF_Shape;

/* ---- Eager contexts ---- */

TF_CAPI_EXPORT TF_ExecutionContext *TF_NewEagerExecutionContext(TFE_ContextOptions *options,
                                                                TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteExecutionContext(TF_ExecutionContext *ctx);

/* The TFE_Context inside an eager context, which goes on owning it. */
TF_CAPI_EXPORT TFE_Context *TF_ExecutionContextGetTFEContext(TF_ExecutionContext *ctx,
                                                             TF_Status *status);

/* Takes over the handle: delete only the result. */
TF_CAPI_EXPORT TF_AbstractTensor *TF_CreateAbstractTensorFromEagerTensor(TFE_TensorHandle *handle,
                                                                         TF_Status *status);

/* The handle inside an eager tensor, which goes on owning it. */
TF_CAPI_EXPORT TFE_TensorHandle *TF_AbstractTensorGetEagerTensor(TF_AbstractTensor *tensor,
                                                                 TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteAbstractTensor(TF_AbstractTensor *tensor);

/* ---- Tracing contexts ---- */

/* Tracing records graphs, which is the implementation named "graphdef". */
TF_CAPI_EXPORT void TF_SetTracingImplementation(const char *name, TF_Status *status);

/* A context that traces a function of this name. */
TF_CAPI_EXPORT TF_ExecutionContext *TF_CreateFunction(const char *fn_name, TF_Status *status);

/* Appends a parameter, and returns the tensor that stands for it. */
TF_CAPI_EXPORT TF_AbstractTensor *TF_AddFunctionParameter(TF_ExecutionContext *func,
                                                          TF_DataType dtype, TF_Shape shape,
                                                          TF_Status *status);

/* Ends the trace with these results, and deletes the context. */
TF_CAPI_EXPORT TF_AbstractFunction *TF_FinalizeFunction(TF_ExecutionContext *ctx,
                                                        TF_OutputList *outputs, TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteAbstractFunction(TF_AbstractFunction *function);

/* Makes the function callable by its name, as an op type. */
TF_CAPI_EXPORT void TF_ExecutionContextRegisterFunction(TF_ExecutionContext *ctx,
                                                        TF_AbstractFunction *function,
                                                        TF_Status *status);

/* ---- Ops ---- */

TF_CAPI_EXPORT TF_AbstractOp *TF_NewAbstractOp(TF_ExecutionContext *ctx);
TF_CAPI_EXPORT void TF_DeleteAbstractOp(TF_AbstractOp *op);

/* Set the type first. A traced op needs a name next, before its attrs. */
TF_CAPI_EXPORT void TF_AbstractOpSetOpType(TF_AbstractOp *op, const char *op_type,
                                           TF_Status *status);
TF_CAPI_EXPORT void TF_AbstractOpSetOpName(TF_AbstractOp *op, const char *op_name,
                                           TF_Status *status);
TF_CAPI_EXPORT void TF_AbstractOpSetAttrType(TF_AbstractOp *op, const char *attr_name,
                                             TF_DataType value, TF_Status *status);

/* Executes or records the op, and puts its results, which the caller deletes, in `outputs`. */
TF_CAPI_EXPORT void TF_ExecuteOperation(TF_AbstractOp *op, int num_inputs,
                                        TF_AbstractTensor *const *inputs, TF_OutputList *outputs,
                                        TF_Status *status);

/* ---- Output lists ---- */

/* A list does not own its tensors. */
TF_CAPI_EXPORT TF_OutputList *TF_NewOutputList(void);
TF_CAPI_EXPORT void TF_DeleteOutputList(TF_OutputList *outputs);

/* Tells TF_ExecuteOperation how many results to expect. */
TF_CAPI_EXPORT void TF_OutputListSetNumOutputs(TF_OutputList *outputs, int num_outputs,
                                               TF_Status *status);

TF_CAPI_EXPORT int TF_OutputListNumOutputs(TF_OutputList *outputs);
TF_CAPI_EXPORT TF_AbstractTensor *TF_OutputListGet(TF_OutputList *outputs, int i);
TF_CAPI_EXPORT void TF_OutputListPushBack(TF_OutputList *outputs, TF_AbstractTensor *tensor,
                                          TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
