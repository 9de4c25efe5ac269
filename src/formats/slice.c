#include "formats/slice.h"

#include "base/integer.h"
#include "wire/writer.h"

enum { SLICE_EXTENT = 1 };
enum { EXTENT_START = 1, EXTENT_LENGTH = 2 };
enum { OPEN_LENGTH = -1 };

tn_slice tn_slice_whole(const tn_shape *shape) {
  tn_slice slice = {.shape = *shape};
  for (int axis = 0; axis < shape->rank; axis++) slice.is_open[axis] = true;
  return slice;
}

/* Gives the slice its next axis, if that lies within `whole`. */
static bool add_extent(tn_slice *slice, const tn_shape *whole, int64_t start, int64_t length) {
  int axis = slice->shape.rank;
  if (axis >= whole->rank) return false;
  slice->is_open[axis] = start == 0 && length == OPEN_LENGTH;
  if (slice->is_open[axis]) length = whole->dims[axis];
  if (start < 0 || length < 0 || start > whole->dims[axis] - length) return false;
  slice->start[axis] = start;
  slice->shape.dims[slice->shape.rank++] = length;
  return true;
}

static tn_status *malformed(tn_str text) {
  return tn_invalid(
      "cannot read the slice \"%.*s\"; give the tensor's dimensions and then START,LENGTH or - for "
      "each axis, as in \"4 5 0,2:-\"",
      TN_STR_ARGS(text));
}

static bool parse_extent(tn_str text, int64_t *start, int64_t *length) {
  *start = 0;
  *length = OPEN_LENGTH;
  if (tn_str_is(text, "-")) return true;
  tn_str first = tn_str_cut(&text, ',');
  return text.data && tn_str_to_int(first, start) && tn_str_to_int(text, length) && *start >= 0 &&
         *length > 0;
}

tn_status *tn_slice_parse(tn_str text, tn_shape *whole, tn_slice *slice) {
  *whole = tn_scalar_shape;
  tn_str rest = text;
  tn_str word = tn_str_cut(&rest, ' ');
  for (; rest.data; word = tn_str_cut(&rest, ' ')) {
    int64_t dim;
    if (!tn_str_to_int(word, &dim)) return malformed(text);
    TN_TRY(tn_shape_append(whole, dim));
  }
  if (whole->rank == 0) return malformed(text);
  int64_t count;
  TN_TRY(tn_shape_count(whole, &count));

  *slice = (tn_slice){0};
  bool fits = true;
  for (tn_str extents = word; extents.data;) {
    tn_str extent = tn_str_cut(&extents, ':');
    if (extent.size == 0) continue;
    int64_t start;
    int64_t length;
    if (!parse_extent(extent, &start, &length)) return malformed(text);
    fits = fits && add_extent(slice, whole, start, length);
  }
  if (fits && slice->shape.rank == whole->rank) return NULL;
  return tn_error(TN_INTERNAL, "the slice \"%.*s\" needs one extent within each axis of %s",
                  TN_STR_ARGS(word), tn_shape_text(whole).text);
}

bool tn_slice_decode(tn_str proto, const tn_shape *whole, tn_slice *slice) {
  *slice = (tn_slice){0};
  tn_reader extents = tn_reader_of(proto);
  for (tn_str extent; tn_read_next(&extents, SLICE_EXTENT, &extent);) {
    int64_t start = 0;
    int64_t length = OPEN_LENGTH;
    tn_reader reader = tn_reader_of(extent);
    for (tn_field field; tn_read_field(&reader, &field);) {
      if (tn_field_is(&field, EXTENT_START, TN_WIRE_VARINT)) start = (int64_t)field.value;
      if (tn_field_is(&field, EXTENT_LENGTH, TN_WIRE_VARINT)) length = (int64_t)field.value;
    }
    if (reader.failed || !add_extent(slice, whole, start, length)) return false;
  }
  return !extents.failed && slice->shape.rank == whole->rank;
}

void tn_slice_encode(const tn_slice *slice, tn_bytes *out) {
  for (int axis = 0; axis < slice->shape.rank; axis++) {
    size_t extent = tn_write_begin(out, SLICE_EXTENT);
    if (slice->start[axis] > 0) tn_write_varint(out, EXTENT_START, slice->start[axis]);
    if (!slice->is_open[axis]) tn_write_varint(out, EXTENT_LENGTH, slice->shape.dims[axis]);
    tn_write_end(out, extent);
  }
}

/* Keys are spelt so that they sort bytewise as their parts do. */

static void put_byte(tn_bytes *out, uint8_t byte) {
  tn_bytes_append(out, &byte, 1);
}

/* A count of bytes, then the bytes. */
static void put_small_unsigned(tn_bytes *out, uint8_t value) {
  put_byte(out, value != 0);
  if (value != 0) put_byte(out, value);
}

/* Big-endian in N bytes, whose top N bits are flipped: they give the sign and the length. */
static void put_signed(tn_bytes *out, int64_t value) {
  uint64_t magnitude = (uint64_t)(value < 0 ? ~value : value);
  int size = 1;
  while (size < 10 && magnitude >> (7 * size - 1) != 0) size++;
  for (int i = 0; i < size; i++) {
    int64_t byte = value >> tn_min(8 * (int64_t)(size - 1 - i), 63);
    int64_t flipped_bits = tn_max(0, tn_min(size - 8 * i, 8));
    put_byte(out, (uint8_t)(byte ^ (0xff00 >> flipped_bits)));
  }
}

/* The lowest and the highest byte are followed by their complements; 0, 1 ends the string. */
static void put_string(tn_bytes *out, tn_str text) {
  for (size_t i = 0; i < text.size; i++) {
    uint8_t byte = (uint8_t)text.data[i];
    put_byte(out, byte);
    if (byte == 0 || byte == UINT8_MAX) put_byte(out, (uint8_t)~byte);
  }
  put_byte(out, 0);
  put_byte(out, 1);
}

void tn_slice_key(tn_str name, const tn_slice *slice, tn_bytes *out) {
  put_small_unsigned(out, 0);
  put_string(out, name);
  put_small_unsigned(out, (uint8_t)slice->shape.rank);
  for (int axis = 0; axis < slice->shape.rank; axis++) {
    put_signed(out, slice->start[axis]);
    put_signed(out, slice->is_open[axis] ? OPEN_LENGTH : slice->shape.dims[axis]);
  }
}

bool tn_slice_equal(const tn_slice *a, const tn_slice *b) {
  return tn_shape_equal(&a->shape, &b->shape) &&
         memcmp(a->start, b->start, (size_t)a->shape.rank * sizeof *a->start) == 0;
}

static tn_slice intersection(const tn_slice *a, const tn_slice *b) {
  tn_slice common = {.shape.rank = a->shape.rank};
  for (int axis = 0; axis < a->shape.rank; axis++) {
    int64_t start = tn_max(a->start[axis], b->start[axis]);
    int64_t end =
        tn_min(a->start[axis] + a->shape.dims[axis], b->start[axis] + b->shape.dims[axis]);
    common.start[axis] = start;
    common.shape.dims[axis] = tn_max(end - start, 0);
  }
  return common;
}

int64_t tn_slice_overlap(const tn_slice *a, const tn_slice *b) {
  tn_slice common = intersection(a, b);
  return tn_shape_product(&common.shape, 0, common.shape.rank);
}

/* Where the element that is number `index` of `part` lies among those of `slice`. */
static int64_t position_in(const tn_slice *slice, const tn_slice *part, int64_t index) {
  int64_t position = 0;
  int64_t stride = 1;
  for (int axis = slice->shape.rank - 1; axis >= 0; axis--) {
    position += (part->start[axis] - slice->start[axis] + index % part->shape.dims[axis]) * stride;
    index /= part->shape.dims[axis];
    stride *= slice->shape.dims[axis];
  }
  return position;
}

/* How many elements of `part` at a time follow one another in `slice` too. */
static int64_t run_in(const tn_slice *slice, const tn_slice *part) {
  int64_t run = 1;
  for (int axis = part->shape.rank - 1; axis >= 0; axis--) {
    run *= part->shape.dims[axis];
    if (part->shape.dims[axis] != slice->shape.dims[axis]) break;
  }
  return run;
}

bool tn_slice_mark_overlap(const tn_slice *from_slice, const tn_slice *to_slice, bool *marks) {
  tn_slice common = intersection(from_slice, to_slice);
  int64_t count = tn_shape_product(&common.shape, 0, common.shape.rank);
  int64_t run = run_in(to_slice, &common);
  for (int64_t i = 0; i < count; i += run) {
    bool *first = marks + position_in(to_slice, &common, i);
    if (memchr(first, true, (size_t)run)) return false;
    memset(first, true, (size_t)run);
  }
  return true;
}

tn_status *tn_slice_copy_overlap(const tn_slice *from_slice, const tn_tensor *from,
                                 const tn_slice *to_slice, tn_tensor *to) {
  tn_slice common = intersection(from_slice, to_slice);
  int64_t count = tn_shape_product(&common.shape, 0, common.shape.rank);
  int64_t run = tn_min(run_in(from_slice, &common), run_in(to_slice, &common));
  for (int64_t i = 0; i < count; i += run) {
    TN_TRY(tn_copy_elements(to->dtype, tn_tensor_at(to, position_in(to_slice, &common, i)),
                            tn_tensor_at(from, position_in(from_slice, &common, i)), run));
  }
  return NULL;
}
