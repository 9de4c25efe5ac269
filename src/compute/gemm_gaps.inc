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

/* How each vector of a whole row corresponds to one that starts at `first` in a row of the kept
 * columns. */
typedef struct lane_map {
  ivec lanes[TN_MOST_SORTED / VEC_LANES]; /* Where each is taken from; negative for nowhere. */
  int16_t first[TN_MOST_SORTED / VEC_LANES];
} lane_map;

typedef enum direction { TO_KEPT, TO_WHOLE } direction;

TN_INLINE void map_lanes(const tn_sorted_columns *columns, direction way, lane_map *map) {
  int16_t next = 0;
  for (int64_t v = 0; v * VEC_LANES < columns->total; v++) {
    map->first[v] = next;
    map->lanes[v] = ~(ivec){0};
    for (; next < columns->filled && columns->order[next] / VEC_LANES == v; next++) {
      const int whole = columns->order[next] % VEC_LANES;
      const int kept = next - map->first[v];
      map->lanes[v][way == TO_KEPT ? kept : whole] = way == TO_KEPT ? whole : kept;
    }
  }
}

/* Each store overwrites the spare lanes of the one before. */
static void squeeze(const tn_sorted_columns *columns, tn_factor from, int64_t rows, float *to,
                    int64_t to_stride) {
  lane_map map;
  map_lanes(columns, TO_KEPT, &map);
  const int64_t whole = columns->total / VEC_LANES;
  const int64_t rest = columns->total % VEC_LANES;
  for (int64_t i = 0; i < rows; i++, to += to_stride) {
    const float *row = from.data + i * from.stride;
    for (int64_t v = 0; v < whole; v++) {
      vec_store(to + map.first[v], vec_permute(vec_load(row + v * VEC_LANES), map.lanes[v]));
    }
    if (rest > 0) {
      const vec last = vec_load_first(row + whole * VEC_LANES, rest);
      vec_store(to + map.first[whole], vec_permute(last, map.lanes[whole]));
    }
    to[columns->filled] = 0;
  }
}

TN_INLINE vec spread(vec kept, ivec lanes, vec stand_in) {
  const vmask is_gap = vec_less(vec_from_int(lanes), vec_zero());
  return vec_select(is_gap, stand_in, vec_permute(kept, lanes));
}

/* It goes from right to left, so that nothing is overwritten before it is read. */
static void open_gaps(const tn_sorted_columns *columns, float *output, const int64_t *offsets,
                      int rows) {
  lane_map from;
  map_lanes(columns, TO_WHOLE, &from);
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
      vec_store(row + v * VEC_LANES,
                spread(vec_load(row + from.first[v]), from.lanes[v], stand_in));
    }
  }
}
