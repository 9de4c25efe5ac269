#include "ops/registry.h"

extern const tn_op tn_file_ops[];
extern const tn_op tn_join_ops[];
extern const tn_op tn_match_ops[];
extern const tn_op tn_number_ops[];
extern const tn_op tn_print_ops[];

const tn_op *const tn_string_family[] = {
    tn_file_ops, tn_join_ops, tn_match_ops, tn_number_ops, tn_print_ops, NULL,
};
