/* A tensor passed through a row of ops, in a graph of its own: how the command decodes, resizes and
 * converts, with exactly the results that a model would get from the same ops. */
#ifndef TENON_CLI_CHAIN_H
#define TENON_CLI_CHAIN_H

#include "tensorflow/c/c_api.h"

typedef struct chain {
  const char *subject; /* What an error is about. */
  TF_Status *status;
  TF_Graph *graph;
  TF_Tensor *input;
  TF_Output first, last;
  int length;
} chain;

/* Borrows `input` until the chain is finished. */
chain chain_start(TF_Tensor *input, const char *subject);

/* Begins an op on the result so far. Set its attrs, then pass it to chain_add. */
TF_OperationDescription *chain_draft(chain *c, const char *op);
void chain_add(chain *c, TF_OperationDescription *draft);

/* Constants, to serve as an op's second input. */
TF_Output chain_ints(chain *c, const int32_t *values, int count);
TF_Output chain_float(chain *c, float value);

void chain_binary(chain *c, const char *op, TF_Output operand);
void chain_cast(chain *c, TF_DataType dtype);

/* Runs the ops and ends the chain. The caller owns the result. */
TF_Tensor *chain_finish(chain *c);

/* A chain of one Cast. */
TF_Tensor *cast(TF_Tensor *input, TF_DataType dtype, const char *subject);

#endif
