/* Finding the ops that a model needs and Tenon lacks. It reads the encoded model and imports
 * nothing, since a model with a custom op, or whose initializer lacks one, does not load. */
#ifndef TENON_RUNTIME_AUDIT_H
#define TENON_RUNTIME_AUDIT_H

#include "base/str.h"

/* Both append the lines that TenonSavedModelMissingOps describes. */
tn_status *tn_audit_meta_graph(tn_str meta_graph, tn_bytes *lines);
tn_status *tn_audit_graph(tn_str graph_def, const char *const *outputs, int output_count,
                          tn_bytes *lines);

#endif
