/* What the tests of eager execution share. Handles and ops from here are deleted with the test. */
#ifndef TENON_TESTS_API_SUPPORT_EAGER_H
#define TENON_TESTS_API_SUPPORT_EAGER_H

#include "support.h"
#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/eager/c_api_experimental.h"

#define HOST "/job:localhost/replica:0/task:0"
#define CPU_0 HOST "/device:CPU:0"

TFE_ContextOptions *new_context_options(void);

/* The test's context, which has default options unless `open_context` comes first. */
TFE_Context *context(void);
void open_context(const TFE_ContextOptions *options);
void close_context(void); /* Before the handles and ops that came from it. */

TFE_TensorHandle *keep_handle(TFE_TensorHandle *handle);
TFE_TensorHandle *handle_of(const TF_Tensor *tensor);
const char *show_handle(TFE_TensorHandle *handle);
#define assert_handle(handle, text) assert_string_equal(show_handle(handle), text)

#define HANDLES(...) LIST(TFE_TensorHandle *, __VA_ARGS__)
TFE_Op *new_op(const char *type, TFE_TensorHandle **inputs, int count);
#define NEW_OP(type, ...) new_op(type, HANDLES(__VA_ARGS__))

/* Runs an op of at most one result. Leaves the outcome in `status`; NULL on failure. */
TFE_TensorHandle *execute(TFE_Op *op);
#define APPLY(type, ...) execute(NEW_OP(type, __VA_ARGS__))

#endif
