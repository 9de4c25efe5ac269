/* The untuned loops of pool.c, for tensor/each_loop_type.inc. Each takes a pool_job, and works on
 * the images [begin, end). Gradients are added to zeros. */
#if KIND == FLOAT_KIND

static void NAME(spread)(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pool_job *job = context;
  int64_t channels = job->pool->channels;
  for (int64_t output = begin * job->pool->outputs; output < end * job->pool->outputs; output++) {
    box b = box_of(job->pool, output);
    const T *dy = (const T *)job->small + output * channels;
    T share = 1 / (T)b.count;
    for (int64_t tap = 0; tap < b.count; tap++) {
      T *dx = (T *)job->large + box_pixel(&b, tap) * channels;
#pragma omp simd
      for (int64_t i = 0; i < channels; i++) dx[i] += dy[i] * share;
    }
  }
}

/* Finds, for `count` channels from `first` on, the first pixel of a box that holds the maximum. */
static void NAME(find_winners)(const pool_job *job, const box *b, int64_t first, int64_t count,
                               int64_t *winners) {
  T best[BAND];
  for (int64_t tap = 0; tap < b->count; tap++) {
    int64_t pixel = box_pixel(b, tap);
    const T *x = (const T *)job->image + pixel * job->pool->channels + first;
    for (int64_t i = 0; i < count; i++) {
      bool wins = tap == 0 || x[i] > best[i];
      best[i] = wins ? x[i] : best[i];
      winners[i] = wins ? pixel : winners[i];
    }
  }
}

/* Fills `small` with the place of each window's maximum, as an int64_t. No window is empty. */
static void NAME(locate)(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pool_job *job = context;
  int64_t channels = job->pool->channels;
  for (int64_t output = begin * job->pool->outputs; output < end * job->pool->outputs; output++) {
    box b = box_of(job->pool, output);
    int64_t *places = (int64_t *)job->small + output * channels;
    for (int64_t first = 0; first < channels; first += BAND) {
      NAME(find_winners)(job, &b, first, tn_min(channels - first, BAND), places + first);
    }
    for (int64_t i = 0; i < channels; i++) places[i] = places[i] * channels + i;
  }
}

/* Moves values between each output and the place of its window's maximum. */
static void NAME(route)(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pool_job *job = context;
  int64_t channels = job->pool->channels;
  int64_t winners[BAND] = {0};
  for (int64_t output = begin * job->pool->outputs; output < end * job->pool->outputs; output++) {
    box b = box_of(job->pool, output);
    for (int64_t first = 0; first < channels && b.count > 0; first += BAND) {
      int64_t count = tn_min(channels - first, BAND);
      NAME(find_winners)(job, &b, first, count, winners);
      T *small = (T *)job->small + output * channels + first;
      T *large = (T *)job->large + first;
      for (int64_t i = 0; i < count; i++) {
        if (job->gathers) {
          small[i] = large[winners[i] * channels + i];
        } else {
          large[winners[i] * channels + i] += small[i];
        }
      }
    }
  }
}

#endif
