/* Blocks of bytes, mostly serialized protocol buffers. */
#ifndef TENSORFLOW_C_TF_BUFFER_H_
#define TENSORFLOW_C_TF_BUFFER_H_

#include <stddef.h>

#include "tensorflow/c/c_api_macros.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Buffer {
  const void *data;
  size_t length;
  void (*data_deallocator)(void *data, size_t length); /* NULL if `data` is only borrowed. */
} TF_Buffer;

/* A buffer that owns a copy of the bytes. */
TF_CAPI_EXPORT TF_Buffer *TF_NewBufferFromString(const void *proto, size_t proto_len);

/* An empty buffer, as functions that fill one require. */
TF_CAPI_EXPORT TF_Buffer *TF_NewBuffer(void);

/* Calls the deallocator, if there is one, and frees the struct. */
TF_CAPI_EXPORT void TF_DeleteBuffer(TF_Buffer *buffer);

/* The struct by value, for languages that cannot follow the pointer. */
TF_CAPI_EXPORT TF_Buffer TF_GetBuffer(TF_Buffer *buffer);

#ifdef __cplusplus
}
#endif

#endif
