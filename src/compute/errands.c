#include "compute/errands.h"

#include "base/integer.h"

enum { LINE_BYTES = 64 };

/* One direction of a grid of cache lines. */
typedef struct axis {
  int64_t lines;
  int64_t step; /* In bytes. */
} axis;

static void add_along(tn_errands *errands, uintptr_t corner, axis along, axis across,
                      int64_t reach) {
  for (int64_t i = 0; i < across.lines; i++) {
    for (int64_t done = 0; done < along.lines; done += reach) {
      if (errands->count == TN_MOST_ERRANDS) return;
      const uintptr_t start = corner + (uintptr_t)(i * across.step + done * along.step);
      errands->items[errands->count++] = (tn_errand){start, (uintptr_t)along.step};
    }
  }
}

void tn_errands_add(tn_errands *errands, const float *matrix, int64_t stride, int64_t rows,
                    int64_t columns) {
  const int64_t reach = errands->depth / 2; /* In lines. */
  if (reach == 0) return;
  if (columns == stride) {
    columns *= rows;
    rows = 1;
  }
  const axis row = {tn_divide_up(columns * (int64_t)sizeof *matrix, LINE_BYTES), LINE_BYTES};
  const axis column = {rows, stride * (int64_t)sizeof *matrix};
  if (column.lines * tn_divide_up(row.lines, reach) <=
      row.lines * tn_divide_up(column.lines, reach)) {
    add_along(errands, (uintptr_t)matrix, row, column, reach);
  } else {
    add_along(errands, (uintptr_t)matrix, column, row, reach);
  }
}
