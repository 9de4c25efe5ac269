/* The vector loops for the gaps of compute/gaps.h, as a part of gemm.inc. */

static uint64_t find_filled(const float *matrix, int64_t stride, int64_t rows, int64_t columns) {
  uint64_t filled = 0;
  for (int64_t column = 0; column < columns; column += VEC_LANES) {
    const int64_t lanes = tn_min(columns - column, VEC_LANES);
    ivec bits = {0};
    for (int64_t row = 0; row < rows; row++) {
      bits |= vec_bits(vec_load_some(matrix + row * stride + column, lanes));
    }
    const uint32_t zeros = vec_mask_bits(vec_equal(vec_of_bits(bits), vec_zero()));
    filled |= (uint64_t)(zeros ^ ((1U << VEC_LANES) - 1)) << column;
  }
  return filled;
}

static void close_gaps(const tn_sorted_columns *depth, float *panel) {
  vec stand_in[PANEL_VECTORS] = {0};
  for (int64_t i = depth->filled; i < depth->total; i++) {
    const float *row = panel + (int64_t)depth->order[i] * PANEL_WIDTH;
    TN_UNROLL
    for (int64_t v = 0; v < PANEL_VECTORS; v++) stand_in[v] += vec_load(row + v * VEC_LANES) * 0.0F;
  }
  float *to = panel;
  for (int64_t i = 0; i < depth->filled; i++, to += PANEL_WIDTH) {
    const float *row = panel + (int64_t)depth->order[i] * PANEL_WIDTH;
    TN_UNROLL
    for (int64_t v = 0; v < PANEL_VECTORS; v++) {
      vec_store(to + v * VEC_LANES, vec_load(row + v * VEC_LANES));
    }
  }
  TN_UNROLL
  for (int64_t v = 0; v < PANEL_VECTORS; v++) vec_store(to + v * VEC_LANES, stand_in[v]);
}

/* Where each vector of a whole row finds its lanes, in a row of the kept columns. */
typedef struct sources {
  ivec lanes[TN_MOST_SORTED / VEC_LANES]; /* Negative for a gap. */
  int16_t first[TN_MOST_SORTED / VEC_LANES];
} sources;

static void find_sources(const tn_sorted_columns *columns, sources *from) {
  int16_t next = 0;
  for (int64_t v = 0; v * VEC_LANES < columns->total; v++) {
    from->first[v] = next;
    from->lanes[v] = ~(ivec){0};
    for (; next < columns->filled && columns->order[next] / VEC_LANES == v; next++) {
      from->lanes[v][columns->order[next] % VEC_LANES] = next - from->first[v];
    }
  }
}

TN_INLINE vec spread(vec kept, ivec lanes, vec stand_in) {
  const vmask is_gap = vec_less(vec_from_int(lanes), vec_zero());
  return vec_select(is_gap, stand_in, vec_permute(kept, lanes));
}

/* It goes from right to left, so that nothing is overwritten before it is read. */
static void open_gaps(const tn_sorted_columns *columns, float *output, const int64_t *offsets,
                      int rows) {
  sources from;
  find_sources(columns, &from);
  const int64_t whole = columns->total / VEC_LANES;
  const int64_t rest = columns->total % VEC_LANES;
  for (int i = 0; i < rows; i++) {
    float *row = output + offsets[i];
    const float *next = output + offsets[tn_min(i + 1, rows - 1)];
    const vec stand_in = vec_splat(row[columns->filled]);
    if (rest > 0) {
      const vec kept = vec_load_first(row + from.first[whole], rest);
      vec_store_first(row + whole * VEC_LANES, spread(kept, from.lanes[whole], stand_in), rest);
    }
    for (int64_t v = whole - 1; v >= 0; v--) {
      __builtin_prefetch(next + v * VEC_LANES, 1);
      vec_store(row + v * VEC_LANES, spread(vec_load(row + from.first[v]), from.lanes[v], stand_in));
    }
  }
}
