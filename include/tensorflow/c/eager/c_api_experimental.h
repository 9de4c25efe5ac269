/* More of eager execution: executors, cancellation, op reuse and direct access to memory. */
#ifndef TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TFE_CancellationManager TFE_CancellationManager;
typedef struct TFE_Executor TFE_Executor;
typedef struct TFE_OpAttrs TFE_OpAttrs;

/* ---- Contexts ---- */

/* Accepted; these change no result. */
TF_CAPI_EXPORT void TFE_ContextOptionsSetTfrt(TFE_ContextOptions *options, bool use_tfrt);
TF_CAPI_EXPORT void TFE_ContextSetSoftDevicePlacement(TFE_Context *ctx, unsigned char enable,
                                                      TF_Status *status);
TF_CAPI_EXPORT void TFE_ContextSetLogDevicePlacement(TFE_Context *ctx, unsigned char enable,
                                                     TF_Status *status);
TF_CAPI_EXPORT void TFE_ContextSetRunEagerOpAsFunction(TFE_Context *ctx, unsigned char enable,
                                                       TF_Status *status);
TF_CAPI_EXPORT void TFE_ContextSetJitCompileRewrite(TFE_Context *ctx, unsigned char enable,
                                                    TF_Status *status);
TF_CAPI_EXPORT void TFE_ContextEnableGraphCollection(TFE_Context *ctx);
TF_CAPI_EXPORT void TFE_ContextDisableGraphCollection(TFE_Context *ctx);

/* Adds CPU devices named "PREFIX/device:CPU:N", up to `num_cpus` in all. */
TF_CAPI_EXPORT void TFE_SetLogicalCpuDevices(TFE_Context *ctx, int num_cpus, const char *prefix,
                                             TF_Status *status);

/* Fills the buffer with the job, replica and task part of the devices' names. */
TF_CAPI_EXPORT void TFE_HostAddressSpace(TFE_Context *ctx, TF_Buffer *buffer);

/* Only debugging builds of TensorFlow record anything here. */
TF_CAPI_EXPORT void TFE_GetExecutedOpNames(TFE_Context *ctx, TF_Buffer *buffer, TF_Status *status);

/* A registered function: as a new object, as a FunctionDef, and its GraphDebugInfo. */
TF_CAPI_EXPORT TF_Function *TFE_ContextGetFunction(TFE_Context *ctx, const char *name,
                                                   TF_Status *status);
TF_CAPI_EXPORT void TFE_ContextGetFunctionDef(TFE_Context *ctx, const char *function_name,
                                              TF_Buffer *buffer, TF_Status *status);
TF_CAPI_EXPORT void TFE_ContextGetGraphDebugInfo(TFE_Context *ctx, const char *function_name,
                                                 TF_Buffer *buffer, TF_Status *status);

/* ---- Executors ---- */

/* An executor runs a thread's ops in order. After an op fails on an asynchronous one, later ops
 * fail too until the error is cleared. */
TF_CAPI_EXPORT TFE_Executor *TFE_NewExecutor(bool is_async, bool enable_streaming_enqueue,
                                             int in_flight_nodes_limit);
TF_CAPI_EXPORT void TFE_DeleteExecutor(TFE_Executor *executor);
TF_CAPI_EXPORT bool TFE_ExecutorIsAsync(TFE_Executor *executor);
TF_CAPI_EXPORT void TFE_ExecutorClearError(TFE_Executor *executor);

/* Waits for the executor's ops, and reports the first failure. */
TF_CAPI_EXPORT void TFE_ExecutorWaitForAllPendingNodes(TFE_Executor *executor, TF_Status *status);

/* Likewise for all of a context's executors, whose errors it clears. */
TF_CAPI_EXPORT void TFE_ContextAsyncWait(TFE_Context *ctx, TF_Status *status);

/* The executor must live for as long as the calling thread uses it. */
TF_CAPI_EXPORT void TFE_ContextSetExecutorForThread(TFE_Context *ctx, TFE_Executor *executor);

/* A new reference to the calling thread's executor, for the caller to delete. */
TF_CAPI_EXPORT TFE_Executor *TFE_ContextGetExecutorForThread(TFE_Context *ctx);

/* ---- Cancellation ---- */

typedef int64_t TFE_CancellationToken;

typedef struct TFE_CancelCallback {
  void (*callback)(void *context);
  void *context;
} TFE_CancelCallback;

TF_CAPI_EXPORT TFE_CancellationManager *TFE_NewCancellationManager(void);
TF_CAPI_EXPORT void TFE_DeleteCancellationManager(TFE_CancellationManager *manager);

/* Calls each registered callback once. The manager is "cancelling" meanwhile, "cancelled" after. */
TF_CAPI_EXPORT void TFE_CancellationManagerStartCancel(TFE_CancellationManager *manager);
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelling(TFE_CancellationManager *manager);
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelled(TFE_CancellationManager *manager);

/* A fresh token, under which to register one callback. */
TF_CAPI_EXPORT TFE_CancellationToken
TFE_CancellationManagerGetToken(TFE_CancellationManager *manager);

/* These return false once cancellation has started. Deregistering then waits for the callbacks
 * to finish, which the Try form does not. */
TF_CAPI_EXPORT bool TFE_CancellationManagerRegisterCallback(TFE_CancellationManager *manager,
                                                            TFE_CancellationToken token,
                                                            const TFE_CancelCallback *callback,
                                                            const char *callback_name);
TF_CAPI_EXPORT bool TFE_CancellationManagerDeregisterCallback(TFE_CancellationManager *manager,
                                                              TFE_CancellationToken token);
TF_CAPI_EXPORT bool TFE_CancellationManagerTryDeregisterCallback(TFE_CancellationManager *manager,
                                                                 TFE_CancellationToken token);

TF_CAPI_EXPORT void TFE_OpSetCancellationManager(TFE_Op *op, TFE_CancellationManager *manager,
                                                 TF_Status *status);

/* ---- Ops ---- */

/* Makes `op` as good as new, for another op type. `device_name` may be NULL. */
TF_CAPI_EXPORT void TFE_OpReset(TFE_Op *op, const char *op_or_function_name,
                                const char *device_name, TF_Status *status);

/* Sets an attr of any kind from an AttrValue. */
TF_CAPI_EXPORT void TFE_OpSetAttrValueProto(const TFE_Op *op, const char *attr_name,
                                            const void *proto, size_t proto_len, TF_Status *status);

/* The attrs belong to the op. */
TF_CAPI_EXPORT const TFE_OpAttrs *TFE_OpGetAttrs(const TFE_Op *op);

/* Copies those of `attrs` that the op has not set. */
TF_CAPI_EXPORT void TFE_OpAddAttrs(TFE_Op *op, const TFE_OpAttrs *attrs);

/* Fills the buffer with a NameAttrList. */
TF_CAPI_EXPORT void TFE_OpAttrsSerialize(const TFE_OpAttrs *attrs, TF_Buffer *buffer,
                                         TF_Status *status);

/* ---- Tensor handles ---- */

/* A tensor for the caller to fill, and a handle that shares a tensor's data. */
TF_CAPI_EXPORT TF_Tensor *TFE_AllocateHostTensor(TFE_Context *ctx, TF_DataType dtype,
                                                 const int64_t *dims, int num_dims,
                                                 TF_Status *status);
TF_CAPI_EXPORT TFE_TensorHandle *TFE_NewTensorHandleFromTensor(TFE_Context *ctx, TF_Tensor *tensor,
                                                               TF_Status *status);

/* A handle over the caller's memory, which goes to `deallocator` after its last use. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_NewTensorHandleFromDeviceMemory(
    TFE_Context *ctx, const char *device_name, TF_DataType dtype, const int64_t *dims, int num_dims,
    void *data, size_t len, void (*deallocator)(void *data, size_t len, void *arg),
    void *deallocator_arg, TF_Status *status);

/* The handle's data, valid while the handle lives. */
TF_CAPI_EXPORT void *TFE_TensorHandleDevicePointer(TFE_TensorHandle *handle, TF_Status *status);
TF_CAPI_EXPORT size_t TFE_TensorHandleDeviceMemorySize(TFE_TensorHandle *handle, TF_Status *status);

TF_CAPI_EXPORT const char *TFE_TensorHandleDeviceType(TFE_TensorHandle *handle, TF_Status *status);
TF_CAPI_EXPORT int TFE_TensorHandleDeviceID(TFE_TensorHandle *handle, TF_Status *status);

/* Reports the failure, if any, of the op that made the handle. */
TF_CAPI_EXPORT void TFE_TensorHandleGetStatus(TFE_TensorHandle *handle, TF_Status *status);

/* Always false: custom devices cannot be registered. */
TF_CAPI_EXPORT bool TFE_IsCustomDevice(TFE_Context *ctx, const char *device_name);

#ifdef __cplusplus
}
#endif

#endif
