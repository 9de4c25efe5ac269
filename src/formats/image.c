#include "formats/image.h"

tn_image_format tn_image_format_of(tn_str file) {
  if (tn_str_starts_with(file, "\xff\xd8\xff")) return TN_IMAGE_JPEG;
  if (tn_str_starts_with(file, "\x89PNG\r\n\x1a\n")) return TN_IMAGE_PNG;
  if (tn_str_starts_with(file, "GIF8")) return TN_IMAGE_GIF;
  return tn_str_starts_with(file, "BM") ? TN_IMAGE_BMP : TN_IMAGE_UNKNOWN;
}

tn_status *tn_image_new(tn_dtype dtype, const tn_shape *shape, tn_tensor **pixels) {
  int64_t samples = tn_shape_product(shape, 0, shape->rank);
  if (samples <= 0 || samples > TN_MAX_IMAGE_SAMPLES) {
    return tn_invalid("the picture has shape %s, but must have from 1 to %d samples",
                      tn_shape_text(shape).text, TN_MAX_IMAGE_SAMPLES);
  }
  return tn_tensor_new(NULL, dtype, shape, pixels);
}
