/* Checkpoint reading, shape inference for single ops, and assorted helpers. The conventions of
 * c_api.h apply. */
#ifndef TENSORFLOW_C_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_C_API_EXPERIMENTAL_H_

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_AttrBuilder TF_AttrBuilder;
typedef struct TF_CheckpointReader TF_CheckpointReader;

/* ---- Options ---- */

/* New buffers with a ConfigProto and a RunOptions. */
TF_CAPI_EXPORT TF_Buffer *TF_CreateConfig(unsigned char enable_xla_compilation,
                                          unsigned char gpu_memory_allow_growth,
                                          unsigned int num_cpu_devices);
TF_CAPI_EXPORT TF_Buffer *TF_CreateRunOptions(unsigned char enable_full_trace);

/* The XLA switches are remembered and change no result. A setter with a result returns the old
 * value. */
TF_CAPI_EXPORT void TF_EnableXLACompilation(TF_SessionOptions *options, unsigned char enable);
TF_CAPI_EXPORT unsigned char TF_SetXlaEnableLazyCompilation(unsigned char enable);
TF_CAPI_EXPORT unsigned char TF_SetTfXlaCpuGlobalJit(unsigned char enable);
TF_CAPI_EXPORT void TF_SetXlaAutoJitMode(const char *mode);
TF_CAPI_EXPORT unsigned char TF_GetXlaAutoJitEnabled(void);
TF_CAPI_EXPORT void TF_SetXlaMinClusterSize(int size);
TF_CAPI_EXPORT void TF_SetXlaConstantFoldingDisabled(unsigned char disabled);
TF_CAPI_EXPORT unsigned char TF_GetXlaConstantFoldingDisabled(void);

/* Whether importing an operation colocated with an unknown one is an error, as it is by default. */
TF_CAPI_EXPORT void TF_ImportGraphDefOptionsSetValidateColocationConstraints(
    TF_ImportGraphDefOptions *options, unsigned char enable);

/* ---- Graphs and sessions ---- */

/* Text for people, `*len` bytes long. The caller passes it to free(). */
TF_CAPI_EXPORT const char *TF_GraphDebugString(TF_Graph *graph, size_t *len);
TF_CAPI_EXPORT char *TF_FunctionDebugString(TF_Function *func, size_t *len);

TF_CAPI_EXPORT void TF_GraphRemoveFunction(TF_Graph *graph, const char *func_name,
                                           TF_Status *status);

/* Feeds the operation "arg_tensor_enqueue_ID" and runs "fifo_queue_enqueue_ID". */
TF_CAPI_EXPORT void TF_EnqueueNamedTensor(TF_Session *session, int tensor_id, TF_Tensor *tensor,
                                          TF_Status *status);

/* Fetches the operation "fifo_queue_dequeue_ID", for the caller to delete. */
TF_CAPI_EXPORT TF_Tensor *TF_DequeueNamedTensor(TF_Session *session, int tensor_id,
                                                TF_Status *status);

/* ---- Checkpoints ---- */

/* Opens a V2 checkpoint by its prefix, or a V1 checkpoint by its file name. */
TF_CAPI_EXPORT TF_CheckpointReader *TF_NewCheckpointReader(const char *filename, TF_Status *status);
TF_CAPI_EXPORT void TF_DeleteCheckpointReader(TF_CheckpointReader *reader);

/* The number of tensors, and their names in sorted order. The names belong to the reader. */
TF_CAPI_EXPORT int TF_CheckpointReaderSize(TF_CheckpointReader *reader);
TF_CAPI_EXPORT const char *TF_CheckpointReaderGetVariable(TF_CheckpointReader *reader, int index);

TF_CAPI_EXPORT int TF_CheckpointReaderHasTensor(TF_CheckpointReader *reader, const char *name);
TF_CAPI_EXPORT TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader *reader,
                                                                  const char *name);
TF_CAPI_EXPORT int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader *reader,
                                                         const char *name);

/* `num_dims` must be the tensor's rank. */
TF_CAPI_EXPORT void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader *reader,
                                                        const char *name, int64_t *dims,
                                                        int num_dims, TF_Status *status);

/* Reads a tensor, for the caller to delete. */
TF_CAPI_EXPORT TF_Tensor *TF_CheckpointReaderGetTensor(TF_CheckpointReader *reader,
                                                       const char *name, TF_Status *status);

/* ---- Questions about ops ---- */

TF_CAPI_EXPORT int TF_OpIsStateful(const char *op_type, TF_Status *status);

/* The name of the attr that holds the length of a list input. */
TF_CAPI_EXPORT const char *TF_GetNumberAttrForOpListInput(const char *op_name, int input_index,
                                                          TF_Status *status);

/* Collects type attrs, in order to ask whether a kernel serves them. */
TF_CAPI_EXPORT TF_AttrBuilder *TF_NewAttrBuilder(const char *op_name);
TF_CAPI_EXPORT void TF_DeleteAttrBuilder(TF_AttrBuilder *builder);
TF_CAPI_EXPORT void TF_AttrBuilderSetType(TF_AttrBuilder *builder, const char *attr_name,
                                          TF_DataType value);
TF_CAPI_EXPORT void TF_AttrBuilderSetTypeList(TF_AttrBuilder *builder, const char *attr_name,
                                              const TF_DataType *values, int num_values);
TF_CAPI_EXPORT void TF_AttrBuilderCheckCanRunOnDevice(TF_AttrBuilder *builder,
                                                      const char *device_type, TF_Status *status);

/* ---- Shape inference ---- */

typedef struct TF_ShapeAndType {
  int num_dims;  /* -1 if the rank is unknown. */
  int64_t *dims; /* -1 for each unknown one. */
  TF_DataType dtype;
} TF_ShapeAndType;

typedef struct TF_ShapeAndTypeList {
  int num_items;
  TF_ShapeAndType *items;
} TF_ShapeAndTypeList;

TF_CAPI_EXPORT TF_ShapeAndTypeList *TF_NewShapeAndTypeList(int num_shapes);
TF_CAPI_EXPORT void TF_ShapeAndTypeListSetShape(TF_ShapeAndTypeList *shape_list, int index,
                                                const int64_t *dims, int num_dims);
TF_CAPI_EXPORT void TF_ShapeAndTypeListSetUnknownShape(TF_ShapeAndTypeList *shape_list, int index);
TF_CAPI_EXPORT void TF_ShapeAndTypeListSetDtype(TF_ShapeAndTypeList *shape_list, int index,
                                                TF_DataType dtype);
TF_CAPI_EXPORT void TF_DeleteShapeAndTypeList(TF_ShapeAndTypeList *shape_list);

/* Deletes each list, and the array, which came from this library. */
TF_CAPI_EXPORT void TF_DeleteShapeAndTypeListArray(TF_ShapeAndTypeList **shape_list_array,
                                                   int num_items);

/* Infers the output shapes of `op` from its attrs and `input_shapes`, as a list for the caller
 * to delete. `input_tensors`, unless NULL, has each input's value or NULL. The other three list
 * arguments may be NULL. */
TF_CAPI_EXPORT void TFE_InferShapes(TFE_Op *op, TF_ShapeAndTypeList *input_shapes,
                                    TF_Tensor **input_tensors,
                                    TF_ShapeAndTypeList *input_tensors_as_shapes,
                                    TF_ShapeAndTypeList **input_resource_shapes_and_types,
                                    TF_ShapeAndTypeList **output_shapes,
                                    TF_ShapeAndTypeList ***output_resource_shapes_and_types,
                                    TF_Status *status);

/* ---- Input pipelines ----
 *
 * TensorFlow 1 had these, and TensorFlow 2 does not. Each adds a OneShotIterator and an
 * IteratorGetNext operation, and returns the latter. They are made of ordinary ops and functions,
 * so the exported graph runs on TensorFlow too. A graph may have any number of them. */

/* Gives the float scalars 42, 43 and 44, and then TF_OUT_OF_RANGE. */
TF_CAPI_EXPORT TF_Operation *TF_MakeFakeIteratorGetNextWithDatasets(TF_Graph *graph,
                                                                    TF_Status *status);

/* Gives shuffled batches for ever: float pictures, and int32 labels of shape [batch_size].
 *
 * For ImageNet, `file_path` is a TFRecord file, or a pattern of them, whose Examples have
 * image/encoded and image/class/label. Pictures are cropped at random, resized to [224, 224, 3],
 * normalized, and flipped half of the time; labels are one less than the file's. The files are
 * first read by a run.
 *
 * For MNIST, it is a folder with train-images-idx3-ubyte and train-labels-idx1-ubyte, gzipped or
 * not. Pictures are [784], from 0 to 1. This call checks the files' headers. */
TF_CAPI_EXPORT TF_Operation *TF_MakeFileBasedIteratorGetNextWithDatasets(TF_Graph *graph,
                                                                         const char *file_path,
                                                                         int batch_size,
                                                                         unsigned char is_mnist,
                                                                         TF_Status *status);

/* ---- Odds and ends ---- */

/* A scalar handle with a copy of the bytes. */
TF_CAPI_EXPORT TFE_TensorHandle *TFE_NewTensorHandleFromScalar(TF_DataType data_type, void *data,
                                                               size_t len, TF_Status *status);

/* Sets the status to TF_INTERNAL. */
TF_CAPI_EXPORT void TF_MakeInternalErrorStatus(TF_Status *status, const char *message);

/* Tenon needs no initialization; the arguments are left as they are. */
TF_CAPI_EXPORT void TF_InitMain(const char *usage, int *argc, char ***argv);

/* A TCP port that is free just now. Despite the name, failure returns -1. */
TF_CAPI_EXPORT int TF_PickUnusedPortOrDie(void);

/* Device plug-ins answer TF_UNIMPLEMENTED. */
TF_CAPI_EXPORT TF_Library *TF_LoadPluggableDeviceLibrary(const char *library_filename,
                                                         TF_Status *status);
TF_CAPI_EXPORT void TF_DeletePluggableDeviceLibraryHandle(TF_Library *library);

#ifdef __cplusplus
}
#endif

#endif
