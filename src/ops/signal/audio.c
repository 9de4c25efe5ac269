/* WAV files, spectrograms and mel-frequency cepstra. The last two are computed in doubles, because
 * a logarithm brings out the rounding errors of quiet bands. */
#include <inttypes.h>
#include <math.h>

#include "base/integer.h"
#include "compute/fft.h"
#include "formats/wav.h"
#include "kernel/op.h"

/* The shape that DecodeWav is asked for; -1 means the file's own. */
static tn_status *desired_shape(tn_attrs attrs, tn_shape *shape) {
  *shape = *TN_SHAPE(tn_attr_int(attrs, "desired_samples"), tn_attr_int(attrs, "desired_channels"));
  if (shape->dims[0] >= -1 && shape->dims[1] >= -1) return NULL;
  return tn_invalid("desired_samples and desired_channels must each be a count, or -1");
}

static tn_status *decode_shape(tn_infer *c) {
  tn_shape shape;
  TN_TRY(tn_infer_check_rank(c, 0, 0, 0));
  TN_TRY(desired_shape(c->attrs, &shape));
  TN_TRY(tn_infer_scalars(c));
  return tn_infer_set(c, 0, &shape);
}

static tn_status *decode_run(tn_call *c) {
  const tn_tensor *contents;
  tn_tensor *audio;
  tn_shape shape;
  tn_wav wav;
  TN_TRY(tn_input_ranked(c, 0, 0, "contents", &contents));
  TN_TRY(desired_shape(tn_call_attrs(c), &shape));
  TN_TRY(tn_wav_parse(tn_tensor_str(contents, 0), &wav));
  if (shape.dims[0] == -1) shape.dims[0] = wav.frames;
  if (shape.dims[1] == -1) shape.dims[1] = wav.channels;
  TN_TRY(tn_output(c, 0, TN_FLOAT, &shape, &audio));
  tn_wav_read(&wav, shape.dims[0], shape.dims[1], audio->data);
  return tn_output_int(c, 1, TN_INT32, wav.sample_rate);
}

static tn_status *encode_shape(tn_infer *c) {
  TN_TRY(tn_infer_check_rank(c, 0, 2, 2));
  TN_TRY(tn_infer_check_rank(c, 1, 0, 0));
  return tn_infer_scalars(c);
}

static tn_status *encode_run(tn_call *c) {
  const tn_tensor *audio;
  tn_tensor *contents;
  tn_wav layout;
  TN_TRY(tn_input_ranked(c, 0, 2, "audio", &audio));
  TN_TRY(tn_input_int(c, 1, "sample_rate", &layout.sample_rate));
  TN_TRY(tn_output(c, 0, TN_STRING, &tn_scalar_shape, &contents));
  layout.frames = audio->shape.dims[0];
  layout.channels = audio->shape.dims[1];
  tn_bytes file = {0};
  tn_status *err = tn_wav_encode(&layout, audio->data, &file);
  if (!err) err = tn_string_set(contents->data, tn_bytes_str(&file));
  tn_bytes_free(&file);
  return err;
}

typedef struct framing {
  int64_t window;
  int64_t stride;
  int64_t length; /* Of the transform: the window, padded to a power of two. */
  tn_shape shape; /* [channels, frames, bins] */
} framing;

static tn_status *frame_audio(tn_attrs attrs, const tn_shape *audio, framing *frames) {
  const int64_t window = tn_attr_int(attrs, "window_size"), stride = tn_attr_int(attrs, "stride");
  if (window < 2 || window > INT32_MAX || stride < 1) {
    return tn_invalid("window_size must be in [2, 2^31) and stride positive, but they are %" PRId64
                      " and %" PRId64,
                      window, stride);
  }
  int64_t length = 2, count = audio->dims[0];
  while (length < window) length *= 2;
  if (count != TN_UNKNOWN_DIM) count = count < window ? 0 : 1 + (count - window) / stride;
  *frames = (framing){window, stride, length, {3, {audio->dims[1], count, length / 2 + 1}}};
  return NULL;
}

static tn_status *spectrogram_shape(tn_infer *c) {
  tn_shape audio;
  framing frames;
  TN_TRY(tn_infer_ranked(c, 0, 2, &audio));
  TN_TRY(frame_audio(c->attrs, &audio, &frames));
  return tn_infer_set(c, 0, &frames.shape);
}

enum { FRAMES_PER_BLOCK = 64 };

typedef struct spectrogram_job {
  framing frames;
  bool is_squared;
  const float *audio;
  const double *taper;
  tn_fft fft;      /* Of a whole block. */
  double *scratch; /* Per worker: a block's frames, their bins, and the transform's own. */
  int64_t scratch_size;
  float *output;
} spectrogram_job;

static void cut_frame(const spectrogram_job *job, int64_t row, double *frame) {
  const int64_t channels = job->frames.shape.dims[0], count = job->frames.shape.dims[1];
  const float *samples = job->audio + row % count * job->frames.stride * channels + row / count;
  for (int64_t i = 0; i < job->frames.window; i++) frame[i] = samples[i * channels] * job->taper[i];
}

static void spectrogram_blocks(void *context, int64_t begin, int64_t end, int worker) {
  const spectrogram_job *job = context;
  const int64_t *dims = job->frames.shape.dims, block = job->fft.outer;
  double *own = job->scratch + worker * job->scratch_size;
  double *bins = own + job->scratch_size - block * 2 * dims[2];
  double *frames = bins - block * job->frames.window;
  tn_fft fft = job->fft;
  fft.input = frames;
  fft.output = bins;
  for (int64_t first = begin * block; first < end * block; first += block) {
    fft.outer = tn_min(block, dims[0] * dims[1] - first);
    for (int64_t i = 0; i < fft.outer; i++)
      cut_frame(job, first + i, frames + i * fft.input_length);
    tn_fft_run(1, &fft, own);
    float *output = job->output + first * dims[2];
    for (int64_t i = 0; i < fft.outer * dims[2]; i++) {
      const float power = (float)(bins[2 * i] * bins[2 * i] + bins[2 * i + 1] * bins[2 * i + 1]);
      output[i] = job->is_squared ? power : sqrtf(power);
    }
  }
}

static tn_status *spectrogram_run(tn_call *c) {
  const tn_tensor *audio;
  tn_tensor *output;
  spectrogram_job job = {.is_squared = tn_attr_bool(tn_call_attrs(c), "magnitude_squared")};
  TN_TRY(tn_input_ranked(c, 0, 2, "the input", &audio));
  TN_TRY(frame_audio(tn_call_attrs(c), &audio->shape, &job.frames));
  TN_TRY(tn_output(c, 0, TN_FLOAT, &job.frames.shape, &output));
  if (output->count == 0) return NULL;

  const int64_t window = job.frames.window, bins = job.frames.shape.dims[2];
  const int64_t rows = output->count / bins;
  const int64_t block = tn_min(FRAMES_PER_BLOCK, tn_divide_up(rows, c->threads));
  const int64_t blocks = tn_divide_up(rows, block);
  const int workers = (int)tn_min(c->threads, blocks);
  job.fft = (tn_fft){.is_double = true,
                     .is_real = true,
                     .length = job.frames.length,
                     .outer = block,
                     .input_length = window,
                     .inner = 1};
  job.scratch_size = tn_round_up(tn_fft_scratch_size(1, &job.fft) + block * (window + 2 * bins), 8);
  TN_TRY(tn_scratch(c, workers * job.scratch_size, sizeof(double), &job.scratch));
  double *hann;
  TN_TRY(tn_scratch(c, window, sizeof *hann, &hann));
  for (int64_t i = 0; i < window; i++)
    hann[i] = (1 - cos(2 * M_PI * (double)i / (double)window)) / 2;
  job.audio = audio->data;
  job.taper = hann;
  job.output = output->data;
  tn_parallel_for(workers, blocks, tn_grain_for(6.0 * (double)(block * bins)), spectrogram_blocks,
                  &job);
  return NULL;
}

static tn_status *mfcc_shape(tn_infer *c) {
  tn_shape shape;
  TN_TRY(tn_infer_ranked(c, 0, 3, &shape));
  TN_TRY(tn_infer_check_rank(c, 1, 0, 0));
  shape.dims[2] = tn_max(tn_attr_int(c->attrs, "dct_coefficient_count"), TN_UNKNOWN_DIM);
  return tn_infer_set(c, 0, &shape);
}

/* Triangular filters, evenly spaced in mels, each reaching from one neighbour's peak to the
 * other's. Peaks 0 and bands + 1 are the limits of frequency, and belong to no filter. */
typedef struct mel_share {
  int64_t peak;  /* The one below a bin. */
  double weight; /* What that one gets; the next gets the rest. */
} mel_share;

typedef struct mfcc_job {
  int64_t bins, bands, coefficients;
  int64_t first_bin, last_bin;
  mel_share *shares;
  double *cosines; /* [coefficients, bands] */
  double *sums;    /* Per worker and peak. */
  const float *powers;
  float *output;
} mfcc_job;

static double mels(double hertz) {
  return 1127 * log1p(hertz / 700);
}

static tn_status *design_filters(tn_call *c, int64_t sample_rate, mfcc_job *job) {
  const double low = tn_attr_float(tn_call_attrs(c), "lower_frequency_limit");
  const double high = tn_attr_float(tn_call_attrs(c), "upper_frequency_limit");
  const double bin_width = 0.5 * (double)sample_rate / (double)(job->bins - 1);
  if (!(low >= 0 && low < high && high / bin_width < (double)job->bins)) {
    return tn_invalid("the frequency limits %g and %g must rise, from 0 to half the sample rate",
                      low, high);
  }
  job->first_bin = (int64_t)(1.5 + low / bin_width);
  job->last_bin = (int64_t)(high / bin_width);
  TN_TRY(tn_scratch(c, job->bins, sizeof *job->shares, &job->shares));
  const double origin = mels(low), spacing = (mels(high) - origin) / (double)(job->bands + 1);
  for (int64_t bin = job->first_bin; bin <= job->last_bin; bin++) {
    const double place = (mels((double)bin * bin_width) - origin) / spacing;
    const double peak = fmin(fmax(floor(place), 0), (double)job->bands);
    job->shares[bin] = (mel_share){(int64_t)peak, peak + 1 - place};
  }
  return NULL;
}

static tn_status *design_cosines(tn_call *c, mfcc_job *job) {
  const double bands = (double)job->bands;
  TN_TRY(tn_scratch(c, job->coefficients * job->bands, sizeof(double), &job->cosines));
  for (int64_t k = 0; k < job->coefficients; k++) {
    for (int64_t band = 0; band < job->bands; band++) {
      const double angle = M_PI / bands * (double)k * ((double)band + 0.5);
      job->cosines[k * job->bands + band] = sqrt(2 / bands) * cos(angle);
    }
  }
  return NULL;
}

static void mfcc_frames(void *context, int64_t begin, int64_t end, int worker) {
  const double quietest = 1e-12;
  const mfcc_job *job = context;
  double *sums = job->sums + worker * (job->bands + 2), *logs = sums + 1;
  for (int64_t frame = begin; frame < end; frame++) {
    memset(sums, 0, (size_t)(job->bands + 2) * sizeof *sums);
    for (int64_t bin = job->first_bin; bin <= job->last_bin; bin++) {
      const mel_share share = job->shares[bin];
      const double magnitude = sqrt((double)job->powers[frame * job->bins + bin]);
      sums[share.peak] += magnitude * share.weight;
      sums[share.peak + 1] += magnitude - magnitude * share.weight;
    }
    for (int64_t i = 0; i < job->bands; i++) logs[i] = log(logs[i] < quietest ? quietest : logs[i]);
    for (int64_t k = 0; k < job->coefficients; k++) {
      double sum = 0;
      for (int64_t i = 0; i < job->bands; i++) sum += job->cosines[k * job->bands + i] * logs[i];
      job->output[frame * job->coefficients + k] = (float)sum;
    }
  }
}

static tn_status *mfcc_run(tn_call *c) {
  const tn_tensor *powers;
  int64_t sample_rate;
  TN_TRY(tn_input_ranked(c, 0, 3, "the spectrogram", &powers));
  TN_TRY(tn_input_int(c, 1, "sample_rate", &sample_rate));
  const int64_t *dims = powers->shape.dims;
  mfcc_job job = {.bins = dims[2],
                  .bands = tn_attr_int(tn_call_attrs(c), "filterbank_channel_count"),
                  .coefficients = tn_attr_int(tn_call_attrs(c), "dct_coefficient_count"),
                  .powers = powers->data};
  if (sample_rate < 1 || job.bins < 2) {
    return tn_invalid("sample_rate must be positive, and the spectrogram have two bins or more");
  }
  if (job.coefficients < 1 || job.coefficients > job.bands || job.bands > INT32_MAX) {
    return tn_invalid("dct_coefficient_count must be from 1 to filterbank_channel_count");
  }
  tn_tensor *output;
  TN_TRY(design_filters(c, sample_rate, &job));
  TN_TRY(design_cosines(c, &job));
  TN_TRY(tn_scratch(c, c->threads * (job.bands + 2), sizeof(double), &job.sums));
  TN_TRY(tn_output(c, 0, TN_FLOAT, TN_SHAPE(dims[0], dims[1], job.coefficients), &output));
  job.output = output->data;
  const double cost = 3 * (double)job.bins + (double)(job.bands * (job.coefficients + 6));
  tn_parallel_for(c->threads, dims[0] * dims[1], tn_grain_for(cost), mfcc_frames, &job);
  return NULL;
}

const tn_op tn_audio_ops[] = {
    {.name = "DecodeWav", .flags = TN_PURE, .shape = decode_shape, .run = decode_run},
    {.name = "EncodeWav", .flags = TN_PURE, .shape = encode_shape, .run = encode_run},
    {.name = "AudioSpectrogram",
     .flags = TN_PURE,
     .shape = spectrogram_shape,
     .run = spectrogram_run},
    {.name = "Mfcc", .flags = TN_PURE, .shape = mfcc_shape, .run = mfcc_run},
    {0},
};
