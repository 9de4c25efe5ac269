/* As in TensorFlow, only the geometry is read: 8 bits are a grey level, whatever the palette says.
 */
#include "formats/image.h"

enum { PIXELS_AT = 10, WIDTH_AT = 18, HEIGHT_AT = 22, BITS_AT = 28, HEADER_BYTES = 32 };

static int32_t read_int32(tn_str file, size_t at) {
  int32_t value;
  memcpy(&value, file.data + at, sizeof value);
  return value;
}

static void convert_row(const uint8_t *in, int stored, uint8_t *out, int channels, int64_t width) {
  if (channels == 1) {
    memcpy(out, in, (size_t)width);
    return;
  }
  for (int64_t x = 0; x < width; x++, in += stored, out += channels) {
    out[0] = in[stored == 1 ? 0 : 2]; /* Colours are stored blue first. */
    out[1] = in[stored == 1 ? 0 : 1];
    out[2] = in[0];
    if (channels == 4) out[3] = stored == 4 ? in[3] : UINT8_MAX;
  }
}

tn_status *tn_bmp_decode(tn_str file, int channels, tn_tensor **pixels) {
  *pixels = NULL;
  if (file.size < HEADER_BYTES) return tn_invalid("the BMP file ends inside its header");
  int64_t start = read_int32(file, PIXELS_AT), width = read_int32(file, WIDTH_AT);
  int64_t signed_height = read_int32(file, HEIGHT_AT); /* Negative if the top row comes first. */
  int64_t height = signed_height < 0 ? -signed_height : signed_height;
  int bits = read_int32(file, BITS_AT) & 0xffff, stored = bits / 8;
  if (stored != 1 && stored != 3 && stored != 4) {
    return tn_invalid("a BMP file must have 8, 24 or 32 bits a pixel, not %d", bits);
  }
  if (start < 0 || width <= 0 || height == 0 || width * height > TN_MAX_IMAGE_SAMPLES) {
    return tn_invalid("the BMP file's header is damaged, or claims over %d pixels",
                      TN_MAX_IMAGE_SAMPLES);
  }
  int64_t stride = (width * stored + 3) / 4 * 4;
  if (start + (height - 1) * stride + width * stored > (int64_t)file.size) {
    return tn_invalid("the BMP file ends before its last pixel");
  }
  if (channels == 0) channels = stored;
  TN_TRY(tn_image_new(TN_UINT8, TN_SHAPE(height, width, channels), pixels));
  for (int64_t y = 0; y < height; y++) {
    int64_t row = signed_height < 0 ? y : height - 1 - y;
    convert_row((const uint8_t *)file.data + start + row * stride, stored,
                tn_tensor_at(*pixels, y * width * channels), channels, width);
  }
  return NULL;
}
