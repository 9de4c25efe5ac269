#include "formats/wav.h"

#include <inttypes.h>
#include <math.h>

#include "base/integer.h"

enum { PCM = 1, SAMPLE_BYTES = 2, FULL_SCALE = 32768 };

/* These are laid out as in the file, which like Tenon's machines is little-endian. */
typedef struct chunk_header {
  char tag[4];
  uint32_t size;
} chunk_header;

typedef struct format_chunk {
  uint16_t encoding;
  uint16_t channels;
  uint32_t sample_rate;
  uint32_t bytes_per_second;
  uint16_t bytes_per_frame;
  uint16_t bits_per_sample;
} format_chunk;

typedef struct file_header {
  chunk_header riff;
  char kind[4];
} file_header;

static void skip(tn_str *rest, size_t size) {
  if (size > rest->size) size = rest->size;
  *rest = (tn_str){rest->data + size, rest->size - size};
}

static tn_status *cut_short(void) {
  return tn_invalid("the WAV file is cut short");
}

static tn_status *take(tn_str *rest, void *into, size_t size) {
  if (rest->size < size) return cut_short();
  memcpy(into, rest->data, size);
  skip(rest, size);
  return NULL;
}

static bool has_tag(const chunk_header *chunk, const char *tag) {
  return memcmp(chunk->tag, tag, sizeof chunk->tag) == 0;
}

static tn_status *read_format(tn_str *rest, tn_wav *wav) {
  chunk_header chunk;
  TN_TRY(take(rest, &chunk, sizeof chunk));
  while (!has_tag(&chunk, "fmt ")) {
    skip(rest, chunk.size);
    TN_TRY(take(rest, &chunk, sizeof chunk));
  }
  format_chunk format;
  TN_TRY(take(rest, &format, sizeof format));
  const bool is_plain = chunk.size == sizeof format || chunk.size == sizeof format + 2;
  if (!is_plain || format.encoding != PCM || format.bits_per_sample != 8 * SAMPLE_BYTES) {
    return tn_invalid("the WAV file has encoding %d with %d bits; convert it to plain 16-bit PCM",
                      format.encoding, format.bits_per_sample);
  }
  if (format.channels == 0 || format.bytes_per_frame != format.channels * SAMPLE_BYTES ||
      format.bytes_per_second != (uint64_t)format.bytes_per_frame * format.sample_rate) {
    return tn_invalid("the WAV file's channel count, frame size and byte rate do not agree");
  }
  skip(rest, chunk.size - sizeof format);
  *wav = (tn_wav){.sample_rate = format.sample_rate, .channels = format.channels};
  return NULL;
}

tn_status *tn_wav_parse(tn_str file, tn_wav *wav) {
  file_header header;
  TN_TRY(take(&file, &header, sizeof header));
  if (!has_tag(&header.riff, "RIFF") || memcmp(header.kind, "WAVE", sizeof header.kind) != 0) {
    return tn_invalid("this is not a WAV file: it does not start with RIFF and WAVE");
  }
  TN_TRY(read_format(&file, wav));
  while (file.size > 0) {
    chunk_header chunk;
    TN_TRY(take(&file, &chunk, sizeof chunk));
    if (chunk.size > INT32_MAX) return tn_invalid("the WAV file has a chunk of over 2 GiB");
    if (has_tag(&chunk, "data")) {
      if (wav->samples) return tn_invalid("the WAV file has two data chunks");
      if (chunk.size > file.size) return cut_short();
      wav->samples = file.data;
      wav->frames = chunk.size / (wav->channels * SAMPLE_BYTES);
    }
    skip(&file, chunk.size);
    /* A chunk of odd size should be followed by a zero, but not every writer adds it. */
    if (chunk.size % 2 == 1 && file.size > 0 && file.data[0] == 0) skip(&file, 1);
  }
  return wav->samples ? NULL : tn_invalid("the WAV file has no data chunk");
}

void tn_wav_read(const tn_wav *wav, int64_t frames, int64_t channels, float *samples) {
  const int64_t present = tn_min(frames, wav->frames);
  for (int64_t channel = 0; channel < channels && present > 0; channel++) {
    const char *source = wav->samples + tn_min(channel, wav->channels - 1) * SAMPLE_BYTES;
    for (int64_t frame = 0; frame < present; frame++) {
      int16_t sample;
      memcpy(&sample, source + frame * wav->channels * SAMPLE_BYTES, sizeof sample);
      samples[frame * channels + channel] = (float)sample / FULL_SCALE;
    }
  }
  memset(samples + present * channels, 0, (size_t)((frames - present) * channels) * sizeof(float));
}

/* Ties round away from zero, and NaN is silence. */
static int16_t quantize(float sample) {
  const double scaled = (double)sample * FULL_SCALE;
  if (scaled >= INT16_MAX) return INT16_MAX;
  if (scaled <= INT16_MIN) return INT16_MIN;
  return (int16_t)(isnan(scaled) ? 0 : scaled + copysign(0.5, scaled));
}

tn_status *tn_wav_encode(const tn_wav *layout, const float *samples, tn_bytes *out) {
  struct {
    file_header file;
    chunk_header format_header;
    format_chunk format;
    chunk_header data;
  } header = {{{"RIFF", 0}, "WAVE"}, {"fmt ", sizeof(format_chunk)}, {0}, {"data", 0}};
  if (layout->sample_rate <= 0 || layout->channels < 1 || layout->channels > UINT16_MAX) {
    return tn_invalid(
        "a WAV file needs a positive sample rate and 1 to 65535 channels, not %" PRId64
        " and %" PRId64,
        layout->sample_rate, layout->channels);
  }
  const int64_t count = layout->frames * layout->channels;
  if (count > (int64_t)(UINT32_MAX - sizeof header) / SAMPLE_BYTES) {
    return tn_invalid("%" PRId64 " samples do not fit the 4 GiB of a WAV file", count);
  }
  header.format = (format_chunk){
      .encoding = PCM,
      .channels = (uint16_t)layout->channels,
      .sample_rate = (uint32_t)layout->sample_rate,
      .bytes_per_second = (uint32_t)(layout->sample_rate * layout->channels * SAMPLE_BYTES),
      .bytes_per_frame = (uint16_t)(layout->channels * SAMPLE_BYTES),
      .bits_per_sample = 8 * SAMPLE_BYTES,
  };
  header.data.size = (uint32_t)(count * SAMPLE_BYTES);
  header.file.riff.size = (uint32_t)(sizeof header - sizeof(chunk_header)) + header.data.size;
  tn_bytes_append(out, &header, sizeof header);
  char *data = tn_bytes_extend(out, header.data.size);
  for (int64_t i = 0; data && i < count; i++) {
    const int16_t sample = quantize(samples[i]);
    memcpy(data + i * SAMPLE_BYTES, &sample, sizeof sample);
  }
  return tn_bytes_check(out);
}
