/* TF_CheckpointReader is another name for tn_checkpoint. */
#include "capi/tensor.h"
#include "formats/checkpoint.h"
#include "tensorflow/c/c_api_experimental.h"

static tn_checkpoint *checkpoint_of(TF_CheckpointReader *reader) {
  return (tn_checkpoint *)reader;
}

static const tn_saved *find(TF_CheckpointReader *reader, const char *name) {
  return reader && name ? tn_checkpoint_find(checkpoint_of(reader), tn_str_of(name)) : NULL;
}

static tn_status *require(TF_CheckpointReader *reader, const char *name, const tn_saved **saved) {
  TN_TRY(tn_require(reader, "the checkpoint reader"));
  TN_TRY(tn_require(name, "the tensor's name"));
  return tn_checkpoint_require(checkpoint_of(reader), tn_str_of(name), saved);
}

TF_CheckpointReader *TF_NewCheckpointReader(const char *filename, TF_Status *status) {
  tn_checkpoint *checkpoint = NULL;
  tn_status *err = tn_require(filename, "the checkpoint's file name");
  tn_report(status, err ? err : tn_checkpoint_open(filename, &checkpoint));
  return (TF_CheckpointReader *)checkpoint;
}

void TF_DeleteCheckpointReader(TF_CheckpointReader *reader) {
  tn_object_release(checkpoint_of(reader));
}

int TF_CheckpointReaderSize(TF_CheckpointReader *reader) {
  return reader ? tn_checkpoint_count(checkpoint_of(reader)) : 0;
}

const char *TF_CheckpointReaderGetVariable(TF_CheckpointReader *reader, int index) {
  if (index < 0 || index >= TF_CheckpointReaderSize(reader)) return NULL;
  return tn_checkpoint_at(checkpoint_of(reader), index)->name.data;
}

int TF_CheckpointReaderHasTensor(TF_CheckpointReader *reader, const char *name) {
  return find(reader, name) != NULL;
}

TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader *reader, const char *name) {
  const tn_saved *saved = find(reader, name);
  return (TF_DataType)(saved ? saved->dtype : TN_NO_DTYPE);
}

int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader *reader, const char *name) {
  const tn_saved *saved = find(reader, name);
  return saved ? saved->shape.rank : TN_UNKNOWN_RANK;
}

static tn_status *get_shape(TF_CheckpointReader *reader, const char *name, int64_t *dims,
                            int rank) {
  const tn_saved *saved;
  TN_TRY(require(reader, name, &saved));
  if (rank != saved->shape.rank) {
    return tn_invalid("\"%s\" has %d dimensions, but num_dims is %d", name, saved->shape.rank,
                      rank);
  }
  TN_TRY(tn_require_array(dims, rank, "dimensions"));
  for (int axis = 0; axis < rank; axis++) dims[axis] = saved->shape.dims[axis];
  return NULL;
}

void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader *reader, const char *name,
                                         int64_t *dims, int num_dims, TF_Status *status) {
  tn_report(status, get_shape(reader, name, dims, num_dims));
}

static tn_status *get_tensor(TF_CheckpointReader *reader, const char *name, TF_Tensor **out) {
  const tn_saved *saved;
  TN_TRY(require(reader, name, &saved));
  tn_tensor *tensor;
  TN_TRY(tn_checkpoint_read(checkpoint_of(reader), saved, NULL, &tensor));
  return tn_give_tensor(tensor, out);
}

TF_Tensor *TF_CheckpointReaderGetTensor(TF_CheckpointReader *reader, const char *name,
                                        TF_Status *status) {
  TF_Tensor *tensor = NULL;
  tn_report(status, get_tensor(reader, name, &tensor));
  return tensor;
}
