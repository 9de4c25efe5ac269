/* What Tenon adds to the TensorFlow C API. Statuses are reported as in that API. */
#ifndef TENON_TENON_H_
#define TENON_TENON_H_

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api_unified_experimental.h"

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

/* Saves a session as a SavedModel that TensorFlow opens too: its graph as it is now, and the values
 * of its variables and tables. A session that was loaded keeps its assets and all else that its
 * model had.
 *
 * With no tags, those that the session was loaded with are used, or else "serve". With no
 * signatures, it keeps those that it was loaded with. Of a signature that is given, only the keys,
 * the method name and each tensor's `output` are read; a NULL key means "serving_default".
 *
 * `export_dir` must be missing, empty or a SavedModel, which may be the session's own. It is
 * replaced in one step, so a save that fails or is killed leaves the earlier one whole. */
TF_CAPI_EXPORT void TenonSessionSave(TF_Session *session, const char *export_dir,
                                     const char *const *tags, int num_tags,
                                     const TenonSignature *signatures, int num_signatures,
                                     TF_Status *status);

/* The tag sets of a SavedModel, without loading it: a line for each, with commas between the tags.
 * Delete the buffer with TF_DeleteBuffer. */
TF_CAPI_EXPORT TF_Buffer *TenonSavedModelTags(const char *export_dir, TF_Status *status);

/* Converts a GraphDef in the text format (a .pbtxt file) to the binary one, which
 * TF_GraphImportGraphDef takes. Delete the buffer with TF_DeleteBuffer. */
TF_CAPI_EXPORT TF_Buffer *TenonGraphDefFromText(const char *text, size_t length, TF_Status *status);

/* The ops that a model needs and Tenon lacks, found without loading it, inside functions too. There
 * is a line for each signature and op, with tabs between four fields:
 *
 *   the signature's key; empty for what loading needs, and for a model without signatures
 *   the op
 *   "no kernel", "no kernel for DTYPE", or "custom op" for one that TensorFlow does not define
 *   a node that has the op, as "FUNCTION/NODE" if it is in a function
 *
 * The buffer is empty if nothing is missing. Delete it with TF_DeleteBuffer. */
TF_CAPI_EXPORT TF_Buffer *TenonSavedModelMissingOps(const char *export_dir, const char *const *tags,
                                                    int num_tags, TF_Status *status);

/* The same for what the named tensors of a binary GraphDef need; without names, for all of it. */
TF_CAPI_EXPORT TF_Buffer *TenonGraphDefMissingOps(const TF_Buffer *graph_def,
                                                  const char *const *outputs, int num_outputs,
                                                  TF_Status *status);

/* Outlines: what a model is made of, read without restoring or running anything. They serve models
 * that Tenon cannot load too. All that an outline points to lasts until it is deleted. */

typedef struct TenonNodeInfo {
  const char *name;
  const char *op; /* An op, or a function's name. */
  int num_inputs;
  const char *const *inputs; /* As stored: "NODE:0", "^NODE", "NODE:OUTPUT:0" or an argument. */
  const char *function;      /* The one that its attr "f" names, as a call's does; or NULL. */
} TenonNodeInfo;

typedef struct TenonFunctionInfo {
  const char *name;
  int num_arguments;
  const char *const *arguments;
  int num_results;
  const char *const *results; /* The tensor that each result is. */
  int num_nodes;
  const TenonNodeInfo *nodes; /* In order of name. */
} TenonFunctionInfo;

typedef struct TenonOutline {
  TenonFunctionInfo graph; /* It has only nodes, and an empty name. */
  int num_functions;
  const TenonFunctionInfo *functions; /* In order of name. */
  int num_signatures;
  const TenonSignature *signatures; /* Their tensors have no `output`. */
} TenonOutline;

TF_CAPI_EXPORT TenonOutline *TenonSavedModelOutline(const char *export_dir, const char *const *tags,
                                                    int num_tags, TF_Status *status);
TF_CAPI_EXPORT TenonOutline *TenonGraphDefOutline(const TF_Buffer *graph_def, TF_Status *status);
TF_CAPI_EXPORT void TenonDeleteOutline(TenonOutline *outline);

/* Whether Tenon has a kernel and a gradient for an op. */
TF_CAPI_EXPORT unsigned char TenonOpHasGradient(const char *op_type);

/* Sandboxes, for models that are not trusted. The environment variable TENON_SANDBOX gives one to
 * every checkpoint reader, and to every session, context and import whose options have none: "1"
 * for the defaults, or for example "memory=512M,time=10s,folder=/var/scratch". */

typedef struct TenonSandbox {
  /* For all that a session or a context holds, results included until they are deleted. Past it
   * comes TF_RESOURCE_EXHAUSTED. 0 means 4 GiB. */
  int64_t memory_bytes;
  /* For each load, run or eager op. Past it comes TF_DEADLINE_EXCEEDED. 0 means a minute. */
  int64_t time_ms;
  /* NULL, or a folder that the model may read and write. It may also read the folder that it was
   * loaded from. Any other path gives TF_PERMISSION_DENIED. */
  const char *folder;
} TenonSandbox;

/* These copy `sandbox`. Each session, context or import made with the options gets its own. */
TF_CAPI_EXPORT void TenonSessionOptionsSetSandbox(TF_SessionOptions *options,
                                                  const TenonSandbox *sandbox, TF_Status *status);
TF_CAPI_EXPORT void TenonContextOptionsSetSandbox(TFE_ContextOptions *options,
                                                  const TenonSandbox *sandbox, TF_Status *status);
TF_CAPI_EXPORT void TenonImportGraphDefOptionsSetSandbox(TF_ImportGraphDefOptions *options,
                                                         const TenonSandbox *sandbox,
                                                         TF_Status *status);

/* Jobs: the processes, or ranks, that `mpirun` started. Any other process is rank 0 of 1. Both
 * give -1 on failure. Under `mpirun`, neither waits for the other ranks or loads MPI.
 *
 * The collective ops, such as CollectiveReduceV2, exchange tensors among all ranks when their
 * group_size is the job's. They initialize MPI on first use, unless the program has. */

TF_CAPI_EXPORT int TenonJobRank(TF_Status *status);
TF_CAPI_EXPORT int TenonJobSize(TF_Status *status);

/* Abstract ops: the attr setters that the unified API lacks. They copy their arguments. A negative
 * rank or dimension is unknown. */

TF_CAPI_EXPORT void TenonAbstractOpSetAttrString(TF_AbstractOp *op, const char *name,
                                                 const void *value, size_t length,
                                                 TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrInt(TF_AbstractOp *op, const char *name, int64_t value,
                                              TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrFloat(TF_AbstractOp *op, const char *name, float value,
                                                TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrBool(TF_AbstractOp *op, const char *name,
                                               unsigned char value, TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrShape(TF_AbstractOp *op, const char *name,
                                                const int64_t *dims, int num_dims,
                                                TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrTensor(TF_AbstractOp *op, const char *name,
                                                 TF_Tensor *value, TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrFunction(TF_AbstractOp *op, const char *name,
                                                   const char *function_name, TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrStringList(TF_AbstractOp *op, const char *name,
                                                     const void *const *values,
                                                     const size_t *lengths, int count,
                                                     TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrIntList(TF_AbstractOp *op, const char *name,
                                                  const int64_t *values, int count,
                                                  TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrFloatList(TF_AbstractOp *op, const char *name,
                                                    const float *values, int count,
                                                    TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrBoolList(TF_AbstractOp *op, const char *name,
                                                   const unsigned char *values, int count,
                                                   TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrTypeList(TF_AbstractOp *op, const char *name,
                                                   const TF_DataType *values, int count,
                                                   TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrShapeList(TF_AbstractOp *op, const char *name,
                                                    const int64_t *const *dims, const int *num_dims,
                                                    int count, TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrTensorList(TF_AbstractOp *op, const char *name,
                                                     TF_Tensor *const *values, int count,
                                                     TF_Status *status);
TF_CAPI_EXPORT void TenonAbstractOpSetAttrFunctionList(TF_AbstractOp *op, const char *name,
                                                       const char *const *function_names, int count,
                                                       TF_Status *status);

/* Any kind, as a serialized AttrValue. */
TF_CAPI_EXPORT void TenonAbstractOpSetAttrValueProto(TF_AbstractOp *op, const char *name,
                                                     const void *proto, size_t length,
                                                     TF_Status *status);

/* Applying ops in one call, eagerly or in a trace. The caller deletes every tensor that it is
 * given, with TF_DeleteAbstractTensor. A context, with its tapes, serves one thread at a time. */

/* Applies an op or a registered function, and gives its first output; NULL on failure, or if it has
 * none. Types and list lengths that the inputs imply are filled in. `attrs` is NULL, or a text such
 * as
 *
 *   "transpose_a=true, alpha=0.2, DstT=int32, strides=[1,2,2,1], padding=SAME, shape=[-1,3]"
 *
 * where a string may be in single quotes. If an input is NULL and `status` already holds a failure,
 * that failure stays; so a chain of calls can be checked once, at its end. */
TF_CAPI_EXPORT TF_AbstractTensor *TenonApply(TF_ExecutionContext *context, const char *op_type,
                                             TF_AbstractTensor *const *inputs, int num_inputs,
                                             const char *attrs, TF_Status *status);

/* The same, for an op that has exactly `num_outputs` outputs. */
TF_CAPI_EXPORT void TenonApplyAll(TF_ExecutionContext *context, const char *op_type,
                                  TF_AbstractTensor *const *inputs, int num_inputs,
                                  const char *attrs, TF_AbstractTensor **outputs, int num_outputs,
                                  TF_Status *status);

/* A constant that holds a copy of `value`. */
TF_CAPI_EXPORT TF_AbstractTensor *TenonNewConstant(TF_ExecutionContext *context,
                                                   const TF_Tensor *value, TF_Status *status);

/* The handle of a new variable of an eager context, which lives as long as any handle to it. */
TF_CAPI_EXPORT TF_AbstractTensor *TenonNewVariable(TF_ExecutionContext *context,
                                                   const TF_Tensor *initial_value,
                                                   TF_Status *status);

/* Another reference to the same tensor, to be deleted on its own. Accepts NULL. */
TF_CAPI_EXPORT TF_AbstractTensor *TenonAbstractTensorShare(TF_AbstractTensor *tensor);

/* Prepared calls: TF_SessionRun into the caller's tensors, for code that must not wait.
 *
 * Once a call has run twice with the same shapes, it allocates no more. If the session has one
 * intra-op thread, it then makes no system call either, and takes no lock but those of the tables,
 * iterators, random streams and changing variables that the model itself uses. One thread at a time
 * may use a call, and only while its session exists. */

typedef struct TenonCall TenonCall;

TF_CAPI_EXPORT TenonCall *TenonNewCall(TF_Session *session, const TF_Output *inputs, int num_inputs,
                                       const TF_Output *outputs, int num_outputs,
                                       const TF_Operation *const *targets, int num_targets,
                                       TF_Status *status);
TF_CAPI_EXPORT void TenonDeleteCall(TenonCall *call);

/* Writes each result into its output, which must have the result's dtype and shape; if one does
 * not, none is written. An output may be an input too. One that is NULL becomes a new tensor, which
 * the caller owns and can pass again. */
TF_CAPI_EXPORT void TenonCallRun(TenonCall *call, TF_Tensor *const *inputs, TF_Tensor **outputs,
                                 TF_Status *status);

/* One run of one op. The names last as long as the session. */
typedef struct TenonStep {
  const char *node_name;
  const char *op_name; /* One that starts with "_" stands for several that were fused. */
  int depth;           /* In loops and branches, whose steps are visited before them. */
  int64_t start_ns;    /* On CLOCK_MONOTONIC. */
  int64_t duration_ns;
  double operations; /* The multiplications and additions of a product or a convolution; or 0. */
} TenonStep;

typedef void TenonStepVisitor(const TenonStep *step, void *data);

/* Has each step of later runs timed and visited as it ends. NULL stops that. */
TF_CAPI_EXPORT void TenonCallSetStepVisitor(TenonCall *call, TenonStepVisitor *visitor, void *data);

/* Models: written once, run either way. */

/* Borrows the inputs. Sets those outputs that it has, which start as NULL, to references that it
 * gives away. Reports a failure in `status`. */
typedef void TenonModel(TF_ExecutionContext *context, TF_AbstractTensor *const *inputs,
                        int num_inputs, TF_AbstractTensor **outputs, int num_outputs, void *data,
                        TF_Status *status);

typedef enum TenonMode { TENON_EAGER, TENON_TRACED } TenonMode;

/* Runs a model. On failure every output is NULL.
 *
 * With TENON_TRACED, the model is called only the first time that the context sees this `model` and
 * `data` with inputs of these dtypes and shapes. It is given a tracing context and parameters, and
 * the function that it makes is planned, fused and kept. So all that varies, variables included,
 * must come through the inputs. In a context that is already tracing, the mode makes no difference.
 */
TF_CAPI_EXPORT void TenonModelRun(TF_ExecutionContext *context, TenonModel *model, void *data,
                                  TenonMode mode, TF_AbstractTensor *const *inputs, int num_inputs,
                                  TF_AbstractTensor **outputs, int num_outputs, TF_Status *status);

/* Gradient tapes, for either kind of context. A tape records the ops that the context applies to
 * the tensors it watches, and to all that is made from those. It keeps a tensor alive only if a
 * gradient will read it. A tape that is recording while another computes gradients records that
 * too, which gives higher derivatives. */

typedef struct TenonTape TenonTape;

/* It records from now on. */
TF_CAPI_EXPORT TenonTape *TenonNewTape(TF_ExecutionContext *context, TF_Status *status);
TF_CAPI_EXPORT void TenonDeleteTape(TenonTape *tape);

/* To differentiate with respect to a variable, watch its handle. */
TF_CAPI_EXPORT void TenonTapeWatch(TenonTape *tape, TF_AbstractTensor *tensor, TF_Status *status);

/* What is applied between these is not recorded, and so counts as constant. They nest. */
TF_CAPI_EXPORT void TenonTapeStop(TenonTape *tape);
TF_CAPI_EXPORT void TenonTapeResume(TenonTape *tape);

/* Sets, for each source, the gradient of the sum of the targets; NULL if none reaches it. Each
 * target is weighted by its seed; `seeds`, or any of them, may be NULL for ones. May be called many
 * times. */
TF_CAPI_EXPORT void TenonTapeGradient(TenonTape *tape, TF_AbstractTensor *const *targets,
                                      TF_AbstractTensor *const *seeds, int num_targets,
                                      TF_AbstractTensor *const *sources,
                                      TF_AbstractTensor **gradients, int num_sources,
                                      TF_Status *status);

/* Sparse gradients. That of a table whose rows were only gathered, as an embedding's are, is zero
 * but for those rows. These two give it so, at a cost that does not grow with the table: rows[i] is
 * then a vector of int64, in which numbers may repeat, and gradients[i] has a row for each, as the
 * SparseApply ops take them. Any other gradient is whole, and rows[i], or its `oper`, is NULL. The
 * other arguments are those of TenonTapeGradient and of TF_AddGradientsWithPrefix. */
TF_CAPI_EXPORT void TenonTapeSparseGradient(TenonTape *tape, TF_AbstractTensor *const *targets,
                                            TF_AbstractTensor *const *seeds, int num_targets,
                                            TF_AbstractTensor *const *sources,
                                            TF_AbstractTensor **gradients, TF_AbstractTensor **rows,
                                            int num_sources, TF_Status *status);
TF_CAPI_EXPORT void TenonGraphAddSparseGradients(TF_Graph *graph, const char *prefix,
                                                 const TF_Output *targets, const TF_Output *seeds,
                                                 int num_targets, const TF_Output *sources,
                                                 TF_Output *gradients, TF_Output *rows,
                                                 int num_sources, TF_Status *status);

/* Runs `forward` unrecorded, and has the tapes take `backward` as its gradient. The inputs of
 * `backward` are the inputs of `forward`, then its outputs, then the gradients of those outputs; it
 * gives a gradient, or NULL, for each input. `data` must last as long as the tapes. */
TF_CAPI_EXPORT void TenonModelRunWithGradient(TF_ExecutionContext *context, TenonModel *forward,
                                              TenonModel *backward, void *data,
                                              TF_AbstractTensor *const *inputs, int num_inputs,
                                              TF_AbstractTensor **outputs, int num_outputs,
                                              TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
