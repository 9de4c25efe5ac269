/* Picture files. Pixels are tensors of shape [height, width, channels], where 1 channel is grey, 2
 * add alpha, 3 are RGB and 4 add alpha; asking for 0 gives what the file has. The caller releases
 * *pixels, which is NULL on failure. A damaged file gives TN_INVALID_ARGUMENT. */
#ifndef TENON_FORMATS_IMAGE_H
#define TENON_FORMATS_IMAGE_H

#include "tensor/tensor.h"

/* The cap on a decoded picture: frames x height x width x channels. A few bytes of header can claim
 * any size, so it is checked before memory is taken. */
enum { TN_MAX_IMAGE_SAMPLES = 1 << 30 };

typedef enum tn_image_format {
  TN_IMAGE_UNKNOWN,
  TN_IMAGE_JPEG,
  TN_IMAGE_PNG,
  TN_IMAGE_GIF,
  TN_IMAGE_BMP,
} tn_image_format;

/* By the first bytes. */
tn_image_format tn_image_format_of(tn_str file);

/* For decoders: tn_tensor_new, if the picture is not empty and is within the cap. */
tn_status *tn_image_new(tn_dtype dtype, const tn_shape *shape, tn_tensor **pixels);

typedef struct tn_image_window {
  int32_t top, left, height, width;
} tn_image_window;

typedef struct tn_jpeg_reading {
  int channels; /* 0, 1 or 3. */
  int ratio;    /* Shrinks the picture by 1, 2, 4 or 8. */
  bool accurate_dct;
  bool fancy_upscaling;
  bool recovers_truncated;
  float acceptable_fraction;     /* Of the rows, if the file ends early; the rest are black. */
  const tn_image_window *window; /* Optional: only this part of the shrunk picture is decoded. */
} tn_jpeg_reading;

typedef struct tn_jpeg_writing {
  int quality;
  bool progressive;
  bool optimizes_size;
  bool downsamples_chroma;
  bool density_is_per_cm;
  uint16_t x_density;
  uint16_t y_density;
  tn_str xmp;
} tn_jpeg_writing;

tn_status *tn_jpeg_decode(tn_str file, const tn_jpeg_reading *how, tn_tensor **pixels);

/* The height, the width and the channels that the header gives. */
tn_status *tn_jpeg_shape(tn_str file, tn_shape *shape);

/* `dtype` is TN_UINT8 or TN_UINT16. */
tn_status *tn_png_decode(tn_str file, int channels, tn_dtype dtype, tn_tensor **pixels);

/* Gives [frames, height, width, 3]. */
tn_status *tn_gif_decode(tn_str file, bool first_frame_only, tn_tensor **pixels);

/* Uncompressed, of 8, 24 or 32 bits; `channels` is 0, 3 or 4. */
tn_status *tn_bmp_decode(tn_str file, int channels, tn_tensor **pixels);

/* These append a file. JPEG takes 1 or 3 channels of TN_UINT8; PNG takes 1 to 4, of TN_UINT16 too,
 * and zlib's level of compression. */
tn_status *tn_jpeg_encode(const tn_tensor *pixels, const tn_jpeg_writing *how, tn_bytes *file);
tn_status *tn_png_encode(const tn_tensor *pixels, int compression, tn_bytes *file);

#endif
