/* Neural network ops that TensorFlow's own CPU kernels refuse, so no differential case covers them.
 */
#include <math.h>

#include "support.h"

enum { BATCH = 2, HEIGHT = 7, WIDTH = 9, CHANNELS = 3, MULTIPLIER = 2 };

static TF_Output noise(TF_DataType dtype, const int64_t *dims, int rank) {
  static float values[BATCH * HEIGHT * WIDTH * CHANNELS * MULTIPLIER];
  static int drawn;
  for (int i = 0; i < COUNT(values); i++) values[i] = sinf(1.7F * (float)drawn++);
  TF_OperationDescription *cast =
      BEGIN("Cast", NULL, constant(NULL, tensor_of(TF_FLOAT, dims, rank, values)));
  TF_SetAttrType(cast, "DstT", dtype);
  return finish(cast);
}

static TF_Output channels_first(TF_Output x) {
  return OP("Transpose", NULL, x, constant(NULL, INTS(0, 3, 1, 2)));
}

static TF_Output shape_of(TF_Output x) {
  return OP("Shape", NULL, x);
}

static void assert_close(TF_Output a, TF_Output b) {
  TF_Tensor *gap = run(OP("L2Loss", NULL, OP("Sub", NULL, a, b)));
  assert_ok();
  const void *value = TF_TensorData(gap);
  assert_true((TF_TensorType(gap) == TF_FLOAT ? *(const float *)value : *(const double *)value) <
              1e-9);
  assert_string_equal(format("%s", show(run(shape_of(a)))), show(run(shape_of(b))));
}

static void set_spatial(TF_OperationDescription *op, const char *name, const char *layout,
                        int64_t height, int64_t width) {
  const int64_t last[] = {1, height, width, 1};
  const int64_t first[] = {1, 1, height, width};
  TF_SetAttrIntList(op, name, strcmp(layout, "NHWC") == 0 ? last : first, 4);
}

static TF_Output slide(TF_OperationDescription *op, const char *layout, int64_t stride) {
  TF_SetAttrString(op, "data_format", layout, strlen(layout));
  TF_SetAttrString(op, "padding", BYTES("SAME"));
  set_spatial(op, "strides", layout, stride, stride);
  return finish(op);
}

static TF_Output pool(TF_OperationDescription *op, const char *layout) {
  set_spatial(op, "ksize", layout, 2, 3);
  return slide(op, layout, 2);
}

static TF_Output dilate(TF_OperationDescription *op) {
  set_spatial(op, "dilations", "NHWC", 2, 3);
  return slide(op, "NHWC", 1);
}

TEST(pools_take_channels_first) {
  skip_on_reference("pools only NHWC on a CPU");
  TF_Output x = noise(TF_FLOAT, DIMS(BATCH, HEIGHT, WIDTH, CHANNELS));
  TF_Output y = pool(BEGIN("MaxPool", NULL, x), "NHWC");
  TF_Output dy = pool(BEGIN("AvgPool", NULL, x), "NHWC");
  TF_Output moved_x = channels_first(x);
  TF_Output moved_y = channels_first(y);
  TF_Output moved_dy = channels_first(dy);
  assert_close(pool(BEGIN("MaxPool", NULL, moved_x), "NCHW"), moved_y);
  assert_close(pool(BEGIN("AvgPool", NULL, moved_x), "NCHW"), moved_dy);
  assert_close(pool(BEGIN("MaxPoolGrad", NULL, moved_x, moved_y, moved_dy), "NCHW"),
               channels_first(pool(BEGIN("MaxPoolGrad", NULL, x, y, dy), "NHWC")));
  assert_close(pool(BEGIN("AvgPoolGrad", NULL, shape_of(moved_x), moved_dy), "NCHW"),
               channels_first(pool(BEGIN("AvgPoolGrad", NULL, shape_of(x), dy), "NHWC")));
}

#define DEPTHWISE "DepthwiseConv2dNative"
#define FOR_INPUT DEPTHWISE "BackpropInput"
#define FOR_FILTER DEPTHWISE "BackpropFilter"

TEST(depthwise_convolution_takes_channels_first) {
  skip_on_reference("convolves only NHWC on a CPU");
  TF_Output x = noise(TF_FLOAT, DIMS(BATCH, HEIGHT, WIDTH, CHANNELS));
  TF_Output w = noise(TF_FLOAT, DIMS(3, 2, CHANNELS, MULTIPLIER));
  TF_Output y = slide(BEGIN(DEPTHWISE, NULL, x, w), "NHWC", 2);
  TF_Output moved_x = channels_first(x);
  TF_Output moved_y = channels_first(y);
  assert_close(slide(BEGIN(DEPTHWISE, NULL, moved_x, w), "NCHW", 2), moved_y);
  assert_close(slide(BEGIN(FOR_INPUT, NULL, shape_of(moved_x), w, moved_y), "NCHW", 2),
               channels_first(slide(BEGIN(FOR_INPUT, NULL, shape_of(x), w, y), "NHWC", 2)));
  assert_close(slide(BEGIN(FOR_FILTER, NULL, moved_x, shape_of(w), moved_y), "NCHW", 2),
               slide(BEGIN(FOR_FILTER, NULL, x, shape_of(w), y), "NHWC", 2));
}

/* A filter of 2 by 2 that is dilated by 2 and 3 is the corners of one of 3 by 4. */
static void check_dilation(TF_DataType dtype) {
  TF_Output corners = constant(NULL, matrix(4, 2, INTS(0, 0, 0, 3, 2, 0, 2, 3)));
  TF_Output x = noise(dtype, DIMS(BATCH, HEIGHT, WIDTH, CHANNELS));
  TF_Output taps = noise(dtype, DIMS(4, CHANNELS, MULTIPLIER));
  TF_Output w = OP("Reshape", NULL, taps, constant(NULL, INTS(2, 2, CHANNELS, MULTIPLIER)));
  TF_Output wide =
      OP("ScatterNd", NULL, corners, taps, constant(NULL, INTS(3, 4, CHANNELS, MULTIPLIER)));
  TF_Output y = slide(BEGIN(DEPTHWISE, NULL, x, wide), "NHWC", 1);
  assert_close(dilate(BEGIN(DEPTHWISE, NULL, x, w)), y);
  assert_close(dilate(BEGIN(FOR_INPUT, NULL, shape_of(x), w, y)),
               slide(BEGIN(FOR_INPUT, NULL, shape_of(x), wide, y), "NHWC", 1));
  TF_Output dw = dilate(BEGIN(FOR_FILTER, NULL, x, shape_of(w), y));
  TF_Output wide_dw = slide(BEGIN(FOR_FILTER, NULL, x, shape_of(wide), y), "NHWC", 1);
  assert_close(OP("Reshape", NULL, dw, shape_of(taps)), OP("GatherNd", NULL, wide_dw, corners));
}

TEST(depthwise_convolution_dilates) {
  skip_on_reference("dilates depthwise filters only with oneDNN");
  check_dilation(TF_FLOAT);
  check_dilation(TF_DOUBLE);
}

static TF_Output general_conv(TF_Output x, TF_Output w, const char *layout, int64_t groups) {
  TF_OperationDescription *op = BEGIN("Conv", NULL, x, w);
  TF_SetAttrInt(op, "groups", groups);
  TF_SetAttrString(op, "data_format", layout, strlen(layout));
  TF_SetAttrString(op, "padding", BYTES("SAME"));
  set_spatial(op, "strides", "NHWC", 1, 1);
  return finish(op);
}

TEST(general_convolution_takes_groups_and_channels_first) {
  skip_on_reference("serves neither in Conv");
  TF_Output x = noise(TF_FLOAT, DIMS(BATCH, HEIGHT, WIDTH, CHANNELS));
  TF_Output w = noise(TF_FLOAT, DIMS(3, 2, CHANNELS, MULTIPLIER));
  TF_Output grouped = OP("Reshape", NULL, w, constant(NULL, INTS(3, 2, 1, -1)));
  TF_Output y = slide(BEGIN(DEPTHWISE, NULL, x, w), "NHWC", 1);
  assert_close(general_conv(x, grouped, "CHANNELS_LAST", CHANNELS), y);
  assert_close(general_conv(channels_first(x), grouped, "CHANNELS_FIRST", CHANNELS),
               channels_first(y));
}

TEST(fused_padding_serves_a_whole_batch) {
  skip_on_reference("gets all but the first picture wrong");
  TF_Output x = noise(TF_FLOAT, DIMS(BATCH, HEIGHT, WIDTH, CHANNELS));
  TF_Output w = noise(TF_FLOAT, DIMS(3, 2, CHANNELS, MULTIPLIER));
  TF_Output margins = constant(NULL, matrix(4, 2, INTS(0, 0, 2, 1, 0, 3, 0, 0)));
  TF_OperationDescription *pad = BEGIN("MirrorPad", NULL, x, margins);
  TF_SetAttrString(pad, "mode", BYTES("REFLECT"));
  TF_Output y = slide(BEGIN("Conv2D", NULL, finish(pad), w), "NHWC", 2);
  TF_OperationDescription *fused = BEGIN("FusedPadConv2D", NULL, x, margins, w);
  TF_SetAttrString(fused, "mode", BYTES("REFLECT"));
  TF_SetAttrString(fused, "padding", BYTES("SAME"));
  set_spatial(fused, "strides", "NHWC", 2, 2);
  assert_close(finish(fused), y);
}

TEST(first_top_k_runs) {
  skip_on_reference("has lost the kernel of TopK");
  TF_OperationDescription *description = BEGIN("TopK", NULL, constant(NULL, FLOATS(3, 9, 1, 5)));
  TF_SetAttrInt(description, "k", 2);
  TF_Output values = finish(description);
  assert_tensor(run(values), "float[2] 9 5");
  assert_tensor(run((TF_Output){values.oper, 1}), "int32[2] 1 3");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(pools_take_channels_first),
      CASE(depthwise_convolution_takes_channels_first),
      CASE(depthwise_convolution_dilates),
      CASE(general_convolution_takes_groups_and_channels_first),
      CASE(fused_padding_serves_a_whole_batch),
      CASE(first_top_k_runs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
