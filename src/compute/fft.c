#include "compute/fft.h"

#include <math.h>

#include "base/integer.h"
#include "compute/fft_plan.h"

enum {
  GROUP_POINTS = 1 << 17, /* A larger group would leave the cache. */
  LINE = 16,              /* A cache line of floats. */
};

static bool has_only_factors_to(int64_t n, int64_t largest) {
  for (int64_t factor = 2; factor <= largest && n > 1; factor++) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

/* The least length that has room for a convolution and takes only the cheapest passes. */
static int64_t convolution_length(int64_t points) {
  int64_t best = INT64_MAX;
  for (int64_t odd = 1; odd <= 5; odd += 2) {
    int64_t length = odd;
    while (length < 2 * points - 1) length *= 2;
    best = tn_min(best, length);
  }
  return best;
}

static int64_t group_count(const tn_fft_plan *plan) {
  return tn_divide_up(plan->fft->outer * plan->fft->inner, plan->lines);
}

static tn_fft_plan plan_for(int threads, const tn_fft *fft) {
  tn_fft_plan plan = {.fft = fft, .is_halved = fft->is_real && fft->length % 2 == 0};
  plan.points = plan.is_halved ? fft->length / 2 : fft->length;
  const bool is_smooth = has_only_factors_to(plan.points, TN_FFT_MAX_RADIX);
  plan.padded = is_smooth ? plan.points : convolution_length(plan.points);
  plan.lines = TN_FFT_MAX_LINES;
  while (plan.lines > 1 && plan.lines * plan.padded > GROUP_POINTS) plan.lines /= 2;
  plan.lines = tn_min(plan.lines, fft->outer * fft->inner);
  /* A row for the last bin of a real signal; the extra line keeps the parts in different sets. */
  plan.part_size = tn_round_up((plan.padded + 1) * plan.lines, LINE) + LINE;
  plan.workers = (int)tn_min(threads, group_count(&plan));
  return plan;
}

enum { ROOTS, TWISTS, CHIRP, FILTER, WORK, END };

/* Where each area of the scratch memory starts, in real numbers. */
static void lay_out(const tn_fft_plan *plan, int64_t starts[END + 1]) {
  const bool convolves = plan->padded != plan->points;
  const int64_t sizes[END] = {
      [ROOTS] = 2 * plan->padded,
      [TWISTS] = plan->is_halved ? plan->points + 2 : 0,
      [CHIRP] = convolves ? 2 * plan->points : 0,
      [FILTER] = convolves ? 2 * plan->padded : 0,
      [WORK] = 4 * plan->part_size * plan->workers,
  };
  starts[0] = 0;
  for (int i = 0; i < END; i++) starts[i + 1] = starts[i] + tn_round_up(sizes[i], LINE);
}

int64_t tn_fft_output_length(const tn_fft *fft) {
  return fft->is_real && !fft->is_inverse ? fft->length / 2 + 1 : fft->length;
}

int64_t tn_fft_scratch_size(int threads, const tn_fft *fft) {
  const tn_fft_plan plan = plan_for(threads, fft);
  int64_t starts[END + 1];
  lay_out(&plan, starts);
  return starts[END];
}

void tn_fft_run(int threads, const tn_fft *fft, void *scratch) {
  tn_fft_plan plan = plan_for(threads, fft);
  int64_t starts[END + 1];
  lay_out(&plan, starts);
  void **const areas[END] = {&plan.roots, &plan.twists, &plan.chirp, &plan.filter, &plan.work};
  const int64_t width = fft->is_double ? sizeof(double) : sizeof(float);
  for (int i = 0; i < END; i++) *areas[i] = (char *)scratch + starts[i] * width;

  const tn_isa isa = tn_cpu_isa();
  const tn_fft_routines *routines = TN_FOR_ISA(tn_fft_routines, isa);
  routines->fill_tables[fft->is_double](&plan);
  const double points = (double)(plan.lines * plan.padded);
  tn_parallel_for(plan.workers, group_count(&plan), tn_grain_for(points * (1 + log2(points) / 8)),
                  routines->transform_groups[fft->is_double], &plan);
}
