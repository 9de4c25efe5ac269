/* Gradients of ops that call functions. The gradient is itself a function, which computes the
 * forward values again; a function that draws random numbers or changes state is therefore refused.
 * (A tape avoids this for plain calls, by recording the ops inside them.) */
#ifndef TENON_AUTODIFF_FUNCTIONS_H
#define TENON_AUTODIFF_FUNCTIONS_H

#include "graph/body.h"
#include "kernel/builder.h"

/* Whether an op is a call, If, Case or While; and whether it is one of those or a function. */
bool tn_is_functional_op(const char *op_name);
bool tn_calls_functions(const tn_builder *builder, const char *op_name);

/* The gradient of such an op, and that of a loop over the op's inputs. */
tn_status *tn_functional_gradient(tn_grad *g);
tn_status *tn_loop_gradient(tn_grad *g, const tn_body *condition, const tn_body *body);

/* Adds the function that tn_host's find_gradient describes to the graph, and names it. */
tn_status *tn_symbolic_gradient(tn_graph *graph, tn_op_finder *find_op, const tn_func_ref *function,
                                const tn_attr *dtypes, int input_count, const char **name);

/* For this layer. */

/* What a call applies: the function that is the op, or that is its attr. False for other ops. */
bool tn_called_function(const tn_builder *builder, const tn_application *call, tn_func_ref *called);

/* A function's body with a library of its own, so that gradients can be added to it. The caller
 * releases body->graph, even on failure. */
tn_status *tn_open_function(const tn_builder *builder, const tn_func_ref *called, tn_body *body);

/* Fails if running these nodes again could give other values, or change anything. */
tn_status *tn_check_repeatable(const tn_builder *builder, tn_node *const *nodes, int count);

/* Defines a function of the nodes that the body's results need. Its name lasts as long as `g`. */
tn_status *tn_define_body(tn_grad *g, const tn_body *body, const char *stem, tn_func_ref *defined);

/* Which values take part in a body's gradient. */
typedef struct tn_gradient_layout {
  const tn_dtype *upstream_dtypes; /* By result; TN_NO_DTYPE for none. */
  const bool *is_wanted;           /* By argument. */
  bool *is_reached;                /* By argument: set if its gradient is not just zeros. */
} tn_gradient_layout;

/* Defines a function of the body's arguments and then its upstreams, which gives the gradients that
 * are wanted. `inputs` are the values that it is called on. */
tn_status *tn_define_gradient(tn_grad *g, const tn_body *body, tn_values inputs,
                              tn_gradient_layout layout, tn_func_ref *defined);

#endif
