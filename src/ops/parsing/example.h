/* The columns that the attrs of an op that parses Examples describe. */
#ifndef TENON_OPS_PARSING_EXAMPLE_H
#define TENON_OPS_PARSING_EXAMPLE_H

#include "kernel/op.h"
#include "ops/parsing/columns.h"

/* For the ops whose attrs are named as ParseExample's are, and give the keys too: the sparse
 * columns, the dense ones with their `defaults`, and the ragged ones. They borrow from the
 * arguments. The caller frees *columns, even after a failure. */
tn_status *tn_example_columns(tn_attrs attrs, tn_tensors defaults, tn_column **columns, int *count);

#endif
