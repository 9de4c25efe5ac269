/* Moves lines in and out of a group, and makes real and inverse transforms of the one in
 * fft_passes.inc, which is included first. */

/* Where the lines of a group lie in an array, counting real numbers. Part 0 or 1 of a line's point
 * k is at starts[line] + k * step + part * part_step. */
typedef struct NAME(placement) {
  int64_t starts[TN_FFT_MAX_LINES];
  int64_t step;
  int64_t part_step;
  int64_t parts; /* How many a line has, both kinds together. */
  bool has_pairs;
} NAME(placement);

static NAME(placement) NAME(place)(const tn_fft_plan *plan, int64_t first, int64_t lines,
                                   bool is_real, int64_t length) {
  const int64_t inner = plan->fft->inner, width = is_real ? 1 : 2;
  NAME(placement) place = {.has_pairs = !is_real || plan->is_halved, .parts = length * width};
  place.step = place.has_pairs ? 2 * inner : inner;
  place.part_step = is_real ? inner : 1;
  for (int64_t i = 0; i < lines; i++) {
    place.starts[i] = ((first + i) / inner * length * inner + (first + i) % inner) * width;
  }
  return place;
}

/* Whether the lines are the rows of a matrix of floats, which moves in and out by transposition. */
static bool NAME(is_matrix)(const NAME(placement) * place, const GROUP *group) {
  return _Generic((T)0, float
                  : true, default
                  : false) &&
         place->has_pairs && place->step == 2 && group->lines == TN_FFT_MAX_LINES;
}

static void NAME(load_tile)(const void *corner, int64_t stride, PARTS to, int64_t point) {
  _Alignas(64) float tile[TILE][2][TN_FFT_MAX_LINES];
  TN_FOR_THIS_ISA(tn_rows).transpose(corner, stride, (float *)tile, TN_FFT_MAX_LINES,
                                     TN_FFT_MAX_LINES, 2L * TILE);
  for (int64_t k = 0; k < TILE; k++) {
#pragma omp simd
    for (int64_t i = 0; i < TN_FFT_MAX_LINES; i++) {
      NAME(put)(to, (point + k) * TN_FFT_MAX_LINES + i, (NUMBER){tile[k][0][i], tile[k][1][i]});
    }
  }
}

static void NAME(store_tile)(PARTS from, int64_t point, T scale, void *corner, int64_t stride) {
  _Alignas(64) float tile[TILE][2][TN_FFT_MAX_LINES];
  for (int64_t k = 0; k < TILE; k++) {
#pragma omp simd
    for (int64_t i = 0; i < TN_FFT_MAX_LINES; i++) {
      tile[k][0][i] = (float)(scale * from.re[(point + k) * TN_FFT_MAX_LINES + i]);
      tile[k][1][i] = (float)(scale * from.im[(point + k) * TN_FFT_MAX_LINES + i]);
    }
  }
  TN_FOR_THIS_ISA(tn_rows).transpose((float *)tile, TN_FFT_MAX_LINES, corner, stride, 2L * TILE,
                                     TN_FFT_MAX_LINES);
}

static void NAME(load)(const T *input, const NAME(placement) * place, int64_t points,
                       const GROUP *group) {
  const int64_t lines = group->lines;
  const int64_t whole = place->has_pairs ? tn_min(points, place->parts / 2) : 0;
  const int64_t tiled = NAME(is_matrix)(place, group) ? whole / TILE * TILE : 0;
  for (int64_t k = 0; k < tiled; k += TILE) {
    NAME(load_tile)(input + place->starts[0] + 2 * k, place->parts, group->data, k);
  }
  for (int64_t k = tiled; k < whole; k++) {
    const T *re = input + k * place->step, *im = re + place->part_step;
    for (int64_t i = 0; i < lines; i++) {
      NAME(put)(group->data, k * lines + i, (NUMBER){re[place->starts[i]], im[place->starts[i]]});
    }
  }
  NAME(clear_rows)(group, whole, points);
  for (int64_t k = whole; k < tn_min(points, place->parts - whole); k++) {
    const T *re = input + k * place->step;
    for (int64_t i = 0; i < lines; i++) group->data.re[k * lines + i] = re[place->starts[i]];
  }
}

static void NAME(store)(const GROUP *group, T scale, const NAME(placement) * place, T *output) {
  const int64_t lines = group->lines, points = place->has_pairs ? place->parts / 2 : place->parts;
  const int64_t step = place->step;
  const int64_t tiled = NAME(is_matrix)(place, group) ? points / TILE * TILE : 0;
  for (int64_t k = 0; k < tiled; k += TILE) {
    NAME(store_tile)(group->data, k, scale, output + place->starts[0] + 2 * k, place->parts);
  }
  for (int64_t begin = tiled; begin < points; begin += TILE) {
    const int64_t end = tn_min(begin + TILE, points);
    for (int64_t i = 0; i < lines; i++) {
      T *re = output + place->starts[i], *im = re + place->part_step;
      for (int64_t k = begin; k < end; k++) {
        re[k * step] = scale * group->data.re[k * lines + i];
        if (place->has_pairs) im[k * step] = scale * group->data.im[k * lines + i];
      }
    }
  }
}

TN_INLINE void NAME(untangle_pair)(PARTS data, int64_t low_at, int64_t high_at, NUMBER twist) {
  const NUMBER low = NAME(get)(data, low_at), high = NAME(conjugate)(NAME(get)(data, high_at));
  const NUMBER even = NAME(scaled)((T)0.5, NAME(sum)(low, high));
  const NUMBER odd = NAME(product)(NAME(difference)(low, high), twist);
  NAME(put)(data, low_at, NAME(sum)(even, odd));
  NAME(put)(data, high_at, NAME(conjugate)(NAME(difference)(even, odd)));
}

/* Turns the spectrum of a signal's pairs into that of the signal, or back. Row `points` is used. */
static void NAME(untangle)(const tn_fft_plan *plan, const GROUP *group) {
  const NUMBER *twists = plan->twists;
  const int64_t lines = group->lines;
  const PARTS data = group->data;
  for (int64_t k = 0; k <= plan->points / 2; k++) {
    NUMBER twist = NAME(scaled)((T)0.5, NAME(times_minus_i)(twists[k]));
    if (plan->fft->is_inverse) twist = NAME(conjugate)(twist);
    const int64_t low = k * lines, high = (plan->points - k) * lines;
#pragma omp simd
    for (int64_t i = 0; i < lines; i++) NAME(untangle_pair)(data, low + i, high + i, twist);
  }
}

static void NAME(finish_real_spectrum)(const tn_fft_plan *plan, const GROUP *group) {
  const size_t row_bytes = (size_t)group->lines * sizeof(T);
  if (plan->is_halved) {
    memcpy(group->data.re + plan->points * group->lines, group->data.re, row_bytes);
    memcpy(group->data.im + plan->points * group->lines, group->data.im, row_bytes);
    NAME(untangle)(plan, group);
  } else {
    memset(group->data.im, 0, row_bytes); /* A convolution leaves rounding errors there. */
  }
}

/* Makes plan->points points of the bins of a real signal. Parts that such a signal cannot have are
 * ignored. */
static void NAME(begin_real_spectrum)(const tn_fft_plan *plan, const GROUP *group) {
  const int64_t lines = group->lines;
  memset(group->data.im, 0, (size_t)lines * sizeof(T));
  if (plan->is_halved) {
    memset(group->data.im + plan->points * lines, 0, (size_t)lines * sizeof(T));
    NAME(untangle)(plan, group);
    return;
  }
  for (int64_t k = 1; k <= plan->points / 2; k++) {
    for (int64_t i = 0; i < lines; i++) {
      const NUMBER bin = NAME(get)(group->data, k * lines + i);
      NAME(put)(group->data, (plan->points - k) * lines + i, NAME(conjugate)(bin));
    }
  }
}

static void NAME(transform_groups)(void *context, int64_t begin, int64_t end, int worker) {
  const tn_fft_plan *plan = context;
  const tn_fft *fft = plan->fft;
  const bool from_real = fft->is_real && !fft->is_inverse;
  const bool to_real = fft->is_real && fft->is_inverse;
  for (int64_t index = begin; index < end; index++) {
    const int64_t first = index * plan->lines;
    const int64_t lines = tn_min(plan->lines, fft->outer * fft->inner - first);
    GROUP group = NAME(group_of)(plan, worker, lines);
    NAME(placement) place = NAME(place)(plan, first, lines, from_real, fft->input_length);
    NAME(load)(fft->input, &place, to_real ? fft->length / 2 + 1 : plan->points, &group);

    if (to_real) NAME(begin_real_spectrum)(plan, &group);
    if (fft->is_inverse) NAME(swap_parts)(&group);
    NAME(transform)(plan, &group);
    if (fft->is_inverse) NAME(swap_parts)(&group);
    if (from_real) NAME(finish_real_spectrum)(plan, &group);

    place = NAME(place)(plan, first, lines, to_real, tn_fft_output_length(fft));
    NAME(store)(&group, fft->is_inverse ? 1 / (T)plan->points : 1, &place, fft->output);
  }
}

#undef NUMBER
#undef PARTS
#undef GROUP
#undef BUTTERFLY
