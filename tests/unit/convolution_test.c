/* The convolutions that TensorFlow's CPU build refuses, against equivalent ones that it runs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "ops/registry.h"
#include "tensor/move.h"

enum { MOST_TENSORS = 64 };

static tn_tensor *owned[MOST_TENSORS];
static int owned_count;

static int release_tensors(void **state) {
  (void)state;
  while (owned_count > 0) tn_tensor_release(owned[--owned_count]);
  return 0;
}

static tn_tensor **new_owner(void) {
  assert_true(owned_count < MOST_TENSORS);
  owned[owned_count] = NULL;
  return &owned[owned_count++];
}

static tn_tensor *zeros(tn_dtype dtype, const tn_shape *shape) {
  tn_tensor **tensor = new_owner();
  assert_null(tn_tensor_new(NULL, dtype, shape, tensor));
  tn_clear_elements(dtype, (*tensor)->data, (*tensor)->count);
  return *tensor;
}

/* Small integers, whose sums are exact in any order. */
static tn_tensor *noise(const tn_shape *shape) {
  static uint32_t seed = 1;
  tn_tensor *tensor = zeros(TN_FLOAT, shape);
  for (int64_t i = 0; i < tensor->count; i++) {
    seed = seed * 1664525 + 1013904223;
    tn_tensor_set_real(tensor, i, (double)(seed >> 28) - 8);
  }
  return tensor;
}

static tn_tensor *shape_of(const tn_tensor *tensor) {
  tn_tensor *sizes = zeros(TN_INT32, TN_SHAPE(tensor->shape.rank));
  for (int i = 0; i < tensor->shape.rank; i++) tn_tensor_set_int(sizes, i, tensor->shape.dims[i]);
  return sizes;
}

static tn_tensor *channels_first(const tn_tensor *image) {
  const int rank = image->shape.rank;
  int order[TN_MAX_RANK] = {0, rank - 1};
  tn_shape shape = {rank, {0}};
  for (int axis = 2; axis < rank; axis++) order[axis] = axis - 1;
  for (int axis = 0; axis < rank; axis++) shape.dims[axis] = image->shape.dims[order[axis]];
  tn_tensor *moved = zeros(image->dtype, &shape);
  assert_null(tn_transpose(1, image, order, moved->data));
  return moved;
}

static tn_tensor *run(const char *op_name, tn_tensors inputs, tn_attrs attrs) {
  tn_host host = {.threads = 1, .find_op = tn_op_find};
  tn_run state = {0};
  tn_tensor **result = new_owner();
  const tn_kernel kernel = {tn_op_find(op_name), op_name, attrs, &host, NULL};
  assert_null(tn_kernel_run_once(kernel, &state, inputs, result, 1));
  tn_run_destroy(&state);
  return *result;
}

static void assert_same(const tn_tensor *a, const tn_tensor *b) {
  assert_true(tn_shape_equal(&a->shape, &b->shape));
  for (int64_t i = 0; i < a->count; i++) assert_true(tn_tensor_real(a, i) == tn_tensor_real(b, i));
}

/* `ops` are the convolution, then its adjoints for the input and for the filter. */
static void check_layouts(const char *const *ops, const tn_tensor *x, const tn_tensor *w,
                          tn_attrs last, tn_attrs first) {
  const tn_tensor *y = run(ops[0], TN_TENSORS(x, w), last);
  const tn_tensor *dy = noise(&y->shape);
  const tn_tensor *x_first = channels_first(x);
  const tn_tensor *dy_first = channels_first(dy);
  assert_same(run(ops[0], TN_TENSORS(x_first, w), first), channels_first(y));
  assert_same(run(ops[1], TN_TENSORS(shape_of(x_first), w, dy_first), first),
              channels_first(run(ops[1], TN_TENSORS(shape_of(x), w, dy), last)));
  assert_same(run(ops[2], TN_TENSORS(x_first, shape_of(w), dy_first), first),
              run(ops[2], TN_TENSORS(x, shape_of(w), dy), last));
}

static void planes_may_have_channels_first(void **state) {
  (void)state;
  const char *const ops[] = {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"};
  const tn_attr padding = tn_string_attr("padding", "EXPLICIT");
  check_layouts(ops, noise(TN_SHAPE(2, 7, 6, 3)), noise(TN_SHAPE(3, 2, 3, 5)),
                TN_ATTRS(padding, tn_ints_attr("strides", (int64_t[]){1, 2, 3, 1}, 4),
                         tn_ints_attr("explicit_paddings", (int64_t[]){0, 0, 1, 2, 0, 3, 0, 0}, 8)),
                TN_ATTRS(padding, tn_ints_attr("strides", (int64_t[]){1, 1, 2, 3}, 4),
                         tn_ints_attr("explicit_paddings", (int64_t[]){0, 0, 0, 0, 1, 2, 0, 3}, 8),
                         tn_string_attr("data_format", "NCHW")));
}

static void volumes_may_have_channels_first(void **state) {
  (void)state;
  const char *const ops[] = {"Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"};
  const tn_attr padding = tn_string_attr("padding", "SAME");
  check_layouts(ops, noise(TN_SHAPE(2, 4, 7, 6, 3)), noise(TN_SHAPE(2, 3, 2, 3, 5)),
                TN_ATTRS(padding, tn_ints_attr("strides", (int64_t[]){1, 1, 2, 3, 1}, 5)),
                TN_ATTRS(padding, tn_ints_attr("strides", (int64_t[]){1, 1, 1, 2, 3}, 5),
                         tn_string_attr("data_format", "NCDHW")));
}

static void dilation_is_a_filter_with_gaps(void **state) {
  (void)state;
  const tn_tensor *x = noise(TN_SHAPE(1, 6, 4, 5, 2));
  const tn_tensor *w = noise(TN_SHAPE(2, 2, 2, 2, 3));
  tn_tensor *spread = zeros(TN_FLOAT, TN_SHAPE(4, 2, 2, 2, 3));
  const int64_t slice = w->count / 2;
  assert_null(tn_copy_rows(1, TN_FLOAT, 2, slice, spread->data, 3 * slice, w->data, slice));
  const tn_attr same = tn_string_attr("padding", "SAME");
  const tn_attr dilations = tn_ints_attr("dilations", (int64_t[]){1, 3, 1, 1, 1}, 5);
  assert_same(run("Conv3D", TN_TENSORS(x, w), TN_ATTRS(same, dilations)),
              run("Conv3D", TN_TENSORS(x, spread), TN_ATTRS(same)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(planes_may_have_channels_first, release_tensors),
      cmocka_unit_test_teardown(volumes_may_have_channels_first, release_tensors),
      cmocka_unit_test_teardown(dilation_is_a_filter_with_gaps, release_tensors),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
