#ifndef TENON_CAPI_SESSION_H
#define TENON_CAPI_SESSION_H

#include "capi/status.h"
#include "runtime/session.h"

#define TN_HOST_NAME "/job:localhost/replica:0/task:0"

struct TF_SessionOptions {
  tn_config config;
  bool is_remote; /* It has a target. */
};

static inline tn_session *tn_session_from(const TF_Session *session) {
  return (tn_session *)session;
}

/* NULL options are the defaults. */
tn_status *tn_check_target(const TF_SessionOptions *options);
tn_status *tn_open_session(tn_graph *graph, const TF_SessionOptions *options, tn_session **out);

tn_run_spec tn_run_spec_of(const TF_Output *inputs, int ninputs, const TF_Output *outputs,
                           int noutputs, const TF_Operation *const *targets, int ntargets);
tn_status *tn_check_run_arrays(const tn_session *session, const tn_run_spec *spec);

/* Borrows a caller's tensors. */
tn_status *tn_take_feeds(TF_Tensor *const *inputs, int count, tn_tensor **feeds);

/* A RunOptions, and the place for the RunMetadata. Both are optional. */
typedef struct tn_run_buffers {
  const TF_Buffer *options;
  TF_Buffer *metadata;
} tn_run_buffers;

/* Runs a spec on a caller's tensors: as a whole, or with a handle as part of a partial run. */
tn_status *tn_run_for_caller(tn_session *session, const char *handle, const tn_run_spec *spec,
                             tn_run_buffers buffers, TF_Tensor *const *inputs, TF_Tensor **outputs);

/* The devices of a session or a context. */
TF_DeviceList *tn_list_devices(const tn_engine *engine, TF_Status *status);

#endif
