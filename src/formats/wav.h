/* WAV files of 16-bit PCM. Samples are floats in [-1, 1), a frame's channels side by side. */
#ifndef TENON_FORMATS_WAV_H
#define TENON_FORMATS_WAV_H

#include "base/str.h"

typedef struct tn_wav {
  int64_t sample_rate;
  int64_t channels;
  int64_t frames;
  const char *samples; /* Points into the file. */
} tn_wav;

tn_status *tn_wav_parse(tn_str file, tn_wav *wav);

/* Fills a [frames, channels] matrix. Missing frames are silent, and missing channels repeat the
 * last one. */
void tn_wav_read(const tn_wav *wav, int64_t frames, int64_t channels, float *samples);

/* Appends a file of that layout; layout->samples is not used. Samples out of range are clipped. */
tn_status *tn_wav_encode(const tn_wav *layout, const float *samples, tn_bytes *out);

#endif
