/* Products of doubles, as a part of gemm.inc. The weights are in place, so a piece of them is
 * copied to the stack, and then meets each tile of a group of rows. */

enum {
  DOUBLE_LANES = VEC_LANES / 2,
  STRIP_WIDTH = PANEL_VECTORS * DOUBLE_LANES,
  STRIP_DEPTH = 256,
  /* For few rows, which read the weights in place and nearly in order. */
  SHALLOW_STRIP_DEPTH = 8,
};

typedef double unaligned_dvec __attribute__((vector_size(sizeof(dvec)), aligned(8), may_alias));

typedef struct strip {
  const double *input;  /* At the strip's depth. */
  const double *addend; /* Optional. These two are at its first column. */
  double *output;
  const double *weights;
  int64_t weight_stride;
  int64_t depth;
  int64_t width;
  _Alignas(dvec) double copy[STRIP_DEPTH][STRIP_WIDTH];
} strip;

TN_INLINE dvec load_doubles(const double *from, int vector) {
  return ((const unaligned_dvec *)from)[vector];
}

TN_INLINE void store_doubles(double *to, dvec left, dvec right) {
  ((unaligned_dvec *)to)[0] = left;
  ((unaligned_dvec *)to)[1] = right;
}

TN_INLINE void finish_doubles(const strip *s, int64_t at, dvec left, dvec right) {
  if (s->width < STRIP_WIDTH) {
    double sums[STRIP_WIDTH];
    store_doubles(sums, left, right);
    for (int64_t i = 0; i < s->width; i++) {
      s->output[at + i] = s->addend ? s->addend[at + i] + sums[i] : sums[i];
    }
    return;
  }
  if (s->addend) {
    left += load_doubles(s->addend + at, 0);
    right += load_doubles(s->addend + at, 1);
  }
  store_doubles(s->output + at, left, right);
}

/* Past the last row, that row is computed again, and not stored. */
static void multiply_strip(const strip *s, const tn_row_group *group, int first) {
  const int rows = (int)tn_min(group->count - first, TILE_ROWS);
  const double *inputs[TILE_ROWS];
  dvec sums[TILE_ROWS][PANEL_VECTORS];
  TN_UNROLL
  for (int row = 0; row < TILE_ROWS; row++) {
    inputs[row] = s->input + group->inputs[first + tn_min(row, rows - 1)];
    __builtin_prefetch(s->output + group->outputs[first + tn_min(row, rows - 1)], 1);
    sums[row][0] = sums[row][1] = (dvec){0};
  }
  for (int64_t k = 0; k < s->depth; k++) {
    const dvec left = load_doubles(s->weights + k * s->weight_stride, 0);
    const dvec right = load_doubles(s->weights + k * s->weight_stride, 1);
    TN_UNROLL
    for (int row = 0; row < TILE_ROWS; row++) {
      const dvec x = inputs[row][k] - (dvec){0};
      sums[row][0] = dvec_accumulate(sums[row][0], x, left);
      sums[row][1] = dvec_accumulate(sums[row][1], x, right);
    }
  }
  TN_UNROLL
  for (int row = 0; row < TILE_ROWS; row++) {
    if (row < rows) finish_doubles(s, group->outputs[first + row], sums[row][0], sums[row][1]);
  }
}

static void copy_strip(strip *s) {
  const double *from = s->weights;
  for (int64_t k = 0; k < s->depth; k++, from += s->weight_stride) {
    if (s->width == STRIP_WIDTH) {
      __builtin_prefetch(from + STRIP_WIDTH, 0, 2);
      store_doubles(s->copy[k], load_doubles(from, 0), load_doubles(from, 1));
    } else {
      store_doubles(s->copy[k], (dvec){0}, (dvec){0});
      memcpy(s->copy[k], from, (size_t)s->width * sizeof *from);
    }
  }
  s->weights = s->copy[0];
  s->weight_stride = STRIP_WIDTH;
}

/* `s` has its input and its depth, and `weights` is at that depth too. */
static void multiply_strips(const tn_gemm *gemm, const tn_row_group *group, const double *weights,
                            const double *addend, strip *s) {
  for (int64_t column = 0; column < gemm->columns; column += STRIP_WIDTH) {
    s->width = tn_min(gemm->columns - column, STRIP_WIDTH);
    s->addend = addend ? addend + column : NULL;
    s->output = (double *)gemm->output + column;
    s->weights = weights + column;
    s->weight_stride = gemm->weights.depth_stride;
    if (s->width < STRIP_WIDTH || group->count > TILE_ROWS) copy_strip(s);
    for (int row = 0; row < group->count; row += TILE_ROWS) multiply_strip(s, group, row);
  }
}

static void multiply_doubles(const tn_gemm *gemm, const tn_row_group *group) {
  const int64_t most_depth = group->count <= TILE_ROWS ? SHALLOW_STRIP_DEPTH : STRIP_DEPTH;
  const double *addend = gemm->epilogue.residual;
  strip s;
  s.input = gemm->input;
  s.depth = 0;
  if (gemm->segment_count == 0 || gemm->segment_length == 0) {
    multiply_strips(gemm, group, gemm->output /* None is read. */, addend, &s);
  }
  for (int64_t i = 0; i < gemm->segment_count; i++) {
    const tn_segment segment = gemm->segments[i];
    for (int64_t k = 0; k < gemm->segment_length; k += most_depth) {
      const int64_t first_weight = (segment.depth + k) * gemm->weights.depth_stride;
      s.input = (const double *)gemm->input + segment.input + k;
      s.depth = tn_min(gemm->segment_length - k, most_depth);
      multiply_strips(gemm, group, (const double *)gemm->weights.data + first_weight, addend, &s);
      addend = gemm->output;
    }
  }
}
