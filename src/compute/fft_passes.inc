/* The forward transform of a group of complex lines, in type T: Stockham's passes, which need no
 * reordering, or Bluestein's convolution where the length has a large prime factor. */

#define NUMBER NAME(number)
#define PARTS NAME(parts)
#define GROUP NAME(group)

typedef struct NUMBER {
  T re, im;
} NUMBER;

typedef struct PARTS {
  T *re, *im;
} PARTS;

typedef struct GROUP {
  PARTS data;
  PARTS spare;
  int64_t lines;
} GROUP;

TN_INLINE NUMBER NAME(get)(PARTS parts, int64_t at) {
  return (NUMBER){parts.re[at], parts.im[at]};
}

TN_INLINE void NAME(put)(PARTS parts, int64_t at, NUMBER z) {
  parts.re[at] = z.re;
  parts.im[at] = z.im;
}

TN_INLINE NUMBER NAME(sum)(NUMBER a, NUMBER b) {
  return (NUMBER){a.re + b.re, a.im + b.im};
}

TN_INLINE NUMBER NAME(difference)(NUMBER a, NUMBER b) {
  return (NUMBER){a.re - b.re, a.im - b.im};
}

TN_INLINE NUMBER NAME(product)(NUMBER a, NUMBER b) {
  return (NUMBER){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

TN_INLINE NUMBER NAME(scaled)(T factor, NUMBER z) {
  return (NUMBER){factor * z.re, factor * z.im};
}

TN_INLINE NUMBER NAME(conjugate)(NUMBER z) {
  return (NUMBER){z.re, -z.im};
}

TN_INLINE NUMBER NAME(times_minus_i)(NUMBER z) {
  return (NUMBER){z.im, -z.re};
}

/* A transform of 2 to 5 points, in place. */
TN_INLINE void NAME(butterfly)(int radix, NUMBER *z) {
  const NUMBER first = z[0];
  const NUMBER outer_sum = NAME(sum)(z[1], z[radix - 1]);
  const NUMBER outer_gap = NAME(times_minus_i)(NAME(difference)(z[1], z[radix - 1]));
  if (radix == 2) {
    z[0] = NAME(sum)(first, z[1]);
    z[1] = NAME(difference)(first, z[1]);
  } else if (radix == 3) {
    const NUMBER even = NAME(difference)(first, NAME(scaled)((T)0.5, outer_sum));
    const NUMBER odd = NAME(scaled)((T)0.86602540378443865, outer_gap);
    z[0] = NAME(sum)(first, outer_sum);
    z[1] = NAME(sum)(even, odd);
    z[2] = NAME(difference)(even, odd);
  } else if (radix == 4) {
    const NUMBER sum = NAME(sum)(first, z[2]), gap = NAME(difference)(first, z[2]);
    z[0] = NAME(sum)(sum, outer_sum);
    z[1] = NAME(sum)(gap, outer_gap);
    z[2] = NAME(difference)(sum, outer_sum);
    z[3] = NAME(difference)(gap, outer_gap);
  } else {
    /* Of one fifth of a turn, of two, and of four. */
    const T cosines[] = {(T)0.30901699437494742, (T)-0.80901699437494742, (T)0.30901699437494742};
    const T sines[] = {(T)0.95105651629515357, (T)0.58778525229247313, (T)-0.95105651629515357};
    const NUMBER inner_sum = NAME(sum)(z[2], z[3]);
    const NUMBER inner_gap = NAME(times_minus_i)(NAME(difference)(z[2], z[3]));
    z[0] = NAME(sum)(first, NAME(sum)(outer_sum, inner_sum));
    TN_UNROLL
    for (int k = 1; k <= 2; k++) {
      const NUMBER even = NAME(sum)(NAME(sum)(first, NAME(scaled)(cosines[k - 1], outer_sum)),
                                    NAME(scaled)(cosines[k], inner_sum));
      const NUMBER odd =
          NAME(sum)(NAME(scaled)(sines[k - 1], outer_gap), NAME(scaled)(sines[k], inner_gap));
      z[k] = NAME(sum)(even, odd);
      z[5 - k] = NAME(difference)(even, odd);
    }
  }
}

/* A pass reads [radix, count, width] and writes [count, radix, width]. Output k of the butterflies
 * at p is turned by roots[k * p * step]. */
typedef struct NAME(pass) {
  PARTS from, to;
  int64_t count, width;
  const NUMBER *roots;
  int64_t step;
} NAME(pass);

TN_INLINE void NAME(pass_column)(int radix, const NAME(pass) * pass, int64_t p, int64_t column,
                                 const NUMBER *turns) {
  NUMBER z[5];
  TN_UNROLL
  for (int k = 0; k < radix; k++) {
    z[k] = NAME(get)(pass->from, (k * pass->count + p) * pass->width + column);
  }
  NAME(butterfly)(radix, z);
  TN_UNROLL
  for (int k = 0; k < radix; k++) {
    const NUMBER turned = k == 0 ? z[0] : NAME(product)(z[k], turns[k]);
    NAME(put)(pass->to, (p * radix + k) * pass->width + column, turned);
  }
}

TN_INLINE void NAME(small_pass)(int radix, NAME(pass) pass) {
  for (int64_t p = 0; p < pass.count; p++) {
    NUMBER turns[5];
    TN_UNROLL
    for (int k = 1; k < radix; k++) turns[k] = pass.roots[k * p * pass.step];
#pragma omp simd
    for (int64_t column = 0; column < pass.width; column++) {
      NAME(pass_column)(radix, &pass, p, column, turns);
    }
  }
}

/* Adds `factor` times a row, or if `replaces`, assigns that. The rows may be the same. */
TN_INLINE void NAME(add_row)(bool replaces, NUMBER factor, PARTS from, int64_t from_at, PARTS to,
                             int64_t to_at, int64_t width) {
#pragma omp simd
  for (int64_t i = 0; i < width; i++) {
    const T re = factor.re * from.re[from_at + i] - factor.im * from.im[from_at + i];
    const T im = factor.re * from.im[from_at + i] + factor.im * from.re[from_at + i];
    to.re[to_at + i] = replaces ? re : to.re[to_at + i] + re;
    to.im[to_at + i] = replaces ? im : to.im[to_at + i] + im;
  }
}

static void NAME(any_pass)(int radix, NAME(pass) pass) {
  const int64_t stride = pass.count * pass.width, period = radix * pass.count;
  for (int64_t p = 0; p < pass.count; p++) {
    for (int k = 0; k < radix; k++) {
      const int64_t from = p * pass.width, to = (p * radix + k) * pass.width;
      int64_t angle = k * p;
      NAME(add_row)(true, pass.roots[angle * pass.step], pass.from, from, pass.to, to, pass.width);
      for (int j = 1; j < radix; j++) {
        angle += k * pass.count;
        if (angle >= period) angle -= period;
        const NUMBER root = pass.roots[angle * pass.step];
        NAME(add_row)(false, root, pass.from, from + j * stride, pass.to, to, pass.width);
      }
    }
  }
}

/* Transforms plan->padded points. */
static void NAME(run_passes)(const tn_fft_plan *plan, GROUP *group) {
  for (int64_t rest = plan->padded, step = 1; rest > 1;) {
    int radix = rest % 4 == 0 ? 4 : 2;
    while (rest % radix != 0) radix++;
    rest /= radix;
    const NAME(pass)
        pass = {group->data, group->spare, rest, step * group->lines, plan->roots, step};
    switch (radix) {
      case 2:
        NAME(small_pass)(2, pass);
        break;
      case 3:
        NAME(small_pass)(3, pass);
        break;
      case 4:
        NAME(small_pass)(4, pass);
        break;
      case 5:
        NAME(small_pass)(5, pass);
        break;
      default:
        NAME(any_pass)(radix, pass);
    }
    step *= radix;
    group->data = pass.to;
    group->spare = pass.from;
  }
}

/* Between two of these, a forward transform is an inverse one that lacks the division. */
static void NAME(swap_parts)(GROUP *group) {
  group->data = (PARTS){group->data.im, group->data.re};
}

static void NAME(clear_rows)(const GROUP *group, int64_t begin, int64_t end) {
  const size_t bytes = (size_t)((end - begin) * group->lines) * sizeof(T);
  memset(group->data.re + begin * group->lines, 0, bytes);
  memset(group->data.im + begin * group->lines, 0, bytes);
}

static void NAME(multiply_rows)(const GROUP *group, const NUMBER *factors, int64_t count) {
  for (int64_t k = 0; k < count; k++) {
    const int64_t at = k * group->lines;
    NAME(add_row)(true, factors[k], group->data, at, group->data, at, group->lines);
  }
}

/* Transforms plan->points points. */
static void NAME(transform)(const tn_fft_plan *plan, GROUP *group) {
  if (plan->padded == plan->points) {
    NAME(run_passes)(plan, group);
    return;
  }
  NAME(multiply_rows)(group, plan->chirp, plan->points);
  NAME(clear_rows)(group, plan->points, plan->padded);
  NAME(run_passes)(plan, group);
  NAME(multiply_rows)(group, plan->filter, plan->padded);
  NAME(swap_parts)(group);
  NAME(run_passes)(plan, group);
  NAME(swap_parts)(group);
  NAME(multiply_rows)(group, plan->chirp, plan->points);
}

static GROUP NAME(group_of)(const tn_fft_plan *plan, int worker, int64_t lines) {
  const int64_t size = plan->part_size;
  T *work = (T *)plan->work + 4 * size * worker;
  return (GROUP){{work, work + size}, {work + 2 * size, work + 3 * size}, lines};
}

/* exp(-2 pi i k / period) for k < count. Each is a product of two, which saves most of the sines.
 */
static void NAME(fill_roots)(NUMBER *roots, int64_t count, int64_t period) {
  enum { MOST_FINE = 256 };
  const int64_t fine = tn_min((int64_t)sqrt((double)count) + 1, MOST_FINE);
  const double unit = -2 * M_PI / (double)period;
  double sines[MOST_FINE], cosines[MOST_FINE];
  for (int64_t k = 0; k < fine; k++) sincos(unit * (double)k, &sines[k], &cosines[k]);
  for (int64_t start = 0; start < count; start += fine) {
    double sine, cosine;
    sincos(unit * (double)start, &sine, &cosine);
    for (int64_t k = 0; k < tn_min(fine, count - start); k++) {
      roots[start + k] = (NUMBER){(T)(cosine * cosines[k] - sine * sines[k]),
                                  (T)(sine * cosines[k] + cosine * sines[k])};
    }
  }
}

static void NAME(fill_convolution_tables)(const tn_fft_plan *plan) {
  NUMBER *chirp = plan->chirp, *filter = plan->filter;
  const int64_t period = 2 * plan->points;
  NAME(fill_roots)(filter, plan->points, period); /* Half a turn, until the filter is known. */
  GROUP group = NAME(group_of)(plan, 0, 1);
  NAME(clear_rows)(&group, 0, plan->padded);
  for (int64_t k = 0, square = 0; k < plan->points; square += 2 * k + 1, k++) {
    if (square >= period) square -= period;
    chirp[k] =
        square < plan->points ? filter[square] : NAME(scaled)(-1, filter[square - plan->points]);
    const NUMBER tap = NAME(scaled)(1 / (T)plan->padded, NAME(conjugate)(chirp[k]));
    NAME(put)(group.data, k, tap);
    if (k > 0) NAME(put)(group.data, plan->padded - k, tap);
  }
  NAME(run_passes)(plan, &group);
  for (int64_t k = 0; k < plan->padded; k++) filter[k] = NAME(get)(group.data, k);
}

static void NAME(fill_tables)(const tn_fft_plan *plan) {
  NAME(fill_roots)(plan->roots, plan->padded, plan->padded);
  if (plan->is_halved) NAME(fill_roots)(plan->twists, plan->points / 2 + 1, 2 * plan->points);
  if (plan->padded != plan->points) NAME(fill_convolution_tables)(plan);
}
