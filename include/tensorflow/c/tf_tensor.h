/* Tensors: dense, row-major arrays of one element type. The elements of a TF_STRING tensor are
 * TF_TString structs. */
#ifndef TENSORFLOW_C_TF_TENSOR_H_
#define TENSORFLOW_C_TF_TENSOR_H_

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Tensor TF_Tensor;

typedef struct TF_AllocatorAttributes {
  size_t struct_size;
  TF_Bool on_host;
} TF_AllocatorAttributes;

#define TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE TF_OFFSET_OF_END(TF_AllocatorAttributes, on_host)

/* Takes over `len` bytes at `data`, and calls `deallocator` once when done with them. Numbers
 * that are not aligned to TF_TensorDefaultAlignment() are copied and released at once. Returns
 * NULL, still calling the deallocator, if `len` is too small or a dimension is invalid. */
TF_CAPI_EXPORT TF_Tensor *TF_NewTensor(TF_DataType dtype, const int64_t *dims, int num_dims,
                                       void *data, size_t len,
                                       void (*deallocator)(void *data, size_t len, void *arg),
                                       void *deallocator_arg);

/* A tensor with `len` aligned bytes for the caller to fill; NULL as for TF_NewTensor. Strings that
 * are put into it are freed with it. */
TF_CAPI_EXPORT TF_Tensor *TF_AllocateTensor(TF_DataType dtype, const int64_t *dims, int num_dims,
                                            size_t len);

TF_CAPI_EXPORT size_t TF_TensorDefaultAlignment(void);
TF_CAPI_EXPORT void TF_DeleteTensor(TF_Tensor *tensor);

/* Returns `tensor` if the library allocated its data and nothing else shares it, so that it is
 * safe to overwrite; otherwise NULL. */
TF_CAPI_EXPORT TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor);

TF_CAPI_EXPORT TF_DataType TF_TensorType(const TF_Tensor *tensor);
TF_CAPI_EXPORT int TF_NumDims(const TF_Tensor *tensor);
TF_CAPI_EXPORT int64_t TF_Dim(const TF_Tensor *tensor, int dim_index);
TF_CAPI_EXPORT int64_t TF_TensorElementCount(const TF_Tensor *tensor);
TF_CAPI_EXPORT size_t TF_TensorByteSize(const TF_Tensor *tensor);
TF_CAPI_EXPORT void *TF_TensorData(const TF_Tensor *tensor);
TF_CAPI_EXPORT bool TF_TensorIsAligned(const TF_Tensor *tensor);

/* Changes the dimensions and leaves the data as it is. */
TF_CAPI_EXPORT void TF_SetShape(TF_Tensor *tensor, const int64_t *dims, int num_dims);

/* Makes `to` share the data of `from` under another type and shape of the same size in bytes. */
TF_CAPI_EXPORT void TF_TensorBitcastFrom(const TF_Tensor *from, TF_DataType type, TF_Tensor *to,
                                         const int64_t *new_dims, int num_new_dims,
                                         TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
