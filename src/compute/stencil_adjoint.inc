/* The gradients of stencils, as a part of stencil.inc. */

/* The image's gradient: each pixel of the output's is spread over its window. */

/* The part of a window that is inside the image. Offsets count floats. */
typedef struct window {
  int64_t corner;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step;
  const float *weights; /* Of the corner. */
  const float *gradient;
} window;

/* Gives the first maximum, and the bits of its tap's number. */
TN_INLINE void find_winners(const float *image, const window *w, int ways, int64_t lanes,
                            vec *winners, vec *best) {
  TN_UNROLL
  for (int64_t k = 0; k < ways; k++) {
    best[k] = vec_load_some(image + k * VEC_LANES, lanes);
    winners[k] = vec_zero();
  }
  ivec tap = {0};
  for (int64_t row = 0; row < w->rows; row++, image += w->row_step) {
    for (int64_t column = row == 0; column < w->columns; column++) {
      tap += 1;
      TN_UNROLL
      for (int64_t k = 0; k < ways; k++) {
        const vec x = vec_load_some(image + column * w->column_step + k * VEC_LANES, lanes);
        winners[k] = vec_select(vec_less(best[k], x), vec_of_bits(tap), winners[k]);
        best[k] = vec_max(x, best[k]);
      }
    }
  }
}

/* `adds` is false if no other window covers these pixels, and nothing has cleared them. */
TN_INLINE void spread_channels(operation op, bool adds, const tn_stencil_adjoint *s,
                               const window *w, int64_t channel, int ways, int64_t lanes) {
  vec shares[WAYS];
  vec winners[WAYS];
  vec best[WAYS];
  if (op == MAXIMIZE) find_winners(s->image + w->corner + channel, w, ways, lanes, winners, best);
  TN_UNROLL
  for (int64_t k = 0; k < ways; k++) {
    shares[k] = vec_load_some(w->gradient + channel + k * VEC_LANES, lanes);
    if (op == MAXIMIZE && s->rectifies) {
      shares[k] *= vec_select(vec_less(vec_zero(), best[k]), vec_splat(1), vec_zero());
    }
    if (op == AVERAGE) shares[k] *= 1 / (float)(w->rows * w->columns);
  }
  float *corner = s->result + w->corner + channel;
  ivec tap = {0};
  for (int64_t row = 0; row < w->rows; row++) {
    for (int64_t column = 0; column < w->columns; column++, tap += 1) {
      float *to = corner + row * w->row_step + column * w->column_step;
      TN_UNROLL
      for (int64_t k = 0; k < ways; k++, to += VEC_LANES) {
        vec share = shares[k];
        if (op == MAXIMIZE) share = vec_of_bits(vec_bits(share) & (vec_bits(winners[k]) == tap));
        if (op == CONVOLVE) {
          const int64_t weight = (row * s->columns.taps + column) * s->channels + channel;
          share *= vec_load_some(w->weights + weight + k * VEC_LANES, lanes);
        }
        vec_store_some(to, adds ? vec_load_some(to, lanes) + share : share, lanes);
      }
    }
  }
}

TN_INLINE void spread_line(operation op, bool adds, const tn_stencil_adjoint *job, int64_t image,
                           int64_t row) {
  const tn_stencil_adjoint s = *job; /* A copy, which no store can change. */
  const tn_taps rows = tn_sweep_taps(&s.rows, row);
  if (rows.begin == rows.end) return;
  const int64_t top = image * s.rows.input + rows.origin + rows.begin * s.rows.dilation;
  window w = {
      .rows = rows.end - rows.begin,
      .gradient = s.gradient + (image * s.rows.output + row) * s.columns.output * s.channels,
  };
  if (w.rows > 1) w.row_step = s.rows.dilation * s.columns.input * s.channels;
  w.column_step = tn_min(s.columns.dilation, s.columns.input) * s.channels;
  for (int64_t column = 0; column < s.columns.output; column++, w.gradient += s.channels) {
    const tn_taps taps = tn_sweep_taps(&s.columns, column);
    if (taps.begin == taps.end) continue;
    w.columns = taps.end - taps.begin;
    w.corner = (top * s.columns.input + taps.origin + taps.begin * s.columns.dilation) * s.channels;
    if (op == CONVOLVE) {
      w.weights = s.filter + (rows.begin * s.columns.taps + taps.begin) * s.channels;
    }
    int64_t channel = 0;
    for (; channel + BLOCK <= s.channels; channel += BLOCK) {
      spread_channels(op, adds, &s, &w, channel, WAYS, VEC_LANES);
    }
    for (; channel < s.channels; channel += VEC_LANES) {
      spread_channels(op, adds, &s, &w, channel, 1, tn_min(s.channels - channel, VEC_LANES));
    }
  }
}

/* Rows are cleared just before they are first added to, so that they are still cached. */
TN_INLINE void spread_images(operation op, const tn_stencil_adjoint *s, int64_t begin,
                             int64_t end) {
  const int64_t row_size = s->columns.input * s->channels;
  const bool adds = op == CONVOLVE || !tn_sweep_tiles(&s->rows) || !tn_sweep_tiles(&s->columns);
  for (int64_t image = begin; image < end; image++) {
    for (int64_t row = 0, cleared = 0; row < s->rows.output; row++) {
      if (!adds) {
        spread_line(op, false, s, image, row);
        continue;
      }
      int64_t reach = row * s->rows.stride - s->rows.before;
      reach += (s->rows.taps - 1) * s->rows.dilation + 1;
      if (row == s->rows.output - 1 || reach > s->rows.input) reach = s->rows.input;
      if (reach > cleared) {
        memset(s->result + (image * s->rows.input + cleared) * row_size, 0,
               (size_t)((reach - cleared) * row_size) * sizeof(float));
        cleared = reach;
      }
      spread_line(op, true, s, image, row);
    }
  }
}

static void spread_depthwise(const tn_stencil_adjoint *s, int64_t begin, int64_t end) {
  spread_images(CONVOLVE, s, begin, end);
}

static void spread_max_pool(const tn_stencil_adjoint *s, int64_t begin, int64_t end) {
  spread_images(MAXIMIZE, s, begin, end);
}

static void spread_average_pool(const tn_stencil_adjoint *s, int64_t begin, int64_t end) {
  spread_images(AVERAGE, s, begin, end);
}

/* The filter's gradient. A few adjacent taps keep their sums in registers along a row. */

enum { JOINT_TAPS = 3 };

/* A row of the output's gradient, and the row of the image that one row of taps sees from it. */
typedef struct row_pair {
  const tn_sweep *columns;
  int64_t channels;
  const float *image;
  const float *gradient;
  float *sums; /* Of that row of taps. */
} row_pair;

/* Some outputs of a row, for which some taps are all inside the image. */
typedef struct run {
  int64_t first_tap;
  int64_t begin;
  int64_t end;
} run;

TN_INLINE void correlate_channels(const row_pair *p, run r, int taps, int64_t channel, int ways,
                                  int64_t lanes) {
  const tn_sweep *sweep = p->columns;
  const int64_t channels = p->channels;
  const int64_t tap_step = taps > 1 ? sweep->dilation * channels : 0;
  const int64_t step = tn_min(sweep->stride, sweep->input) * channels;
  const int64_t first = r.begin * sweep->stride - sweep->before + r.first_tap * sweep->dilation;
  const float *x = p->image + first * channels + channel;
  const float *dy = p->gradient + r.begin * channels + channel;
  vec sums[JOINT_TAPS][WAYS] = {0};
  for (int64_t i = 0; i < r.end - r.begin; i++) {
    TN_UNROLL
    for (int64_t k = 0; k < ways; k++) {
      const vec share = vec_load_some(dy + i * channels + k * VEC_LANES, lanes);
      TN_UNROLL
      for (int64_t tap = 0; tap < taps; tap++) {
        const vec seen = vec_load_some(x + i * step + tap * tap_step + k * VEC_LANES, lanes);
        sums[tap][k] = vec_accumulate(sums[tap][k], share, seen);
      }
    }
  }
  TN_UNROLL
  for (int64_t tap = 0; tap < taps; tap++) {
    TN_UNROLL
    for (int64_t k = 0; k < ways; k++) {
      float *to = p->sums + (r.first_tap + tap) * channels + channel + k * VEC_LANES;
      vec_store_some(to, vec_load_some(to, lanes) + sums[tap][k], lanes);
    }
  }
}

TN_INLINE void correlate_run(const row_pair *p, run r, int taps) {
  if (r.begin >= r.end) return;
  int64_t channel = 0;
  for (; channel + BLOCK <= p->channels; channel += BLOCK) {
    correlate_channels(p, r, taps, channel, WAYS, VEC_LANES);
  }
  for (; channel < p->channels; channel += VEC_LANES) {
    correlate_channels(p, r, taps, channel, 1, tn_min(p->channels - channel, VEC_LANES));
  }
}

static void correlate_tap(const row_pair *p, run r) {
  correlate_run(p, r, 1);
}

static run run_of_tap(const tn_sweep *sweep, int64_t tap) {
  const int64_t lead = sweep->before - tap * sweep->dilation;
  const int64_t end = tn_divide_up(tn_max(sweep->input + lead, 0), sweep->stride);
  return (run){tap, tn_divide_up(tn_max(lead, 0), sweep->stride), tn_min(end, sweep->output)};
}

static void correlate_rows(const row_pair *p) {
  int64_t tap = 0;
  for (; tap + JOINT_TAPS <= p->columns->taps; tap += JOINT_TAPS) {
    run own[JOINT_TAPS];
    for (int i = 0; i < JOINT_TAPS; i++) own[i] = run_of_tap(p->columns, tap + i);
    const run joint = {tap, own[0].begin, tn_max(own[JOINT_TAPS - 1].end, own[0].begin)};
    correlate_run(p, joint, JOINT_TAPS);
    for (int i = 0; i < JOINT_TAPS; i++) {
      correlate_tap(p, (run){tap + i, own[i].begin, tn_min(own[i].end, joint.begin)});
      correlate_tap(p, (run){tap + i, joint.end, own[i].end});
    }
  }
  for (; tap < p->columns->taps; tap++) correlate_tap(p, run_of_tap(p->columns, tap));
}

static void correlate(const tn_stencil_adjoint *s, int64_t begin, int64_t end) {
  const int64_t filter_row = s->columns.taps * s->channels;
  memset(s->result, 0, (size_t)(s->rows.taps * filter_row) * sizeof(float));
  for (int64_t row = begin; row < end; row++) {
    const tn_taps taps = tn_sweep_taps(&s->rows, row % s->rows.output);
    const int64_t origin = row / s->rows.output * s->rows.input + taps.origin;
    for (int64_t tap = taps.begin; tap < taps.end; tap++) {
      correlate_rows(&(row_pair){
          .columns = &s->columns,
          .channels = s->channels,
          .image = s->image + (origin + tap * s->rows.dilation) * s->columns.input * s->channels,
          .gradient = s->gradient + row * s->columns.output * s->channels,
          .sums = s->result + tap * filter_row,
      });
    }
  }
}
