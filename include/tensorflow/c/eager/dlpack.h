/* Exchanges tensors with other libraries as DLPack's DLManagedTensor, without copying. */
#ifndef TENSORFLOW_C_EAGER_DLPACK_H_
#define TENSORFLOW_C_EAGER_DLPACK_H_

#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A DLManagedTensor that keeps the handle's data alive until its deleter is called. */
TF_CAPI_EXPORT void *TFE_HandleToDLPack(TFE_TensorHandle *handle, TF_Status *status);

/* Takes over a compact, row-major DLManagedTensor in CPU memory. On failure the caller keeps it. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_HandleFromDLPack(void *managed_tensor, TF_Status *status,
                                                      TFE_Context *ctx);

TF_CAPI_EXPORT void TFE_CallDLManagedTensorDeleter(void *managed_tensor);

#ifdef __cplusplus
}

/* C++ clients look for these in TensorFlow's namespace. */
namespace tensorflow {
const char *const kDlTensorCapsuleName = "dltensor";
using ::TFE_CallDLManagedTensorDeleter;
using ::TFE_HandleFromDLPack;
using ::TFE_HandleToDLPack;
} /* namespace tensorflow */
#endif

#endif
