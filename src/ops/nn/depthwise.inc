/* The untuned loops of depthwise.c, for tensor/each_loop_type.inc. */
#if KIND == FLOAT_KIND

/* One tap of one pixel: adds to the operand that is sought the product of the other two. */
static void NAME(add_tap)(operand sought, T *x, T *w, T *y, int64_t channels, int64_t multiplier) {
  if (multiplier == 1) {
    T *sum = sought == IMAGE ? x : sought == FILTER ? w : y;
    const T *a = sought == IMAGE ? y : x;
    const T *b = sought == FILTER ? y : w;
#pragma omp simd
    for (int64_t i = 0; i < channels; i++) sum[i] += a[i] * b[i];
    return;
  }
  for (int64_t i = 0; i < channels; i++) {
    for (int64_t k = i * multiplier; k < (i + 1) * multiplier; k++) {
      if (sought == IMAGE) x[i] += w[k] * y[k];
      if (sought == FILTER) w[k] += x[i] * y[k];
      if (sought == RESULT) y[k] += x[i] * w[k];
    }
  }
}

/* Works on bands [begin, end) of the input channels, which are independent. */
static void NAME(accumulate)(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const accumulation *job = context;
  const geometry *g = job->geometry;
  int64_t first = begin * BAND;
  int64_t channels = tn_min(end * BAND, g->channels) - first;
  int64_t depth = g->channels * g->multiplier;
  T *image = (T *)job->data[IMAGE] + first;
  T *filter = (T *)job->data[FILTER] + first * g->multiplier;
  T *result = (T *)job->data[RESULT] + first * g->multiplier;

  for (int64_t line = 0; line < g->batch * g->rows.output; line++) {
    tn_taps rows = tn_sweep_taps(&g->rows, line % g->rows.output);
    rows.origin += line / g->rows.output * g->rows.input;
    for (int64_t column = 0; column < g->columns.output; column++) {
      tn_taps columns = tn_sweep_taps(&g->columns, column);
      T *y = result + (line * g->columns.output + column) * depth;
      for (int64_t r = rows.begin; r < rows.end; r++) {
        for (int64_t k = columns.begin; k < columns.end; k++) {
          int64_t pixel = (rows.origin + r * g->rows.dilation) * g->columns.input + columns.origin +
                          k * g->columns.dilation;
          NAME(add_tap)
          (job->sought, image + pixel * g->channels, filter + (r * g->columns.taps + k) * depth, y,
           channels, g->multiplier);
        }
      }
    }
  }
}

#endif
