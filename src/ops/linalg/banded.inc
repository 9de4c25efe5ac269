/* Products and systems of one banded matrix. A diagonal's element i lies in row i. */
#if !IS_INTEGER
#include "ops/linalg/element.inc"

static void NAME(multiply_tridiagonal)(const band_system *system, void *product) {
  const int64_t n = system->n, columns = system->columns;
  const T *x = system->sides;
  memset(product, 0, (size_t)(n * columns) * sizeof(T));
  for (int64_t i = 0; i < n; i++) {
    for (int64_t j = tn_max(i - 1, 0); j < tn_min(i + 2, n); j++) {
      const T *diagonal = system->diagonals[i + 1 - j];
      NAME(subtract_row)((T *)product + i * columns, -diagonal[i], x + j * columns, columns);
    }
  }
}

/* What a pivot that is smaller than this is moved away from zero by. */
static double NAME(perturbation)(const band_system *system) {
  double largest = 0;
  for (int64_t i = 0; i < system->n; i++) {
    for (int64_t j = tn_max(i - 1, 0); j < tn_min(i + 2, system->n); j++) {
      largest = fmax(largest, NAME(magnitude)(((const T *)system->diagonals[i + 1 - j])[i]));
    }
  }
  const double epsilon = sizeof(__real__(T) 0) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;
  return largest > 0 ? largest * epsilon : epsilon;
}

/* Leaves in upper[i] the three elements of row i from its diagonal on; the third is the fill that
 * an exchange of rows brings. */
static bool NAME(eliminate_tridiagonal)(const band_system *system, T (*upper)[3]) {
  const T *above = system->diagonals[0], *middle = system->diagonals[1];
  const T *below = system->diagonals[2];
  const int64_t n = system->n, columns = system->columns;
  const double least = system->perturbs ? NAME(perturbation)(system) : 0;
  T *x = system->sides;
  T next[3] = {middle[0], n > 1 ? above[0] : 0, 0};
  for (int64_t i = 0; i < n; i++, x += columns) {
    memcpy(upper[i], next, sizeof next);
    if (i + 1 < n) {
      memcpy(next, (T[]){below[i + 1], middle[i + 1], i + 2 < n ? above[i + 1] : 0}, sizeof next);
      if (system->pivots && NAME(magnitude)(next[0]) > NAME(magnitude)(upper[i][0])) {
        NAME(swap_rows)(upper[i], next, 3);
        NAME(swap_rows)(x, x + columns, columns);
      }
    }
    if (system->perturbs && NAME(magnitude)(upper[i][0]) < least) {
      upper[i][0] += (T)copysign(least, __real__ upper[i][0]);
    }
    if (upper[i][0] == 0) return false;
    if (i + 1 == n) break;
    const T factor = next[0] / upper[i][0];
    next[0] = next[1] - NAME(times)(factor, upper[i][1]);
    next[1] = next[2] - NAME(times)(factor, upper[i][2]);
    next[2] = 0;
    NAME(subtract_row)(x + columns, factor, x, columns);
  }
  return true;
}

static bool NAME(solve_tridiagonal)(const band_system *system, void *scratch) {
  T(*upper)[3] = scratch;
  const int64_t n = system->n, columns = system->columns;
  if (!NAME(eliminate_tridiagonal)(system, upper)) return false;
  for (int64_t i = n - 1; i >= 0; i--) {
    T *x = (T *)system->sides + i * columns;
    for (int64_t k = 1; k < tn_min(3, n - i); k++) {
      NAME(subtract_row)(x, upper[i][k], x + k * columns, columns);
    }
    NAME(divide_row)(x, upper[i][0], columns);
  }
  return true;
}

/* The element of row i, in the matrix being solved with, that is `distance` from the diagonal. */
static T NAME(band_element)(const band_system *system, int64_t i, int64_t distance) {
  const T *bands = system->diagonals[0];
  const int64_t band = system->is_lower ? distance : system->band_count - 1 - distance;
  if (!system->is_adjoint) return bands[band * system->n + i];
  return NAME(conjugate)(
      bands[band * system->n + (system->is_lower ? i + distance : i - distance)]);
}

static void NAME(solve_banded)(const band_system *system) {
  const int64_t n = system->n, columns = system->columns;
  const int64_t direction = system->is_lower != system->is_adjoint ? 1 : -1;
  for (int64_t step = 0; step < n; step++) {
    const int64_t i = direction > 0 ? step : n - 1 - step;
    T *x = (T *)system->sides + i * columns;
    for (int64_t distance = 1; distance < tn_min(system->band_count, step + 1); distance++) {
      const T *solved = x - direction * distance * columns;
      NAME(subtract_row)(x, NAME(band_element)(system, i, distance), solved, columns);
    }
    NAME(divide_row)(x, NAME(band_element)(system, i, 0), columns);
  }
}

static const band_routines NAME(routines) = {
    .multiply_tridiagonal = NAME(multiply_tridiagonal),
    .solve_tridiagonal = NAME(solve_tridiagonal),
    .solve_banded = NAME(solve_banded),
};
#endif
