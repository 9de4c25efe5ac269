/* The eager API's objects. A TFE_TensorHandle is a tn_symbol. */
#ifndef TENON_CAPI_EAGER_H
#define TENON_CAPI_EAGER_H

#include "capi/attrs.h"
#include "runtime/eager.h"
#include "tensorflow/c/eager/c_api_experimental.h"

struct TFE_ContextOptions {
  tn_config config;
  TFE_ContextDevicePlacementPolicy policy;
  bool is_async;
};

/* Every op runs at once. An asynchronous executor only holds a failure back. Reference-counted. */
struct TFE_Executor {
  tn_object object;
  bool is_async;
  pthread_mutex_t lock;
  tn_status *failure;
};

/* What one thread has set for itself. */
typedef struct tn_thread_settings {
  pthread_t thread;
  TFE_ContextDevicePlacementPolicy policy;
  TFE_Executor *executor;
  struct tn_thread_settings *next;
} tn_thread_settings;

struct TFE_Context {
  tn_eager eager;
  tn_thread_settings defaults;
  _Atomic(tn_thread_settings *) threads; /* Only ever added to. */
  tn_arena arena;                        /* The engine's lock guards these two. */
  tn_map extra_adds; /* By function name: how many more times than once it was added. */
};

/* A TFE_OpAttrs is the op whose attrs they are. */
struct TFE_Op {
  tn_attr_draft draft;
  TFE_Context *context;
  const tn_signature *signature;
  tn_function *function;
  const char *device;
  tn_symbols inputs;
  int given_args;        /* How many arguments the inputs are known to have filled. */
  bool has_loose_inputs; /* Others follow, whose arguments only the attrs can tell. */
  TFE_CancellationManager *cancellation;
};

static inline tn_symbol *tn_symbol_from(const void *handle) {
  return (tn_symbol *)handle;
}

/* The calling thread's executor, borrowed. */
TFE_Executor *tn_context_executor(TFE_Context *context);

/* A copy of the failure that an executor holds. */
tn_status *tn_executor_failure(TFE_Executor *executor);

/* Consumes the failure, and keeps it unless there is one already. */
void tn_executor_fail(TFE_Executor *executor, tn_status *failure);

const atomic_bool *tn_cancellation_flag(const TFE_CancellationManager *manager);

/* Borrows a handle's tensor. */
tn_status *tn_handle_tensor(const TFE_TensorHandle *handle, tn_tensor **tensor);

/* Takes over the reference to `tensor`, which is only there if `outcome` is a success. */
TFE_TensorHandle *tn_give_handle(tn_status *outcome, tn_tensor *tensor, TF_Status *status);

/* The full form of a device name, as "/device:CPU:0" is of "/cpu:0". */
tn_status *tn_device_name_parse(const char *name, tn_arena *arena, const char **full_name);

/* Fails unless the name is that of one of the context's devices. */
tn_status *tn_check_device(const TFE_Context *context, const char *name);

#endif
