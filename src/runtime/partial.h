/* Partial runs: one run, whose feeds and fetches come in several calls. */
#ifndef TENON_RUNTIME_PARTIAL_H
#define TENON_RUNTIME_PARTIAL_H

#include "runtime/session.h"

/* `spec` lists all that will be fed and fetched. The caller frees *handle. */
tn_status *tn_partial_run_begin(tn_session *session, const tn_run_spec *spec, char **handle);

/* Feeds some values, runs every step that has become ready, and gives some results. The run ends
 * when all has been fed and fetched, or when a step fails; a misuse leaves it as it was. */
tn_status *tn_partial_run_continue(tn_session *session, const char *handle, const tn_run_spec *spec,
                                   tn_tensor **feeds, tn_tensor **results);

/* Abandons those that are still open. */
void tn_partial_runs_free(tn_session *session);

#endif
