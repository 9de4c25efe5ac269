/* DrawBoundingBoxes: outlines one pixel wide, in colours that take turns. */
#include <math.h>

#include "ops/image/box.h"
#include "ops/image/pictures.h"
#include "tensor/convert.h"

enum { IMAGES, BOXES, COLORS };
enum { RGBA = 4 };

static const float default_colors[][RGBA] = {
    {1, 1, 0, 1},       {0, 0, 1, 1},    {1, 0, 0, 1},    {0, 1, 0, 1}, {0.5F, 0, 0.5F, 1},
    {0.5F, 0.5F, 0, 1}, {0.5F, 0, 0, 1}, {0, 0, 0.5F, 1}, {0, 1, 1, 1}, {1, 0, 1, 1},
};

static tn_status *check_channels(int64_t channels) {
  if (channels == TN_UNKNOWN_DIM || channels == 1 || channels == 3 || channels == RGBA) return NULL;
  return tn_invalid("the images must have 1, 3 or 4 channels, but have %" PRId64, channels);
}

static tn_status *outline_shape(tn_infer *c) {
  tn_shape images;
  TN_TRY(tn_infer_ranked(c, IMAGES, TN_PICTURES_RANK, &images));
  TN_TRY(check_channels(images.dims[TN_CHANNELS]));
  TN_TRY(tn_infer_like(c, BOXES, TN_SHAPE(TN_UNKNOWN_DIM, TN_UNKNOWN_DIM, TN_BOX_NUMBERS), NULL));
  return tn_infer_unchanged(c);
}

static tn_status *colored_shape(tn_infer *c) {
  TN_TRY(tn_infer_check_rank(c, IMAGES, 3, TN_MAX_RANK));
  return tn_infer_unchanged(c);
}

/* The pixel that a share of an axis comes to, kept within reach of an integer. NaN is far before.
 */
static int64_t pixel_of(float share, int64_t size) {
  return (int64_t)fmin(fmax(share * (float)(size - 1), -0x1p62), 0x1p62);
}

typedef struct rectangle {
  int64_t top, left, bottom, right; /* All of them are part of it. */
} rectangle;

static void fill_rectangle(tn_tensor *images, int64_t picture, rectangle r, const float *color) {
  const int64_t *size = images->shape.dims;
  for (int64_t y = tn_max(r.top, 0); y <= tn_min(r.bottom, size[TN_HEIGHT] - 1); y++) {
    for (int64_t x = tn_max(r.left, 0); x <= tn_min(r.right, size[TN_WIDTH] - 1); x++) {
      int64_t at = ((picture * size[TN_HEIGHT] + y) * size[TN_WIDTH] + x) * size[TN_CHANNELS];
      tn_convert(TN_FLOAT, color, images->dtype, tn_tensor_at(images, at), size[TN_CHANNELS]);
    }
  }
}

static void draw_box(tn_tensor *images, int64_t picture, const float *corners, const float *color) {
  int64_t height = images->shape.dims[TN_HEIGHT], width = images->shape.dims[TN_WIDTH];
  int64_t top = pixel_of(corners[0], height), left = pixel_of(corners[1], width);
  int64_t bottom = pixel_of(corners[2], height), right = pixel_of(corners[3], width);
  if (top > bottom || left > right) return;
  const rectangle sides[] = {{top, left, top, right},
                             {bottom, left, bottom, right},
                             {top, left, bottom, left},
                             {top, right, bottom, right}};
  for (int i = 0; i < TN_COUNT(sides); i++) fill_rectangle(images, picture, sides[i], color);
}

static const float *color_of(const tn_call *c, int64_t box, int64_t channels) {
  if (c->input_count > COLORS && tn_input(c, COLORS)->count > 0) {
    const tn_tensor *colors = tn_input(c, COLORS);
    return tn_tensor_at(colors, box % colors->shape.dims[0] * colors->shape.dims[1]);
  }
  return default_colors[channels == 1 ? 0 : box % TN_COUNT(default_colors)];
}

static tn_status *outline_run(tn_call *c) {
  const tn_tensor *images, *boxes = tn_input(c, BOXES), *colors;
  TN_TRY(tn_input_ranked(c, IMAGES, TN_PICTURES_RANK, "images", &images));
  int64_t batch = images->shape.dims[TN_BATCH], channels = images->shape.dims[TN_CHANNELS];
  TN_TRY(check_channels(channels));
  TN_TRY(tn_check_like(boxes, TN_SHAPE(batch, TN_UNKNOWN_DIM, TN_BOX_NUMBERS), "boxes"));
  if (c->input_count > COLORS) {
    TN_TRY(tn_input_ranked(c, COLORS, 2, "colors", &colors));
    if (colors->shape.dims[1] < channels) {
      return tn_invalid("each colour needs %" PRId64 " channels, but colors has shape %s", channels,
                        tn_shape_text(&colors->shape).text);
    }
  }
  tn_tensor *out;
  TN_TRY(tn_output_copy_of(c, 0, images, &out));
  int64_t per_picture = boxes->shape.dims[1];
  for (int64_t i = 0; out->count > 0 && i < batch * per_picture; i++) {
    draw_box(out, i / per_picture, tn_tensor_at(boxes, i * TN_BOX_NUMBERS),
             color_of(c, i % per_picture, channels));
  }
  return NULL;
}

const tn_op tn_outline_ops[] = {
    {.name = "DrawBoundingBoxes",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = outline_shape,
     .run = outline_run},
    {.name = "DrawBoundingBoxesV2",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = colored_shape,
     .run = outline_run},
    {0},
};
