/* The forward transform of a group of complex lines, in type T: Stockham's passes, which need no
 * reordering, or Bluestein's convolution where the length has a large prime factor. */

#define NUMBER NAME(number)
#define PARTS NAME(parts)
#define GROUP NAME(group)
#define BUTTERFLY NAME(butterfly)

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

/* A pass reads [radix, count, width] and writes [count, radix, width]. Output k of the butterflies
 * at p is turned by roots[k * p * step]. */
typedef struct NAME(pass) {
  PARTS from, to;
  int64_t count, width;
  const NUMBER *roots;
  int64_t step;
} NAME(pass);

/* One transform of 2 to 5 points. Its points have names rather than places in an array: Clang lets
 * all the lanes of an "omp simd" loop share a local that it has not put in registers. */
typedef struct BUTTERFLY {
  PARTS from, to;
  int64_t from_at, from_step;
  int64_t to_at, to_step;
  const NUMBER *turns;
} BUTTERFLY;

TN_INLINE NUMBER NAME(take)(BUTTERFLY b, int k) {
  return NAME(get)(b.from, b.from_at + k * b.from_step);
}

TN_INLINE void NAME(give)(BUTTERFLY b, int k, NUMBER z) {
  NAME(put)(b.to, b.to_at + k * b.to_step, k == 0 ? z : NAME(product)(z, b.turns[k]));
}

TN_INLINE void NAME(give_pair)(BUTTERFLY b, int low, int high, NUMBER even, NUMBER odd) {
  NAME(give)(b, low, NAME(sum)(even, odd));
  NAME(give)(b, high, NAME(difference)(even, odd));
}

TN_INLINE NUMBER NAME(turned_gap)(NUMBER a, NUMBER b) {
  return NAME(times_minus_i)(NAME(difference)(a, b));
}

TN_INLINE void NAME(butterfly_2)(BUTTERFLY b) {
  NAME(give_pair)(b, 0, 1, NAME(take)(b, 0), NAME(take)(b, 1));
}

TN_INLINE void NAME(butterfly_3)(BUTTERFLY b) {
  const NUMBER z0 = NAME(take)(b, 0), z1 = NAME(take)(b, 1), z2 = NAME(take)(b, 2);
  const NUMBER outer_sum = NAME(sum)(z1, z2);
  const NUMBER even = NAME(difference)(z0, NAME(scaled)((T)0.5, outer_sum));
  const NUMBER odd = NAME(scaled)((T)0.86602540378443865, NAME(turned_gap)(z1, z2));
  NAME(give)(b, 0, NAME(sum)(z0, outer_sum));
  NAME(give_pair)(b, 1, 2, even, odd);
}

TN_INLINE void NAME(butterfly_4)(BUTTERFLY b) {
  const NUMBER z0 = NAME(take)(b, 0), z1 = NAME(take)(b, 1);
  const NUMBER z2 = NAME(take)(b, 2), z3 = NAME(take)(b, 3);
  NAME(give_pair)(b, 0, 2, NAME(sum)(z0, z2), NAME(sum)(z1, z3));
  NAME(give_pair)(b, 1, 3, NAME(difference)(z0, z2), NAME(turned_gap)(z1, z3));
}

TN_INLINE NUMBER NAME(blend)(T a_share, NUMBER a, T b_share, NUMBER b) {
  return NAME(sum)(NAME(scaled)(a_share, a), NAME(scaled)(b_share, b));
}

TN_INLINE void NAME(butterfly_5)(BUTTERFLY b) {
  /* Of one fifth of a turn, and of two. */
  const T cosine_1 = (T)0.30901699437494742, cosine_2 = (T)-0.80901699437494742;
  const T sine_1 = (T)0.95105651629515357, sine_2 = (T)0.58778525229247313;
  const NUMBER z0 = NAME(take)(b, 0), z1 = NAME(take)(b, 1), z2 = NAME(take)(b, 2);
  const NUMBER z3 = NAME(take)(b, 3), z4 = NAME(take)(b, 4);
  const NUMBER outer_sum = NAME(sum)(z1, z4), outer_gap = NAME(turned_gap)(z1, z4);
  const NUMBER inner_sum = NAME(sum)(z2, z3), inner_gap = NAME(turned_gap)(z2, z3);
  const NUMBER even_1 = NAME(sum)(z0, NAME(blend)(cosine_1, outer_sum, cosine_2, inner_sum));
  const NUMBER even_2 = NAME(sum)(z0, NAME(blend)(cosine_2, outer_sum, cosine_1, inner_sum));
  NAME(give)(b, 0, NAME(sum)(z0, NAME(sum)(outer_sum, inner_sum)));
  NAME(give_pair)(b, 1, 4, even_1, NAME(blend)(sine_1, outer_gap, sine_2, inner_gap));
  NAME(give_pair)(b, 2, 3, even_2, NAME(blend)(sine_2, outer_gap, -sine_1, inner_gap));
}

TN_INLINE void NAME(pass_column)(int radix, const NAME(pass) * pass, int64_t p, int64_t column,
                                 const NUMBER *turns) {
  const BUTTERFLY b = {
      .from = pass->from,
      .from_at = p * pass->width + column,
      .from_step = pass->count * pass->width,
      .to = pass->to,
      .to_at = p * radix * pass->width + column,
      .to_step = pass->width,
      .turns = turns,
  };
  if (radix == 2) NAME(butterfly_2)(b);
  if (radix == 3) NAME(butterfly_3)(b);
  if (radix == 4) NAME(butterfly_4)(b);
  if (radix == 5) NAME(butterfly_5)(b);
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
