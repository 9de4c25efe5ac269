/* The loop of channels.c, for tensor/each_loop_type.inc. */
#if KIND == FLOAT_KIND

static void NAME(route)(tn_channels channels, const tn_interval *ranges, const tn_tensor *gradients,
                        const tn_tensor *values, tn_tensor *routed, tn_interval *sums) {
  const T *dy = gradients->data, *x = values->data;
  T *dx = routed->data;
  for (int64_t at = 0, channel = 0; at < values->count; channel++) {
    if (channel == channels.count) channel = 0;
    T least = (T)ranges[channel].least, most = (T)ranges[channel].most;
    for (int64_t end = at + channels.inner, stop; at < end; at = stop) {
      T below = 0, above = 0; /* Of a tile, so that long sums keep their accuracy. */
      stop = tn_min(at + TILE, end);
#pragma omp simd reduction(+ : below, above)
      for (int64_t i = at; i < stop; i++) {
        T gradient = dy[i], from_least = x[i] >= least ? gradient : 0;
        below += x[i] < least ? gradient : 0;
        above += x[i] > most ? gradient : 0;
        dx[i] = x[i] <= most ? from_least : 0;
      }
      sums[channel].least += below;
      sums[channel].most += above;
    }
  }
}

#endif
