#include "tensor/broadcast.h"

#include "base/alloc.h"
#include "base/integer.h"
#include "base/pool.h"

enum {
  TILE_BYTES = 4096,
  PATTERN_BYTES = 32, /* Repeating an element may write this much past its last copy. */
  SHORT_ROW = 96,     /* Narrower rows are handed over several at a time. */
};

typedef struct operand {
  const char *data;
  int64_t size;                 /* Of an element. */
  int64_t strides[TN_MAX_RANK]; /* In bytes; 0 along the axes where it repeats. */
} operand;

/* Axes are innermost first: 0 runs along a row, and 1 from row to row. Adjacent axes along which
 * the same operands repeat have been merged. */
typedef struct layout {
  const tn_broadcast *job;
  int operand_count;
  int rank;
  int64_t dims[TN_MAX_RANK];
  int64_t tile_capacity; /* In elements. */
  operand operands[TN_MAX_OPERANDS];
} layout;

/* What one call of the task covers: a part of one row, or whole adjacent rows. */
typedef struct piece {
  int64_t rows;
  int64_t columns;
} piece;

typedef struct tile {
  _Alignas(TN_ALIGNMENT) char bytes[TILE_BYTES + PATTERN_BYTES];
  const char *source; /* With `holds`, what the bytes were copied from. */
  piece holds;
} tile;

/* The operands that repeat along an axis, counted from the innermost, as bits. */
static unsigned repeating_operands(const layout *walk, int axis) {
  unsigned repeating = 0;
  for (int i = 0; i < walk->operand_count; i++) {
    const tn_shape *shape = &walk->job->operands[i]->shape;
    if (axis >= shape->rank || shape->dims[shape->rank - 1 - axis] == 1) repeating |= 1u << i;
  }
  return repeating;
}

static void merge_axes(layout *walk) {
  const tn_shape *shape = &walk->job->output->shape;
  int64_t next_strides[TN_MAX_OPERANDS];
  for (int i = 0; i < walk->operand_count; i++) {
    next_strides[i] = walk->operands[i].size;
    walk->operands[i].strides[0] = walk->operands[i].strides[1] = 0;
  }
  walk->rank = 0;
  walk->dims[0] = walk->dims[1] = 1;

  unsigned previous = ~0u;
  for (int axis = 0; axis < shape->rank; axis++) {
    const int64_t dim = shape->dims[shape->rank - 1 - axis];
    if (dim == 1) continue;
    const unsigned repeating = repeating_operands(walk, axis);
    const bool is_new = repeating != previous;
    previous = repeating;
    if (is_new) walk->dims[walk->rank++] = 1;
    walk->dims[walk->rank - 1] *= dim;
    for (int i = 0; i < walk->operand_count; i++) {
      const bool repeats = repeating >> i & 1;
      if (is_new) walk->operands[i].strides[walk->rank - 1] = repeats ? 0 : next_strides[i];
      if (!repeats) next_strides[i] *= dim;
    }
  }
  if (walk->rank < 2) walk->rank = 2;
}

/* Eight bytes that repeat an element of at most that size. */
static uint64_t repeat_in_word(const char *element, int64_t size) {
  uint16_t two;
  uint32_t four;
  uint64_t eight;
  switch (size) {
    case 1:
      return (uint8_t)*element * UINT64_C(0x0101010101010101);
    case 2:
      memcpy(&two, element, sizeof two);
      return two * UINT64_C(0x0001000100010001);
    case 4:
      memcpy(&four, element, sizeof four);
      return four * UINT64_C(0x0000000100000001);
    default:
      memcpy(&eight, element, sizeof eight);
      return eight;
  }
}

static void repeat_element(char *to, const char *element, int64_t size, int64_t bytes) {
  const uint64_t low = repeat_in_word(element, size);
  const uint64_t high = size == 16 ? repeat_in_word(element + 8, 8) : low;
  typedef uint64_t word_pair __attribute__((vector_size(16)));
  const word_pair pattern = {low, high};
  for (int64_t at = 0; at < bytes; at += PATTERN_BYTES) {
    memcpy(to + at, &pattern, sizeof pattern);
    memcpy(to + at + sizeof pattern, &pattern, sizeof pattern);
  }
}

/* An operand's elements for a piece that starts at `source`: in place if they are contiguous, and
 * otherwise in the tile. Scalars and per-channel vectors fill it just once. */
static const void *elements_for(const operand *from, const char *source, piece wanted, tile *copy) {
  const bool row_is_contiguous = from->strides[0] != 0 || wanted.columns == 1;
  if (row_is_contiguous && (wanted.rows == 1 || from->strides[1] != 0)) return source;

  const bool same_rows = wanted.columns == copy->holds.columns && wanted.rows <= copy->holds.rows;
  const bool shorter_row = wanted.rows == 1 && wanted.columns <= copy->holds.columns;
  if (source == copy->source && (same_rows || shorter_row)) return copy->bytes;

  const int64_t row_bytes = wanted.columns * from->size;
  for (int64_t row = 0; row < wanted.rows; row++) {
    char *to = copy->bytes + row * row_bytes;
    if (row_is_contiguous) {
      memcpy(to, source, (size_t)row_bytes);
    } else {
      repeat_element(to, source + row * from->strides[1], from->size, row_bytes);
    }
  }
  copy->source = source;
  copy->holds = wanted;
  return copy->bytes;
}

static piece next_piece(const layout *walk, const int64_t *index, int64_t remaining) {
  const int64_t width = walk->dims[0];
  const int64_t room = tn_min(walk->tile_capacity, remaining);
  if (width < SHORT_ROW && index[0] == 0 && 2 * width <= room && walk->dims[1] > 1) {
    return (piece){tn_min(room / width, walk->dims[1] - index[1]), width};
  }
  return (piece){1, tn_min(width - index[0], room)};
}

static void advance(const layout *walk, int64_t *index, piece done) {
  index[0] += done.columns;
  index[1] += done.rows - 1;
  for (int axis = 0; axis + 1 < walk->rank && index[axis] == walk->dims[axis]; axis++) {
    index[axis] = 0;
    index[axis + 1]++;
  }
}

static void run_pieces(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const layout *walk = context;
  const tn_broadcast *job = walk->job;
  const size_t output_size = tn_dtype_size(job->output->dtype);

  int64_t index[TN_MAX_RANK];
  index[0] = index[1] = 0;
  int64_t rest = begin;
  for (int axis = 0; axis < walk->rank; axis++) {
    index[axis] = rest ? rest % walk->dims[axis] : 0;
    if (rest) rest /= walk->dims[axis];
  }
  tile tiles[TN_MAX_OPERANDS];
  for (int i = 0; i < TN_MAX_OPERANDS; i++) {
    tiles[i].source = NULL;
    tiles[i].holds = (piece){0, 0};
  }

  for (int64_t at = begin; at < end;) {
    const piece next = next_piece(walk, index, end - at);
    tn_runs runs = {.output = (char *)job->output->data + at * output_size,
                    .count = next.rows * next.columns};
    for (int i = 0; i < walk->operand_count; i++) {
      const operand *from = &walk->operands[i];
      const char *source = from->data;
      for (int axis = 0; axis < walk->rank; axis++) source += index[axis] * from->strides[axis];
      const bool is_scalar = job->takes_scalars && from->strides[0] == 0 && next.rows == 1;
      runs.steps[i] = !is_scalar;
      runs.operands[i] = is_scalar ? source : elements_for(from, source, next, &tiles[i]);
    }
    job->task(job->context, &runs);
    at += runs.count;
    advance(walk, index, next);
  }
}

/* When no operand repeats. */
static void run_flat(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const layout *walk = context;
  tn_runs runs = {.output = tn_tensor_at(walk->job->output, begin), .count = end - begin};
  for (int i = 0; i < walk->operand_count; i++) {
    runs.steps[i] = 1;
    runs.operands[i] = walk->operands[i].data + begin * walk->operands[i].size;
  }
  walk->job->task(walk->job->context, &runs);
}

void tn_broadcast_run(int threads, const tn_broadcast *job) {
  const int64_t count = job->output->count;
  if (count == 0) return;

  layout walk;
  walk.job = job;
  walk.operand_count = 0;
  walk.tile_capacity = TILE_BYTES;
  bool is_flat = true;
  for (int i = 0; i < TN_MAX_OPERANDS && job->operands[i]; i++) {
    const tn_tensor *tensor = job->operands[i];
    const int size = (int)tn_dtype_size(tensor->dtype);
    walk.operands[i].data = tensor->data;
    walk.operands[i].size = size;
    walk.operand_count++;
    if (tensor->count == count) continue;
    is_flat = false;
    /* The bytes of a string mean nothing at another address, so those are never put in a tile. */
    const int capacity = tn_dtype_is_plain(tensor->dtype) ? TILE_BYTES / size : 1;
    walk.tile_capacity = tn_min(walk.tile_capacity, capacity);
  }
  if (!is_flat) merge_axes(&walk);
  tn_share_elements(threads, count, job->nanoseconds, is_flat ? run_flat : run_pieces, &walk);
}

void tn_share_elements(int threads, int64_t count, float nanoseconds, tn_range_task *task,
                       void *context) {
  const float memory_nanoseconds = 0.15f;
  enum { NEVER_SHARED = 64 };
  if (threads == 1 || count <= NEVER_SHARED) {
    task(context, 0, count, 0);
    return;
  }
  tn_parallel_for(threads, count, tn_grain_for(memory_nanoseconds + nanoseconds), task, context);
}
