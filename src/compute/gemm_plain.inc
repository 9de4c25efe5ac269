/* A group of rows of a product of NUMBERs, in plain loops that the compiler vectorises. The
 * includer defines NUMBER and NAMED(name). */

/* Past an edge, the last row or column is computed again, and not stored. */
TN_INLINE void NAMED(multiply_tile)(const tn_gemm *gemm, const tn_row_group *group, int first,
                                    int64_t column, int64_t last) {
  const NUMBER *input = gemm->input;
  const int rows = (int)tn_min(group->count - first, PLAIN_ROWS);
  const int64_t depth_stride = gemm->weights.depth_stride;
  NUMBER sums[PLAIN_ROWS][PLAIN_COLUMNS] = {{0}};
  for (int64_t s = 0; s < gemm->segment_count; s++) {
    const tn_segment segment = gemm->segments[s];
    const NUMBER *weights =
        (const NUMBER *)gemm->weights.data + segment.depth * depth_stride + column;
    for (int64_t k = 0; k < gemm->segment_length; k++, weights += depth_stride) {
      TN_UNROLL
      for (int row = 0; row < PLAIN_ROWS; row++) {
        const NUMBER x = input[group->inputs[first + tn_min(row, rows - 1)] + segment.input + k];
        TN_UNROLL
        for (int j = 0; j < PLAIN_COLUMNS; j++) sums[row][j] += x * weights[tn_min(j, last)];
      }
    }
  }
  const NUMBER *residual = gemm->epilogue.residual;
  NUMBER *output = gemm->output;
  for (int row = 0; row < rows; row++) {
    for (int j = 0; j <= last; j++) {
      int64_t at = group->outputs[first + row] + column + j;
      output[at] = residual ? residual[at] + sums[row][j] : sums[row][j];
    }
  }
}

static void NAMED(multiply_rows)(const tn_gemm *gemm, const tn_row_group *group) {
  for (int row = 0; row < group->count; row += PLAIN_ROWS) {
    int64_t column = 0;
    for (; column + PLAIN_COLUMNS <= gemm->columns; column += PLAIN_COLUMNS) {
      NAMED(multiply_tile)(gemm, group, row, column, PLAIN_COLUMNS - 1);
    }
    if (column < gemm->columns) {
      NAMED(multiply_tile)(gemm, group, row, column, gemm->columns - column - 1);
    }
  }
}

#undef NUMBER
#undef NAMED
