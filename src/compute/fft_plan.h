/* What fft.c hands to the routines that each instruction set has.
 *
 * Lines are transformed in groups. A group keeps real and imaginary parts apart, each as a matrix
 * with a row per point and a column per line, so that the innermost loops vectorise. */
#ifndef TENON_COMPUTE_FFT_PLAN_H
#define TENON_COMPUTE_FFT_PLAN_H

#include "base/pool.h"
#include "compute/fft.h"
#include "compute/isa.h"

enum {
  TN_FFT_MAX_LINES = 16, /* In a group. */
  TN_FFT_MAX_RADIX = 23, /* A pass costs its radix per point; past this, a convolution wins. */
};

typedef struct tn_fft_plan {
  const tn_fft *fft;
  bool is_halved;    /* Pairs of real samples count as one complex point. */
  int64_t points;    /* Of the complex transform that does the work. */
  int64_t padded;    /* More than `points` if it is computed as a convolution of this length. */
  int64_t lines;     /* Per group. */
  int64_t part_size; /* Of one of a worker's four matrices. */
  int workers;

  /* Complex tables, in the transform's precision. */
  void *roots;  /* exp(-2 pi i k / padded), for k < padded. */
  void *twists; /* If halved: exp(-pi i k / points), for k <= points / 2. */
  void *chirp;  /* For a convolution: exp(-pi i k^2 / points), for k < points. */
  void *filter; /* For a convolution: the conjugate chirp's spectrum, divided by `padded`. */
  void *work;
} tn_fft_plan;

typedef struct tn_fft_routines {
  /* Both are indexed by `is_double`. */
  void (*fill_tables[2])(const tn_fft_plan *plan);
  tn_range_task *transform_groups[2]; /* The context is the plan. */
} tn_fft_routines;

TN_DECLARE_PER_ISA(tn_fft_routines, tn_fft_routines);

#endif
