/* Graphs, functions and sessions. Unless a comment says otherwise: arguments are borrowed for
 * the call; what a TF_New* function returns goes to the matching TF_Delete*, which accepts NULL;
 * a buffer to be filled starts empty; and a "proto" is a serialized protocol buffer. */
#ifndef TENSORFLOW_C_C_API_H_
#define TENSORFLOW_C_C_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_attrtype.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"
#include "tensorflow/c/tf_tstring.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_ApiDefMap TF_ApiDefMap;
typedef struct TF_DeprecatedSession TF_DeprecatedSession;
typedef struct TF_DeviceList TF_DeviceList;
typedef struct TF_Function TF_Function;
typedef struct TF_FunctionOptions TF_FunctionOptions; /* Has no constructor: pass NULL. */
typedef struct TF_Graph TF_Graph;
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;
typedef struct TF_Library TF_Library;
typedef struct TF_Operation TF_Operation; /* Owned by its graph. */
typedef struct TF_OperationDescription TF_OperationDescription;
typedef struct TF_Server TF_Server;
typedef struct TF_Session TF_Session;
typedef struct TF_SessionOptions TF_SessionOptions;

typedef struct TF_StringView {
  const char *data;
  size_t len;
} TF_StringView;

/* One input of an operation. */
typedef struct TF_Input {
  TF_Operation *oper;
  int index;
} TF_Input;

/* One output of an operation. */
typedef struct TF_Output {
  TF_Operation *oper;
  int index;
} TF_Output;

/* Starts with the version of TensorFlow whose API this is. */
TF_CAPI_EXPORT const char *TF_Version(void);

/* Replaces the type, shape and data of `to` with those of a TensorProto. */
TF_CAPI_EXPORT void TF_TensorFromProto(const TF_Buffer *from, TF_Tensor *to, TF_Status *status);

/* ---- Graphs ---- */

/* Threads may share a graph. Once deleted, it lives on until its last session is deleted too. */
TF_CAPI_EXPORT TF_Graph *TF_NewGraph(void);
TF_CAPI_EXPORT void TF_DeleteGraph(TF_Graph *graph);

/* NULL if no operation has that name. */
TF_CAPI_EXPORT TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *oper_name);

/* Iterates over the operations: start with *pos at 0, and stop at NULL. */
TF_CAPI_EXPORT TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *pos);

/* These fill a buffer with a GraphDef, an OpDef (of an op or a function) and a VersionDef. */
TF_CAPI_EXPORT void TF_GraphToGraphDef(TF_Graph *graph, TF_Buffer *output_graph_def,
                                       TF_Status *status);
TF_CAPI_EXPORT void TF_GraphGetOpDef(TF_Graph *graph, const char *op_name, TF_Buffer *output_op_def,
                                     TF_Status *status);
TF_CAPI_EXPORT void TF_GraphVersions(TF_Graph *graph, TF_Buffer *output_version_def,
                                     TF_Status *status);

/* The inferred rank, or -1 if it is unknown. */
TF_CAPI_EXPORT int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status);

/* The inferred dimensions, -1 for each unknown one. `num_dims` must be the rank. */
TF_CAPI_EXPORT void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims,
                                           int num_dims, TF_Status *status);

/* Adds to what is known of a shape; fails if the two disagree. -1 stands for an unknown
 * dimension or rank. */
TF_CAPI_EXPORT void TF_GraphSetTensorShape(TF_Graph *graph, TF_Output output, const int64_t *dims,
                                           int num_dims, TF_Status *status);

/* If `output` depends on no feed or state, stores its value for the caller to delete and returns
 * 1. Otherwise returns 0, which is no error. */
TF_CAPI_EXPORT unsigned char TF_TryEvaluateConstant(TF_Graph *graph, TF_Output output,
                                                    TF_Tensor **result, TF_Status *status);

/* ---- Adding operations ---- */

/* Starts describing an operation. Its errors are reported by TF_FinishOperation. */
TF_CAPI_EXPORT TF_OperationDescription *TF_NewOperation(TF_Graph *graph, const char *op_type,
                                                        const char *oper_name);

/* Checks the description, frees it, and adds the operation; NULL on failure. */
TF_CAPI_EXPORT TF_Operation *TF_FinishOperation(TF_OperationDescription *desc, TF_Status *status);

/* The same two, for callers that keep other threads away from the graph themselves. */
TF_CAPI_EXPORT TF_OperationDescription *TF_NewOperationLocked(TF_Graph *graph, const char *op_type,
                                                              const char *oper_name);
TF_CAPI_EXPORT TF_Operation *TF_FinishOperationLocked(TF_OperationDescription *desc,
                                                      TF_Status *status);

/* Call one of these for each argument of the op, in order. */
TF_CAPI_EXPORT void TF_AddInput(TF_OperationDescription *desc, TF_Output input);
TF_CAPI_EXPORT void TF_AddInputList(TF_OperationDescription *desc, const TF_Output *inputs,
                                    int num_inputs);

/* Makes the operation run after `input`. */
TF_CAPI_EXPORT void TF_AddControlInput(TF_OperationDescription *desc, TF_Operation *input);

/* Placement is recorded and exported, and everything runs on the CPU. */
TF_CAPI_EXPORT void TF_SetDevice(TF_OperationDescription *desc, const char *device);
TF_CAPI_EXPORT void TF_ColocateWith(TF_OperationDescription *desc, TF_Operation *op);

/* Attrs that follow from the inputs, or have a default, need not be set. None may be set to two
 * values. */
TF_CAPI_EXPORT void TF_SetAttrString(TF_OperationDescription *desc, const char *attr_name,
                                     const void *value, size_t length);
TF_CAPI_EXPORT void TF_SetAttrStringList(TF_OperationDescription *desc, const char *attr_name,
                                         const void *const *values, const size_t *lengths,
                                         int num_values);
TF_CAPI_EXPORT void TF_SetAttrInt(TF_OperationDescription *desc, const char *attr_name,
                                  int64_t value);
TF_CAPI_EXPORT void TF_SetAttrIntList(TF_OperationDescription *desc, const char *attr_name,
                                      const int64_t *values, int num_values);
TF_CAPI_EXPORT void TF_SetAttrFloat(TF_OperationDescription *desc, const char *attr_name,
                                    float value);
TF_CAPI_EXPORT void TF_SetAttrFloatList(TF_OperationDescription *desc, const char *attr_name,
                                        const float *values, int num_values);
TF_CAPI_EXPORT void TF_SetAttrBool(TF_OperationDescription *desc, const char *attr_name,
                                   unsigned char value);
TF_CAPI_EXPORT void TF_SetAttrBoolList(TF_OperationDescription *desc, const char *attr_name,
                                       const unsigned char *values, int num_values);
TF_CAPI_EXPORT void TF_SetAttrType(TF_OperationDescription *desc, const char *attr_name,
                                   TF_DataType value);
TF_CAPI_EXPORT void TF_SetAttrTypeList(TF_OperationDescription *desc, const char *attr_name,
                                       const TF_DataType *values, int num_values);
TF_CAPI_EXPORT void TF_SetAttrTensor(TF_OperationDescription *desc, const char *attr_name,
                                     TF_Tensor *value, TF_Status *status);
TF_CAPI_EXPORT void TF_SetAttrTensorList(TF_OperationDescription *desc, const char *attr_name,
                                         TF_Tensor *const *values, int num_values,
                                         TF_Status *status);
TF_CAPI_EXPORT void TF_SetAttrFuncName(TF_OperationDescription *desc, const char *attr_name,
                                       const char *value, size_t length);

/* -1 stands for an unknown dimension or rank. */
TF_CAPI_EXPORT void TF_SetAttrShape(TF_OperationDescription *desc, const char *attr_name,
                                    const int64_t *dims, int num_dims);
TF_CAPI_EXPORT void TF_SetAttrShapeList(TF_OperationDescription *desc, const char *attr_name,
                                        const int64_t *const *dims, const int *num_dims,
                                        int num_shapes);
TF_CAPI_EXPORT void TF_SetAttrTensorShapeProto(TF_OperationDescription *desc, const char *attr_name,
                                               const void *proto, size_t proto_len,
                                               TF_Status *status);
TF_CAPI_EXPORT void TF_SetAttrTensorShapeProtoList(TF_OperationDescription *desc,
                                                   const char *attr_name, const void *const *protos,
                                                   const size_t *proto_lens, int num_shapes,
                                                   TF_Status *status);

/* In a function body, takes the attr's value from the function's attr named `placeholder`. */
TF_CAPI_EXPORT void TF_SetAttrPlaceholder(TF_OperationDescription *desc, const char *attr_name,
                                          const char *placeholder);

/* Sets an attr of any kind from an AttrValue. */
TF_CAPI_EXPORT void TF_SetAttrValueProto(TF_OperationDescription *desc, const char *attr_name,
                                         const void *proto, size_t proto_len, TF_Status *status);

/* ---- Inspecting operations ---- */

/* These strings belong to the operation. */
TF_CAPI_EXPORT const char *TF_OperationName(TF_Operation *oper);
TF_CAPI_EXPORT const char *TF_OperationOpType(TF_Operation *oper);
TF_CAPI_EXPORT const char *TF_OperationDevice(TF_Operation *oper);

TF_CAPI_EXPORT void TF_OperationToNodeDef(TF_Operation *oper, TF_Buffer *output_node_def,
                                          TF_Status *status);
TF_CAPI_EXPORT int TF_OperationNumInputs(TF_Operation *oper);
TF_CAPI_EXPORT int TF_OperationNumOutputs(TF_Operation *oper);
TF_CAPI_EXPORT TF_DataType TF_OperationInputType(TF_Input oper_in);
TF_CAPI_EXPORT TF_DataType TF_OperationOutputType(TF_Output oper_out);

/* How many tensors the op's argument `arg_name` stands for; -1 on failure. */
TF_CAPI_EXPORT int TF_OperationInputListLength(TF_Operation *oper, const char *arg_name,
                                               TF_Status *status);
TF_CAPI_EXPORT int TF_OperationOutputListLength(TF_Operation *oper, const char *arg_name,
                                                TF_Status *status);

/* The output that an input reads. */
TF_CAPI_EXPORT TF_Output TF_OperationInput(TF_Input oper_in);
TF_CAPI_EXPORT void TF_OperationAllInputs(TF_Operation *oper, TF_Output *inputs, int max_inputs);

/* In each pair, the second function stores at most the given number of items, and returns how
 * many there are in all. */
TF_CAPI_EXPORT int TF_OperationOutputNumConsumers(TF_Output oper_out);
TF_CAPI_EXPORT int TF_OperationOutputConsumers(TF_Output oper_out, TF_Input *consumers,
                                               int max_consumers);
TF_CAPI_EXPORT int TF_OperationNumControlInputs(TF_Operation *oper);
TF_CAPI_EXPORT int TF_OperationGetControlInputs(TF_Operation *oper, TF_Operation **control_inputs,
                                                int max_control_inputs);
TF_CAPI_EXPORT int TF_OperationNumControlOutputs(TF_Operation *oper);
TF_CAPI_EXPORT int TF_OperationGetControlOutputs(TF_Operation *oper, TF_Operation **control_outputs,
                                                 int max_control_outputs);

/* ---- Reading attrs ---- */

TF_CAPI_EXPORT int TF_OperationGetNumAttrs(TF_Operation *oper);

/* The name of attr number `i`. It is written without a NUL. */
TF_CAPI_EXPORT int TF_OperationGetAttrNameLength(TF_Operation *oper, int i);
TF_CAPI_EXPORT void TF_OperationGetAttrName(TF_Operation *oper, int i, char *output,
                                            TF_Status *status);

typedef struct TF_AttrMetadata {
  unsigned char is_list;
  int64_t list_size; /* -1 unless is_list. */
  TF_AttrType type;  /* Of the value, or of the list's items. */
  /* The bytes of all strings, or the dimensions of all shapes (-1 for one of unknown rank). */
  int64_t total_size;
} TF_AttrMetadata;

/* Tells how much room the getters below need. */
TF_CAPI_EXPORT TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation *oper,
                                                           const char *attr_name,
                                                           TF_Status *status);

/* A getter fails if the attr is missing or of another kind, and stores no more than fits. */
TF_CAPI_EXPORT void TF_OperationGetAttrString(TF_Operation *oper, const char *attr_name,
                                              void *value, size_t max_length, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrInt(TF_Operation *oper, const char *attr_name,
                                           int64_t *value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrIntList(TF_Operation *oper, const char *attr_name,
                                               int64_t *values, int max_values, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrFloat(TF_Operation *oper, const char *attr_name,
                                             float *value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrFloatList(TF_Operation *oper, const char *attr_name,
                                                 float *values, int max_values, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrBool(TF_Operation *oper, const char *attr_name,
                                            unsigned char *value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrBoolList(TF_Operation *oper, const char *attr_name,
                                                unsigned char *values, int max_values,
                                                TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrType(TF_Operation *oper, const char *attr_name,
                                            TF_DataType *value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrTypeList(TF_Operation *oper, const char *attr_name,
                                                TF_DataType *values, int max_values,
                                                TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrShape(TF_Operation *oper, const char *attr_name,
                                             int64_t *value, int num_dims, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrTensorShapeProto(TF_Operation *oper, const char *attr_name,
                                                        TF_Buffer *value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrValueProto(TF_Operation *oper, const char *attr_name,
                                                  TF_Buffer *output_attr_value, TF_Status *status);

/* These copy the items into `storage` and point into it; they fail if it is too small. */
TF_CAPI_EXPORT void TF_OperationGetAttrStringList(TF_Operation *oper, const char *attr_name,
                                                  void **values, size_t *lengths, int max_values,
                                                  void *storage, size_t storage_size,
                                                  TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrShapeList(TF_Operation *oper, const char *attr_name,
                                                 int64_t **dims, int *num_dims, int num_shapes,
                                                 int64_t *storage, int storage_size,
                                                 TF_Status *status);

/* These store new buffers or tensors, for the caller to delete. */
TF_CAPI_EXPORT void TF_OperationGetAttrTensorShapeProtoList(TF_Operation *oper,
                                                            const char *attr_name,
                                                            TF_Buffer **values, int max_values,
                                                            TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrTensor(TF_Operation *oper, const char *attr_name,
                                              TF_Tensor **value, TF_Status *status);
TF_CAPI_EXPORT void TF_OperationGetAttrTensorList(TF_Operation *oper, const char *attr_name,
                                                  TF_Tensor **values, int max_values,
                                                  TF_Status *status);

/* ---- Changing operations ---- */

/* Makes `dst` read `new_src`, whose shape must agree with that of the present source. Like the
 * other changes here, make it before a session runs the operation. */
TF_CAPI_EXPORT void TF_UpdateEdge(TF_Graph *graph, TF_Output new_src, TF_Input dst,
                                  TF_Status *status);

TF_CAPI_EXPORT void TF_AddOperationControlInput(TF_Graph *graph, TF_Operation *op,
                                                TF_Operation *input);
TF_CAPI_EXPORT void TF_RemoveAllControlInputs(TF_Graph *graph, TF_Operation *op);
TF_CAPI_EXPORT void TF_SetRequestedDevice(TF_Graph *graph, TF_Operation *op, const char *device);
TF_CAPI_EXPORT void TF_ClearAttr(TF_Graph *graph, TF_Operation *op, const char *attr_name,
                                 TF_Status *status);

/* These take an AttrValue and a FullTypeDef. */
TF_CAPI_EXPORT void TF_SetAttr(TF_Graph *graph, TF_Operation *op, const char *attr_name,
                               TF_Buffer *attr_value_proto, TF_Status *status);
TF_CAPI_EXPORT void TF_SetFullType(TF_Graph *graph, TF_Operation *op,
                                   const TF_Buffer *full_type_proto);

/* Appends an input to a While operation whose attr T already lists it. */
TF_CAPI_EXPORT void TF_AddWhileInputHack(TF_Graph *graph, TF_Output new_src, TF_Operation *dst,
                                         TF_Status *status);

/* Accepted. An op that has no shape function has unknown shapes either way. */
TF_CAPI_EXPORT void TF_SetRequireShapeInferenceFns(TF_Graph *graph, bool require);

/* What a resource or variant output refers to, as a HandleData proto. The getter returns a new
 * buffer, or NULL if nothing is known. */
TF_CAPI_EXPORT TF_Buffer *TF_GetHandleShapeAndType(TF_Graph *graph, TF_Output output);
TF_CAPI_EXPORT void TF_SetHandleShapeAndType(TF_Graph *graph, TF_Output output, const void *proto,
                                             size_t proto_len, TF_Status *status);

/* ---- Importing graphs ---- */

/* Options copy the strings that they are given. */
TF_CAPI_EXPORT TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void);
TF_CAPI_EXPORT void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *options);

/* Imported operations are named "prefix/name". */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *options,
                                                      const char *prefix);

/* The device of imported operations that name none. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions *options,
                                                             const char *device);

/* Whether a name or prefix that is already taken gets a suffix, instead of being an error. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions *options,
                                                             unsigned char uniquify_names);
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions *options,
                                                              unsigned char uniquify_prefix);

/* Imported operations that read, or run after, `src_name` use `dst` of the graph instead. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions *options,
                                                            const char *src_name, int src_index,
                                                            TF_Output dst);
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsRemapControlDependency(
    TF_ImportGraphDefOptions *options, const char *src_name, TF_Operation *dst);

/* Makes everything imported run after `oper`. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions *options,
                                                                 TF_Operation *oper);

/* Asks for outputs and operations to be returned, by their names in the GraphDef. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions *options,
                                                            const char *oper_name, int index);
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions *options,
                                                               const char *oper_name);
TF_CAPI_EXPORT int TF_ImportGraphDefOptionsNumReturnOutputs(
    const TF_ImportGraphDefOptions *options);
TF_CAPI_EXPORT int TF_ImportGraphDefOptionsNumReturnOperations(
    const TF_ImportGraphDefOptions *options);

/* Adds the operations and functions of a GraphDef to the graph; on failure, adds no operation. */
TF_CAPI_EXPORT void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *graph_def,
                                           const TF_ImportGraphDefOptions *options,
                                           TF_Status *status);

/* Likewise. `num_return_outputs` must be the number that the options ask for. */
TF_CAPI_EXPORT void TF_GraphImportGraphDefWithReturnOutputs(
    TF_Graph *graph, const TF_Buffer *graph_def, const TF_ImportGraphDefOptions *options,
    TF_Output *return_outputs, int num_return_outputs, TF_Status *status);

/* Likewise, returning results for the caller to delete, or NULL. */
TF_CAPI_EXPORT TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(
    TF_Graph *graph, const TF_Buffer *graph_def, const TF_ImportGraphDefOptions *options,
    TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults *results);

/* The same again. TensorFlow takes a C++ object here; Tenon takes the serialized GraphDef. */
TF_CAPI_EXPORT TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResultsNoSerialization(
    TF_Graph *graph, const TF_Buffer *graph_def, const TF_ImportGraphDefOptions *options,
    TF_Status *status);

/* These arrays belong to the results. */
TF_CAPI_EXPORT void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults *results,
                                                          int *num_outputs, TF_Output **outputs);
TF_CAPI_EXPORT void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults *results,
                                                             int *num_opers, TF_Operation ***opers);

/* The input mappings whose source is nowhere in the GraphDef. */
TF_CAPI_EXPORT void TF_ImportGraphDefResultsMissingUnusedInputMappings(
    TF_ImportGraphDefResults *results, int *num_mappings, const char ***src_names,
    int **src_indexes);

/* ---- While loops ---- */

/* A loop under construction. The caller builds the condition and the body in their own graphs,
 * from the given inputs, and sets cond_output, body_outputs and name. */
typedef struct TF_WhileParams {
  const int ninputs; /* The number of loop variables, and the length of each array. */
  TF_Graph *const cond_graph;
  const TF_Output *const cond_inputs;
  TF_Output cond_output; /* A scalar bool. */
  TF_Graph *const body_graph;
  const TF_Output *const body_inputs;
  TF_Output *const body_outputs;
  const char *name; /* The prefix of the loop's operations. */
} TF_WhileParams;

/* Starts a loop whose variables begin as `inputs`. On success, finish it or abort it. */
TF_CAPI_EXPORT TF_WhileParams TF_NewWhile(TF_Graph *graph, TF_Output *inputs, int ninputs,
                                          TF_Status *status);

/* Adds the loop to the graph and stores its final values. Frees what `params` holds either way. */
TF_CAPI_EXPORT void TF_FinishWhile(const TF_WhileParams *params, TF_Status *status,
                                   TF_Output *outputs);
TF_CAPI_EXPORT void TF_AbortWhile(const TF_WhileParams *params);

/* ---- Gradients ---- */

/* Adds operations that compute dy[i], the derivative of the sum of all `y` by x[i]. `dx` holds a
 * weight for each y, or is NULL for ones. They are named "gradients/...", then
 * "gradients_1/...". */
TF_CAPI_EXPORT void TF_AddGradients(TF_Graph *graph, TF_Output *y, int ny, TF_Output *x, int nx,
                                    TF_Output *dx, TF_Status *status, TF_Output *dy);

/* Likewise, under a prefix that no operation has yet; NULL picks one. */
TF_CAPI_EXPORT void TF_AddGradientsWithPrefix(TF_Graph *graph, const char *prefix, TF_Output *y,
                                              int ny, TF_Output *x, int nx, TF_Output *dx,
                                              TF_Status *status, TF_Output *dy);

/* ---- Functions ---- */

/* Makes a function of the operations `opers`, or, if `num_opers` is -1, of all but those that
 * produce `inputs`. `output_names` and `description` may be NULL. */
TF_CAPI_EXPORT TF_Function *TF_GraphToFunction(
    const TF_Graph *fn_body, const char *fn_name, unsigned char append_hash_to_fn_name,
    int num_opers, const TF_Operation *const *opers, int ninputs, const TF_Output *inputs,
    int noutputs, const TF_Output *outputs, const char *const *output_names,
    const TF_FunctionOptions *options, const char *description, TF_Status *status);

/* Likewise. The control outputs run on each call, whether or not a result needs them. */
TF_CAPI_EXPORT TF_Function *TF_GraphToFunctionWithControlOutputs(
    const TF_Graph *fn_body, const char *fn_name, unsigned char append_hash_to_fn_name,
    int num_opers, const TF_Operation *const *opers, int ninputs, const TF_Output *inputs,
    int noutputs, const TF_Output *outputs, const char *const *output_names, int ncontrol_outputs,
    const TF_Operation *const *control_outputs, const char *const *control_output_names,
    const TF_FunctionOptions *options, const char *description, TF_Status *status);

TF_CAPI_EXPORT TF_Function *TF_FunctionImportFunctionDef(const void *proto, size_t proto_len,
                                                         TF_Status *status);
TF_CAPI_EXPORT void TF_FunctionToFunctionDef(TF_Function *func, TF_Buffer *output_func_def,
                                             TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteFunction(TF_Function *func);
TF_CAPI_EXPORT const char *TF_FunctionName(TF_Function *func);
TF_CAPI_EXPORT void TF_FunctionSetAttrValueProto(TF_Function *func, const char *attr_name,
                                                 const void *proto, size_t proto_len,
                                                 TF_Status *status);
TF_CAPI_EXPORT void TF_FunctionGetAttrValueProto(TF_Function *func, const char *attr_name,
                                                 TF_Buffer *output_attr_value, TF_Status *status);

/* Lets the graph use `func` as an op type, with `grad`, unless NULL, as its gradient. Fails if
 * the graph has a different function of that name, or a different gradient for it. */
TF_CAPI_EXPORT void TF_GraphCopyFunction(TF_Graph *graph, const TF_Function *func,
                                         const TF_Function *grad, TF_Status *status);

TF_CAPI_EXPORT int TF_GraphNumFunctions(TF_Graph *graph);

/* Stores at most `max_func` functions for the caller to delete, and returns how many it stored. */
TF_CAPI_EXPORT int TF_GraphGetFunctions(TF_Graph *graph, TF_Function **funcs, int max_func,
                                        TF_Status *status);

/* ---- Sessions ---- */

TF_CAPI_EXPORT TF_SessionOptions *TF_NewSessionOptions(void);
TF_CAPI_EXPORT void TF_DeleteSessionOptions(TF_SessionOptions *options);

/* Only the empty target, meaning this process, is served. */
TF_CAPI_EXPORT void TF_SetTarget(TF_SessionOptions *options, const char *target);

/* Takes a ConfigProto. */
TF_CAPI_EXPORT void TF_SetConfig(TF_SessionOptions *options, const void *proto, size_t proto_len,
                                 TF_Status *status);

/* A session holds the state of a graph, which may go on growing. */
TF_CAPI_EXPORT TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *options,
                                         TF_Status *status);

/* Imports the SavedModel's MetaGraphDef that has exactly these tags into the empty `graph`,
 * restores its variables and runs its initializers. `run_options` and `meta_graph_def` may be
 * NULL. */
TF_CAPI_EXPORT TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *session_options,
                                                        const TF_Buffer *run_options,
                                                        const char *export_dir,
                                                        const char *const *tags, int tags_len,
                                                        TF_Graph *graph, TF_Buffer *meta_graph_def,
                                                        TF_Status *status);

/* A closed session runs nothing more, and still needs deleting. */
TF_CAPI_EXPORT void TF_CloseSession(TF_Session *session, TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteSession(TF_Session *session, TF_Status *status);

/* Feeds `inputs`, runs the targets and computes `outputs`. The caller deletes the output values,
 * which are all NULL on failure. The two buffers may be NULL. Threads may run one session at
 * once. */
TF_CAPI_EXPORT void TF_SessionRun(TF_Session *session, const TF_Buffer *run_options,
                                  const TF_Output *inputs, TF_Tensor *const *input_values,
                                  int ninputs, const TF_Output *outputs, TF_Tensor **output_values,
                                  int noutputs, const TF_Operation *const *target_opers,
                                  int ntargets, TF_Buffer *run_metadata, TF_Status *status);

/* Makes the session take in the operations added to its graph so far. */
TF_CAPI_EXPORT void TF_ExtendSession(TF_Session *session, TF_Status *status);

/* Starts a partial run: one run whose feeds and fetches are spread over several calls. */
TF_CAPI_EXPORT void TF_SessionPRunSetup(TF_Session *session, const TF_Output *inputs, int ninputs,
                                        const TF_Output *outputs, int noutputs,
                                        const TF_Operation *const *target_opers, int ntargets,
                                        const char **handle, TF_Status *status);

/* Continues a partial run. Each feed and fetch that was set up may be used once. */
TF_CAPI_EXPORT void TF_SessionPRun(TF_Session *session, const char *handle, const TF_Output *inputs,
                                   TF_Tensor *const *input_values, int ninputs,
                                   const TF_Output *outputs, TF_Tensor **output_values,
                                   int noutputs, const TF_Operation *const *target_opers,
                                   int ntargets, TF_Status *status);
TF_CAPI_EXPORT void TF_DeletePRunHandle(const char *handle);

/* ---- Deprecated sessions ---- */

/* A session with a graph of its own, whose tensors are named "operation:index". */
TF_CAPI_EXPORT TF_DeprecatedSession *TF_NewDeprecatedSession(const TF_SessionOptions *options,
                                                             TF_Status *status);
TF_CAPI_EXPORT void TF_CloseDeprecatedSession(TF_DeprecatedSession *session, TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteDeprecatedSession(TF_DeprecatedSession *session, TF_Status *status);

/* Adds the operations of a GraphDef. */
TF_CAPI_EXPORT void TF_ExtendGraph(TF_DeprecatedSession *session, const void *proto,
                                   size_t proto_len, TF_Status *status);

/* These work as TF_SessionRun, TF_SessionPRunSetup and TF_SessionPRun do. */
TF_CAPI_EXPORT void TF_Run(TF_DeprecatedSession *session, const TF_Buffer *run_options,
                           const char **input_names, TF_Tensor **inputs, int ninputs,
                           const char **output_names, TF_Tensor **outputs, int noutputs,
                           const char **target_oper_names, int ntargets, TF_Buffer *run_metadata,
                           TF_Status *status);
TF_CAPI_EXPORT void TF_PRunSetup(TF_DeprecatedSession *session, const char **input_names,
                                 int ninputs, const char **output_names, int noutputs,
                                 const char **target_oper_names, int ntargets, const char **handle,
                                 TF_Status *status);
TF_CAPI_EXPORT void TF_PRun(TF_DeprecatedSession *session, const char *handle,
                            const char **input_names, TF_Tensor **inputs, int ninputs,
                            const char **output_names, TF_Tensor **outputs, int noutputs,
                            const char **target_oper_names, int ntargets, TF_Status *status);

/* Closes every open session, whichever containers are named. */
TF_CAPI_EXPORT void TF_Reset(const TF_SessionOptions *options, const char **containers,
                             int ncontainers, TF_Status *status);

/* ---- Devices ---- */

TF_CAPI_EXPORT TF_DeviceList *TF_SessionListDevices(TF_Session *session, TF_Status *status);
TF_CAPI_EXPORT TF_DeviceList *TF_DeprecatedSessionListDevices(TF_DeprecatedSession *session,
                                                              TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteDeviceList(TF_DeviceList *list);
TF_CAPI_EXPORT int TF_DeviceListCount(const TF_DeviceList *list);

/* An index out of range is an error. The strings belong to the list. */
TF_CAPI_EXPORT const char *TF_DeviceListName(const TF_DeviceList *list, int index,
                                             TF_Status *status);
TF_CAPI_EXPORT const char *TF_DeviceListType(const TF_DeviceList *list, int index,
                                             TF_Status *status);
TF_CAPI_EXPORT int64_t TF_DeviceListMemoryBytes(const TF_DeviceList *list, int index,
                                                TF_Status *status);
TF_CAPI_EXPORT uint64_t TF_DeviceListIncarnation(const TF_DeviceList *list, int index,
                                                 TF_Status *status);

/* ---- Known ops and kernels ---- */

/* A new buffer with the OpList of all known ops. */
TF_CAPI_EXPORT TF_Buffer *TF_GetAllOpList(void);

/* A new buffer with a KernelList. */
TF_CAPI_EXPORT TF_Buffer *TF_GetAllRegisteredKernels(TF_Status *status);
TF_CAPI_EXPORT TF_Buffer *TF_GetRegisteredKernelsForOp(const char *name, TF_Status *status);

/* Tells generators of bindings how to present the ops of an OpList. */
TF_CAPI_EXPORT TF_ApiDefMap *TF_NewApiDefMap(TF_Buffer *op_list_buffer, TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteApiDefMap(TF_ApiDefMap *api_def_map);

/* Merges in an ApiDefs message in text format. Fails once TF_ApiDefMapGet has been called. */
TF_CAPI_EXPORT void TF_ApiDefMapPut(TF_ApiDefMap *api_def_map, const char *text, size_t text_len,
                                    TF_Status *status);

/* A new buffer with the op's ApiDef. */
TF_CAPI_EXPORT TF_Buffer *TF_ApiDefMapGet(TF_ApiDefMap *api_def_map, const char *name,
                                          size_t name_len, TF_Status *status);

/* Accepted, though Tenon has no log to listen to. */
TF_CAPI_EXPORT void TF_RegisterLogListener(void (*listener)(const char *));

/* ---- Not served ---- */

/* Custom op libraries, servers and file system plug-ins answer TF_UNIMPLEMENTED. They are
 * exported so that bindings which attach them still load. */
TF_CAPI_EXPORT TF_Library *TF_LoadLibrary(const char *library_filename, TF_Status *status);
TF_CAPI_EXPORT TF_Buffer TF_GetOpList(TF_Library *library);
TF_CAPI_EXPORT void TF_DeleteLibraryHandle(TF_Library *library);
TF_CAPI_EXPORT TF_Server *TF_NewServer(const void *proto, size_t proto_len, TF_Status *status);
TF_CAPI_EXPORT void TF_ServerStart(TF_Server *server, TF_Status *status);
TF_CAPI_EXPORT void TF_ServerStop(TF_Server *server, TF_Status *status);
TF_CAPI_EXPORT void TF_ServerJoin(TF_Server *server, TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteServer(TF_Server *server);
TF_CAPI_EXPORT void TF_RegisterFilesystemPlugin(const char *plugin_filename, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
