#include "compute/gaps.h"

#include "compute/gemm_block.h"

enum { WORD_BITS = 64, BAND_ROWS = 8, LEAST_MULTIPLIES = 1 << 21 };

static int64_t words_for(int64_t columns) {
  return tn_divide_up(columns, WORD_BITS);
}

int64_t tn_gap_words(const tn_multiplication *job) {
  return words_for(job->a.is_transposed ? job->rows : job->depth) + words_for(job->columns);
}

/* Counts the filled columns, but stops at `enough`, which for most matrices is in the first few
 * rows. */
static int64_t mark_filled(tn_isa isa, const tn_factor *matrix, int64_t rows, int64_t columns,
                           int64_t enough, uint64_t *filled) {
  const tn_gemm_routines *routines = TN_FOR_ISA(tn_gemm, isa);
  memset(filled, 0, (size_t)words_for(columns) * sizeof *filled);
  int64_t count = 0;
  for (int64_t row = 0; row < rows && count < enough; row += BAND_ROWS) {
    for (int64_t first = 0; first < columns; first += WORD_BITS) {
      const uint64_t found =
          routines->find_filled(matrix->data + row * matrix->stride + first, matrix->stride,
                                tn_min(rows - row, BAND_ROWS), tn_min(columns - first, WORD_BITS));
      const uint64_t fresh = found & ~filled[first / WORD_BITS];
      if (!fresh) continue;
      count += __builtin_popcountll(fresh);
      filled[first / WORD_BITS] |= fresh;
    }
  }
  return count;
}

/* The sizes are those of the factor as it is stored. `overhead` and the result are shares of the
 * full product's time. */
static double use_gaps(tn_isa isa, tn_factor *factor, int64_t rows, int64_t columns,
                       double overhead, uint64_t *filled) {
  static const double least_gain = 0.03;
  const int64_t enough = (int64_t)((1 - overhead - least_gain) * (double)columns);
  const int64_t count = mark_filled(isa, factor, rows, columns, enough, filled);
  if (count >= enough) return 1;
  factor->filled = filled;
  return (double)count / (double)columns + overhead;
}

/* The overheads are from measurements on Zen 3. To gather an element takes as long as 12
 * multiplications, and to move one within a vector as long as 4. */
double tn_find_gaps(tn_isa isa, tn_multiplication *job, uint64_t *words) {
  const double rows = (double)job->rows;
  const double depth = (double)job->depth;
  const double columns = (double)job->columns;
  if (rows * depth * columns < LEAST_MULTIPLIES) return 1;

  /* What is added to the output would make its lines differ from their stand-in. */
  double share = 1;
  if (!job->a.is_transposed) {
    share = use_gaps(isa, &job->a, job->rows, job->depth, 12 / columns + 4 / rows, words);
  } else if (!job->epilogue.residual) {
    share = use_gaps(isa, &job->a, job->depth, job->rows, 4 / columns + 1 / depth, words);
  }
  if (job->b.is_transposed || job->epilogue.residual || job->epilogue.bias) return share;
  words += tn_gap_words(job) - words_for(job->columns);
  return share * use_gaps(isa, &job->b, job->depth, job->columns, 12 / rows + 4 / depth, words);
}

const tn_sorted_columns *tn_sort_columns(const uint64_t *filled, tn_range range,
                                         tn_sorted_columns *room) {
  if (!filled) return NULL;
  int64_t front = 0;
  int64_t back = range.count;
  for (int64_t i = 0; i < range.count; i++) {
    const int64_t column = range.first + i;
    const bool is_filled = filled[column / WORD_BITS] >> column % WORD_BITS & 1;
    room->order[is_filled ? front++ : --back] = (int16_t)i;
  }
  room->filled = front;
  room->total = range.count;
  return front < range.count ? room : NULL;
}
