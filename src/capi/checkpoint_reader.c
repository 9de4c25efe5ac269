/* TF_CheckpointReader: the tensors of a checkpoint, without a graph. */
#include "base/alloc.h"
#include "base/folder.h"
#include "base/scope.h"
#include "capi/tensor.h"
#include "formats/checkpoint.h"
#include "tensorflow/c/c_api_experimental.h"

struct TF_CheckpointReader {
  tn_checkpoint *checkpoint;
  tn_sandbox *sandbox; /* Optional. A reader has no options, so it is the environment's. */
};

static const tn_saved *find(TF_CheckpointReader *reader, const char *name) {
  return reader && name ? tn_checkpoint_find(reader->checkpoint, tn_str_of(name)) : NULL;
}

static tn_status *require(TF_CheckpointReader *reader, const char *name, const tn_saved **saved) {
  TN_TRY(tn_require(reader, "the checkpoint reader"));
  TN_TRY(tn_require(name, "the tensor's name"));
  return tn_checkpoint_require(reader->checkpoint, tn_str_of(name), saved);
}

static tn_status *admit_folder_of(tn_sandbox *sandbox, const char *filename) {
  tn_arena arena = {0};
  const char *folder = tn_path_folder(&arena, filename);
  tn_status *err = folder ? tn_sandbox_admit_model(sandbox, folder) : tn_out_of_memory();
  tn_arena_free(&arena);
  return err;
}

static tn_status *open_reader(TF_CheckpointReader *reader, const char *filename) {
  TN_TRY(tn_require(filename, "the checkpoint's file name"));
  TN_TRY(tn_sandbox_new(NULL, &reader->sandbox));
  if (reader->sandbox) TN_TRY(admit_folder_of(reader->sandbox, filename));
  tn_scope scope;
  tn_scope_enter(&scope, reader->sandbox);
  return tn_scope_leave(&scope, tn_checkpoint_open(filename, &reader->checkpoint));
}

TF_CheckpointReader *TF_NewCheckpointReader(const char *filename, TF_Status *status) {
  TF_CheckpointReader *reader = tn_zalloc(sizeof *reader);
  if (tn_report(status, reader ? open_reader(reader, filename) : tn_out_of_memory())) return reader;
  TF_DeleteCheckpointReader(reader);
  return NULL;
}

void TF_DeleteCheckpointReader(TF_CheckpointReader *reader) {
  if (!reader) return;
  tn_object_release(reader->checkpoint);
  tn_sandbox_free(reader->sandbox);
  tn_free(reader);
}

int TF_CheckpointReaderSize(TF_CheckpointReader *reader) {
  return reader ? tn_checkpoint_count(reader->checkpoint) : 0;
}

const char *TF_CheckpointReaderGetVariable(TF_CheckpointReader *reader, int index) {
  if (index < 0 || index >= TF_CheckpointReaderSize(reader)) return NULL;
  return tn_checkpoint_at(reader->checkpoint, index)->name.data;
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
  tn_scope scope;
  tn_scope_enter(&scope, reader->sandbox);
  TN_TRY(tn_scope_leave(&scope, tn_checkpoint_read(reader->checkpoint, saved, NULL, &tensor)));
  return tn_give_tensor(tensor, out);
}

TF_Tensor *TF_CheckpointReaderGetTensor(TF_CheckpointReader *reader, const char *name,
                                        TF_Status *status) {
  TF_Tensor *tensor = NULL;
  tn_report(status, get_tensor(reader, name, &tensor));
  return tensor;
}
