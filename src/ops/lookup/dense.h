/* Dense tables, which keep their entries in two tensors of buckets. Checkpoints hold those tensors
 * as they are, so the hash and the order of probing are TensorFlow's. */
#ifndef TENON_OPS_LOOKUP_DENSE_H
#define TENON_OPS_LOOKUP_DENSE_H

#include "kernel/op.h"

typedef enum tn_table_access {
  TN_TABLE_FIND,
  TN_TABLE_INSERT,
  TN_TABLE_IMPORT,
  TN_TABLE_REMOVE,
  TN_TABLE_SIZE,
  TN_TABLE_EXPORT,
  TN_TABLE_INITIALIZE,
} tn_table_access;

bool tn_input_is_dense_table(const tn_call *c);

/* The whole kernel of an op whose input 0 is one. */
tn_status *tn_dense_table_access(tn_call *c, tn_table_access access);

#endif
