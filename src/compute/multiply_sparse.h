/* Products that pass over the zeros of one operand. A ReLU leaves about half of its results zero,
 * and as many of its gradients, which takes a product past the FMA units' peak. */
#ifndef TENON_COMPUTE_MULTIPLY_SPARSE_H
#define TENON_COMPUTE_MULTIPLY_SPARSE_H

#include "compute/multiply.h"

typedef enum tn_sparsity { TN_NEITHER_IS_SPARSE, TN_A_IS_SPARSE, TN_B_IS_SPARSE } tn_sparsity;

/* Which operand's zeros are worth passing over, by a sample, if the product can otherwise be had in
 * `rival` times the full one's time. It is never `b` for a job that has an epilogue, and neither
 * for one that has a residual. */
tn_sparsity tn_find_sparsity(tn_isa isa, const tn_multiplication *job, double rival);

/* In floats, for each thread. */
int64_t tn_sparse_scratch_size(void);

/* Returns false if the other operand holds an infinity or a NaN, whose product with zero counts.
 * The caller must then multiply in full. The results do not depend on the number of threads. */
bool tn_multiply_sparse(tn_isa isa, int threads, const tn_multiplication *job, tn_sparsity sparsity,
                        float *scratch);

#endif
