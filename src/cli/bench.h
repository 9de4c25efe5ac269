/* `tenon bench`: how long a run takes, and where the time goes. */
#ifndef TENON_CLI_BENCH_H
#define TENON_CLI_BENCH_H

#include "model.h"
#include "options.h"
#include "tenon/tenon.h"

/* A value for an input that no file was given for: seeded fractions, zeros, or empty strings. Its
 * first dimension is `batch` if that is unknown, and any other unknown one 1. */
TF_Tensor *bench_input(const port *input, long batch);

/* Runs the call again and again, and prints the figures. `outputs` holds the results of a run. */
void bench(TenonCall *call, TF_Tensor *const *inputs, TF_Tensor **outputs, const options *o);

#endif
