/* Eager execution: ops that run as they are called. The conventions of c_api.h apply. */
#ifndef TENSORFLOW_C_EAGER_C_API_H_
#define TENSORFLOW_C_EAGER_C_API_H_

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_macros.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TFE_Context TFE_Context;
typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_Op TFE_Op;
typedef struct TFE_TensorDebugInfo TFE_TensorDebugInfo;
typedef struct TFE_TensorHandle TFE_TensorHandle;

/* What to do with an input on another device. Remembered, and of no effect on a single CPU. */
typedef enum TFE_ContextDevicePlacementPolicy {
  TFE_DEVICE_PLACEMENT_EXPLICIT = 0,
  TFE_DEVICE_PLACEMENT_WARN = 1,
  TFE_DEVICE_PLACEMENT_SILENT = 2,
  TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3,
} TFE_ContextDevicePlacementPolicy;

/* ---- Contexts ---- */

TF_CAPI_EXPORT TFE_ContextOptions *TFE_NewContextOptions(void);
TF_CAPI_EXPORT void TFE_DeleteContextOptions(TFE_ContextOptions *options);
TF_CAPI_EXPORT void TFE_ContextOptionsSetDevicePlacementPolicy(
    TFE_ContextOptions *options, TFE_ContextDevicePlacementPolicy policy);

/* Takes a ConfigProto. */
TF_CAPI_EXPORT void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *proto,
                                                size_t proto_len, TF_Status *status);

/* In an asynchronous context, an op's failure may surface only when its result is awaited. */
TF_CAPI_EXPORT void TFE_ContextOptionsSetAsync(TFE_ContextOptions *options, unsigned char enable);

/* A context holds variables, functions and prepared kernels. Threads may share one. */
TF_CAPI_EXPORT TFE_Context *TFE_NewContext(const TFE_ContextOptions *options, TF_Status *status);
TF_CAPI_EXPORT void TFE_DeleteContext(TFE_Context *ctx);

TF_CAPI_EXPORT TF_DeviceList *TFE_ContextListDevices(TFE_Context *ctx, TF_Status *status);

/* Drops the prepared kernels, and with them the state of random ops. */
TF_CAPI_EXPORT void TFE_ContextClearCaches(TFE_Context *ctx);

/* The policy of the calling thread, which starts as that of the options. */
TF_CAPI_EXPORT void TFE_ContextSetThreadLocalDevicePlacementPolicy(
    TFE_Context *ctx, TFE_ContextDevicePlacementPolicy policy);
TF_CAPI_EXPORT TFE_ContextDevicePlacementPolicy
TFE_ContextGetDevicePlacementPolicy(TFE_Context *ctx);

/* Accepted. Tenon keeps nothing for the length of a step. */
TF_CAPI_EXPORT void TFE_ContextStartStep(TFE_Context *ctx);
TF_CAPI_EXPORT void TFE_ContextEndStep(TFE_Context *ctx);

/* Accepted. The RunMetadata proto stays empty. */
TF_CAPI_EXPORT void TFE_ContextEnableRunMetadata(TFE_Context *ctx);
TF_CAPI_EXPORT void TFE_ContextDisableRunMetadata(TFE_Context *ctx);
TF_CAPI_EXPORT void TFE_ContextExportRunMetadata(TFE_Context *ctx, TF_Buffer *buffer,
                                                 TF_Status *status);

/* ---- Functions ---- */

/* Makes a function callable by its name, as an op is. */
TF_CAPI_EXPORT void TFE_ContextAddFunction(TFE_Context *ctx, TF_Function *function,
                                           TF_Status *status);
TF_CAPI_EXPORT void TFE_ContextAddFunctionDef(TFE_Context *ctx, const char *serialized_function_def,
                                              size_t size, TF_Status *status);

TF_CAPI_EXPORT void TFE_ContextRemoveFunction(TFE_Context *ctx, const char *name,
                                              TF_Status *status);
TF_CAPI_EXPORT unsigned char TFE_ContextHasFunction(TFE_Context *ctx, const char *name);

/* ---- Tensor handles ---- */

/* A handle shares the tensor's data, and may outlive the TF_Tensor. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *tensor, TF_Status *status);
TF_CAPI_EXPORT void TFE_DeleteTensorHandle(TFE_TensorHandle *handle);

TF_CAPI_EXPORT TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *handle);
TF_CAPI_EXPORT int TFE_TensorHandleNumDims(TFE_TensorHandle *handle, TF_Status *status);
TF_CAPI_EXPORT int64_t TFE_TensorHandleDim(TFE_TensorHandle *handle, int dim_index,
                                           TF_Status *status);
TF_CAPI_EXPORT int64_t TFE_TensorHandleNumElements(TFE_TensorHandle *handle, TF_Status *status);

/* The device whose op made the tensor, and the one that holds its data. The handle owns the
 * string. */
TF_CAPI_EXPORT const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *handle, TF_Status *status);
TF_CAPI_EXPORT const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *handle,
                                                             TF_Status *status);

/* The value, for the caller to delete. It may share the handle's data, so do not write to it. */
TF_CAPI_EXPORT TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *handle, TF_Status *status);

/* New handles to the same value. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(TFE_TensorHandle *handle,
                                                                   TF_Status *status);
TF_CAPI_EXPORT TFE_TensorHandle *TFE_TensorHandleCopyToDevice(TFE_TensorHandle *handle,
                                                              TFE_Context *ctx,
                                                              const char *device_name,
                                                              TF_Status *status);

/* The shape in which the device stores the tensor, which on a CPU is the tensor's own. */
TF_CAPI_EXPORT TFE_TensorDebugInfo *TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle *handle,
                                                                    TF_Status *status);
TF_CAPI_EXPORT void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo *debug_info);
TF_CAPI_EXPORT int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo *debug_info);
TF_CAPI_EXPORT int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo *debug_info,
                                                      int dim_index);

/* ---- Ops ---- */

/* One call of an op or function, under construction. Not for several threads at once. */
TF_CAPI_EXPORT TFE_Op *TFE_NewOp(TFE_Context *ctx, const char *op_or_function_name,
                                 TF_Status *status);
TF_CAPI_EXPORT void TFE_DeleteOp(TFE_Op *op);

TF_CAPI_EXPORT const char *TFE_OpGetName(const TFE_Op *op, TF_Status *status);
TF_CAPI_EXPORT TFE_Context *TFE_OpGetContext(const TFE_Op *op, TF_Status *status);
TF_CAPI_EXPORT void TFE_OpSetDevice(TFE_Op *op, const char *device_name, TF_Status *status);
TF_CAPI_EXPORT const char *TFE_OpGetDevice(const TFE_Op *op, TF_Status *status);

/* Add the arguments in order. Type and length attrs follow from them. */
TF_CAPI_EXPORT void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status);
TF_CAPI_EXPORT void TFE_OpAddInputList(TFE_Op *op, TFE_TensorHandle **inputs, int num_inputs,
                                       TF_Status *status);

/* The inputs so far, with lists spread out. The op keeps its hold on the returned handle. */
TF_CAPI_EXPORT int TFE_OpGetFlatInputCount(const TFE_Op *op, TF_Status *status);
TF_CAPI_EXPORT TFE_TensorHandle *TFE_OpGetFlatInput(const TFE_Op *op, int index, TF_Status *status);

/* How many tensors an argument stands for under the attrs so far; -1 on failure. */
TF_CAPI_EXPORT int TFE_OpGetInputLength(TFE_Op *op, const char *input_name, TF_Status *status);
TF_CAPI_EXPORT int TFE_OpGetOutputLength(TFE_Op *op, const char *output_name, TF_Status *status);

/* The kind of value that the op's signature wants for an attr. */
TF_CAPI_EXPORT TF_AttrType TFE_OpGetAttrType(TFE_Op *op, const char *attr_name,
                                             unsigned char *is_list, TF_Status *status);
TF_CAPI_EXPORT TF_AttrType TFE_OpNameGetAttrType(TFE_Context *ctx, const char *op_or_function_name,
                                                 const char *attr_name, unsigned char *is_list,
                                                 TF_Status *status);

/* The first setting of an attr stands, and an input counts as setting its type. A setter without a
 * status leaves its errors to TFE_Execute. */
TF_CAPI_EXPORT void TFE_OpSetAttrString(TFE_Op *op, const char *attr_name, const void *value,
                                        size_t length);
TF_CAPI_EXPORT void TFE_OpSetAttrStringList(TFE_Op *op, const char *attr_name,
                                            const void *const *values, const size_t *lengths,
                                            int num_values);
TF_CAPI_EXPORT void TFE_OpSetAttrInt(TFE_Op *op, const char *attr_name, int64_t value);
TF_CAPI_EXPORT void TFE_OpSetAttrIntList(TFE_Op *op, const char *attr_name, const int64_t *values,
                                         int num_values);
TF_CAPI_EXPORT void TFE_OpSetAttrFloat(TFE_Op *op, const char *attr_name, float value);
TF_CAPI_EXPORT void TFE_OpSetAttrFloatList(TFE_Op *op, const char *attr_name, const float *values,
                                           int num_values);
TF_CAPI_EXPORT void TFE_OpSetAttrBool(TFE_Op *op, const char *attr_name, unsigned char value);
TF_CAPI_EXPORT void TFE_OpSetAttrBoolList(TFE_Op *op, const char *attr_name,
                                          const unsigned char *values, int num_values);
TF_CAPI_EXPORT void TFE_OpSetAttrType(TFE_Op *op, const char *attr_name, TF_DataType value);
TF_CAPI_EXPORT void TFE_OpSetAttrTypeList(TFE_Op *op, const char *attr_name,
                                          const TF_DataType *values, int num_values);
TF_CAPI_EXPORT void TFE_OpSetAttrTensor(TFE_Op *op, const char *attr_name, TF_Tensor *tensor,
                                        TF_Status *status);
TF_CAPI_EXPORT void TFE_OpSetAttrFunctionName(TFE_Op *op, const char *attr_name, const char *data,
                                              size_t length);

/* -1 stands for an unknown dimension or rank. */
TF_CAPI_EXPORT void TFE_OpSetAttrShape(TFE_Op *op, const char *attr_name, const int64_t *dims,
                                       int num_dims, TF_Status *status);
TF_CAPI_EXPORT void TFE_OpSetAttrShapeList(TFE_Op *op, const char *attr_name, const int64_t **dims,
                                           const int *num_dims, int num_values, TF_Status *status);

/* The function is given by the name and attrs of `value`. */
TF_CAPI_EXPORT void TFE_OpSetAttrFunction(TFE_Op *op, const char *attr_name, const TFE_Op *value);
TF_CAPI_EXPORT void TFE_OpSetAttrFunctionList(TFE_Op *op, const char *attr_name,
                                              const TFE_Op **value, int num_values);

/* Runs the op. `*num_retvals` is the room in `retvals` on entry, and on return the number of
 * results, which the caller deletes. */
TF_CAPI_EXPORT void TFE_Execute(TFE_Op *op, TFE_TensorHandle **retvals, int *num_retvals,
                                TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
