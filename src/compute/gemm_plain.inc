/* A few rows of a product of NUMBERs. The includer defines NUMBER and NAMED(name). */

static void NAMED(multiply_rows)(const tn_gemm *gemm, const row_group *group) {
  const NUMBER *input = gemm->input;
  const NUMBER *residual = gemm->epilogue.residual;
  NUMBER *output = gemm->output;
  const int64_t depth_stride = gemm->weights.depth_stride;
  for (int64_t column = 0; column < gemm->columns; column += TILE_COLUMNS) {
    /* Past an edge, the last row or column is computed again, and not stored. */
    const int64_t last = tn_min(gemm->columns - column, TILE_COLUMNS) - 1;
    NUMBER sums[TILE_ROWS][TILE_COLUMNS] = {{0}};
    for (int64_t s = 0; s < gemm->segment_count; s++) {
      const tn_segment segment = gemm->segments[s];
      for (int64_t k = 0; k < gemm->segment_length; k++) {
        const NUMBER *weights =
            (const NUMBER *)gemm->weights.data + (segment.depth + k) * depth_stride + column;
        TN_UNROLL
        for (int row = 0; row < TILE_ROWS; row++) {
          const NUMBER x = input[group->inputs[row] + segment.input + k];
          TN_UNROLL
          for (int j = 0; j < TILE_COLUMNS; j++) sums[row][j] += x * weights[tn_min(j, last)];
        }
      }
    }
    for (int row = 0; row < group->count; row++) {
      for (int j = 0; j <= last; j++) {
        int64_t at = group->outputs[row] + column + j;
        output[at] = residual ? residual[at] + sums[row][j] : sums[row][j];
      }
    }
  }
}

#undef NUMBER
#undef NAMED
