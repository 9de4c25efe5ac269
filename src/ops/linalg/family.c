#include "ops/registry.h"

extern const tn_op tn_banded_ops[];
extern const tn_op tn_decomposition_ops[];
extern const tn_op tn_least_squares_ops[];
extern const tn_op tn_matrix_function_ops[];
extern const tn_op tn_solve_ops[];

const tn_op *const tn_linalg_family[] = {
    tn_banded_ops,          tn_decomposition_ops, tn_least_squares_ops,
    tn_matrix_function_ops, tn_solve_ops,         NULL,
};
