/* What Tenon adds to the TensorFlow C API. Statuses are reported as in that API. */
#ifndef TENON_TENON_H_
#define TENON_TENON_H_

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Tenon's own version. TF_Version gives the level of the API. */
TF_CAPI_EXPORT const char *TenonVersion(void);

/* Signatures: how a SavedModel names its inputs and outputs. All that these functions return
 * belongs to the session, and lasts until it is deleted. */

typedef struct TenonTensorInfo {
  const char *key;   /* What the signature calls it: "image". */
  const char *name;  /* What the graph calls it: "serving_default_image:0". */
  TF_Output output;  /* For TF_SessionRun. `oper` is NULL if the graph has no such tensor. */
  TF_DataType dtype; /* As the graph has it; old signatures misstate theirs. */
  int num_dims;      /* -1 if unknown, as is any dimension. */
  const int64_t *dims;
} TenonTensorInfo;

/* Inputs and outputs are in order of key. A sparse one is listed as "KEY/indices", "KEY/values" and
 * "KEY/dense_shape", and any other composite as "KEY/0", "KEY/1" and so on. */
typedef struct TenonSignature {
  const char *key;
  const char *method_name;
  int num_inputs;
  const TenonTensorInfo *inputs;
  int num_outputs;
  const TenonTensorInfo *outputs;
} TenonSignature;

/* In order of key; none unless the session came from TF_LoadSessionFromSavedModel. */
TF_CAPI_EXPORT const TenonSignature *TenonSessionSignatures(const TF_Session *session, int *count);

/* These fail with TF_NOT_FOUND, listing the keys that there are. A NULL key means
 * "serving_default", or else the only one that there is. */
TF_CAPI_EXPORT const TenonSignature *TenonSessionFindSignature(const TF_Session *session,
                                                               const char *key, TF_Status *status);
TF_CAPI_EXPORT TF_Output TenonSignatureFindInput(const TenonSignature *signature, const char *key,
                                                 TF_Status *status);
TF_CAPI_EXPORT TF_Output TenonSignatureFindOutput(const TenonSignature *signature, const char *key,
                                                  TF_Status *status);

/* The tag sets of a SavedModel, without loading it: a line for each, with commas between the tags.
 * Delete the buffer with TF_DeleteBuffer. */
TF_CAPI_EXPORT TF_Buffer *TenonSavedModelTags(const char *export_dir, TF_Status *status);

/* Converts a GraphDef in the text format (a .pbtxt file) to the binary one, which
 * TF_GraphImportGraphDef takes. Delete the buffer with TF_DeleteBuffer. */
TF_CAPI_EXPORT TF_Buffer *TenonGraphDefFromText(const char *text, size_t length, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
