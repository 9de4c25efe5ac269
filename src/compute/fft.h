/* Discrete Fourier transforms of any length, in O(n log n). */
#ifndef TENON_COMPUTE_FFT_H
#define TENON_COMPUTE_FFT_H

#include <stdbool.h>
#include <stdint.h>

/* Transforms the middle axis of an array of shape [outer, input_length, inner]. No size is 0.
 *
 * A line of the input is cut, or padded with zeros, to fit. The spectrum of a real signal has
 * length / 2 + 1 bins. An inverse divides by `length`. */
typedef struct tn_fft {
  bool is_double;
  bool is_real; /* The signal is; a spectrum is always complex. */
  bool is_inverse;
  int64_t length; /* Of the signal. */
  int64_t outer;
  int64_t input_length;
  int64_t inner;
  const void *input;
  void *output; /* It may be the input, if they have one type and shape. */
} tn_fft;

int64_t tn_fft_output_length(const tn_fft *fft);

/* How many floats, or doubles, of scratch memory tn_fft_run needs. */
int64_t tn_fft_scratch_size(int threads, const tn_fft *fft);

void tn_fft_run(int threads, const tn_fft *fft, void *scratch);

#endif
