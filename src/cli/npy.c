#include "npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chain.h"
#include "value.h"

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof MAGIC - 1, VERSION_BYTES = 2, ALIGNMENT = 64 };
enum { KIND_UNICODE = 'U', KIND_OBJECT = 'O', CODE_POINT_BYTES = 4 };

typedef struct header {
  bool is_big_endian, is_fortran_order;
  char kind;
  size_t width; /* Of an element, in bytes. */
  shape shape;
  size_t data_offset;
} header;

bool is_npy(const file *contents) {
  return file_starts_with(contents, MAGIC);
}

static uint32_t read_unsigned(const char *bytes, size_t size, bool is_big_endian) {
  uint32_t value = 0;
  for (size_t i = 0; i < size; i++)
    value = value << 8 | (uint8_t)bytes[is_big_endian ? i : size - 1 - i];
  return value;
}

/* Where the value of `key` starts in the header, which is a Python dict. */
static const char *find_value(const char *dict, const char *key, const char *path) {
  const char *at = strstr(dict, key);
  if (!at) fail("%s: the npy header has no '%s'; the file is damaged", path, key);
  at += strlen(key);
  return at + strspn(at, "'\": ");
}

static void parse_dtype(const char *text, const char *path, header *h) {
  if (*text == '[') fail("%s holds records; save one field as an array of its own", path);
  h->is_big_endian = *text == '>';
  text += strspn(text, "<>|=");
  h->kind = *text;
  if (h->kind == KIND_OBJECT)
    fail("%s holds Python objects; for strings, save array.astype(bytes)", path);
  unsigned long size = h->kind ? strtoul(text + 1, NULL, 10) : 0;
  bool is_text = h->kind == KIND_STRING || h->kind == KIND_UNICODE;
  if (is_text ? size == 0 || size > INT32_MAX : !dtype_find(h->kind, size)) {
    fail("%s has the numpy dtype '%c%lu', which no tensor has", path, h->kind, size);
  }
  h->width = h->kind == KIND_UNICODE ? size * CODE_POINT_BYTES : size;
}

static void parse_shape(const char *text, const char *path, shape *dims) {
  text += strspn(text, "( ");
  while (*text != ')') {
    char *end;
    errno = 0;
    long long size = strtoll(text, &end, 10);
    if (end == text || errno || size < 0 || dims->rank == MAX_RANK) {
      fail("%s: the npy header has no valid shape; the file is damaged", path);
    }
    dims->dims[dims->rank++] = size;
    text = end + strspn(end, "L, "); /* Python 2 wrote 3L. */
  }
}

static header parse_header(const file *contents) {
  const char *path = contents->path;
  size_t start = MAGIC_BYTES + VERSION_BYTES;
  size_t length_bytes = contents->data[MAGIC_BYTES] == 1 ? 2 : 4;
  if (contents->size < start + length_bytes) fail("%s is truncated", path);
  size_t length = read_unsigned(contents->data + start, length_bytes, false);
  start += length_bytes;
  if (contents->size - start < length) fail("%s is truncated", path);

  header h = {.data_offset = start + length};
  char *dict = allocated(strndup(contents->data + start, length));
  parse_dtype(find_value(dict, "descr", path), path, &h);
  parse_shape(find_value(dict, "shape", path), path, &h.shape);
  h.is_fortran_order = *find_value(dict, "fortran_order", path) == 'T';
  free(dict);

  size_t wanted = h.width, present = contents->size - h.data_offset;
  for (int axis = 0; axis < h.shape.rank; axis++) {
    if (__builtin_mul_overflow(wanted, h.shape.dims[axis], &wanted))
      fail("%s has an impossibly large shape", path);
  }
  if (present < wanted)
    fail("%s is truncated: it has %zu of %zu bytes of data", path, present, wanted);
  if (present > wanted)
    fail("%s has %zu bytes after its array; save one array to a file", path, present - wanted);
  return h;
}

static TF_Tensor *read_numbers(const header *h, const char *data) {
  TF_Tensor *tensor = new_tensor(dtype_find(h->kind, h->width), &h->shape);
  char *bytes = TF_TensorData(tensor);
  /* Widths are powers of two, so flipping the low bits of a position reverses each number. */
  size_t number_bytes = h->kind == KIND_COMPLEX ? h->width / 2 : h->width;
  size_t flip = h->is_big_endian ? number_bytes - 1 : 0;
  for (size_t i = 0, size = TF_TensorByteSize(tensor); i < size; i++) bytes[i] = data[i ^ flip];
  return tensor;
}

/* Writes at most `size` bytes, and returns how many. */
static size_t utf32_to_utf8(const char *source, size_t size, bool is_big_endian, char *text) {
  static const uint8_t LEADS[] = {0x00, 0xC0, 0xE0, 0xF0};
  char *end = text;
  for (size_t at = 0; at < size; at += CODE_POINT_BYTES) {
    uint32_t code = read_unsigned(source + at, CODE_POINT_BYTES, is_big_endian);
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *end++ = (char)(LEADS[trailing] | code >> 6 * trailing);
    while (trailing--) *end++ = (char)(0x80 | (code >> 6 * trailing & 0x3F));
  }
  return end - text;
}

static TF_Tensor *read_strings(const header *h, const char *data) {
  TF_Tensor *tensor = new_tensor(TF_STRING, &h->shape);
  TF_TString *strings = TF_TensorData(tensor);
  char *converted = allocated(malloc(h->width));
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) {
    const char *text = data + i * h->width;
    size_t size = h->width;
    if (h->kind == KIND_UNICODE) {
      size = utf32_to_utf8(text, size, h->is_big_endian, converted);
      text = converted;
    }
    while (size && !text[size - 1]) size--; /* numpy pads with NULs. */
    TF_StringCopy(&strings[i], text, size);
  }
  free(converted);
  return tensor;
}

static TF_Tensor *read_elements(const header *h, const file *contents) {
  bool is_text = h->kind == KIND_STRING || h->kind == KIND_UNICODE;
  return (is_text ? read_strings : read_numbers)(h, contents->data + h->data_offset);
}

TF_Tensor *npy_read(const file *contents) {
  header h = parse_header(contents);
  int rank = h.shape.rank;
  if (!h.is_fortran_order || rank < 2) return read_elements(&h, contents);

  /* Column-major data is the row-major data of the transpose. */
  header transposed = h;
  int32_t axes[MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    axes[axis] = rank - 1 - axis;
    transposed.shape.dims[axis] = h.shape.dims[axes[axis]];
  }
  TF_Tensor *stored = read_elements(&transposed, contents);
  chain c = chain_start(stored, contents->path);
  chain_binary(&c, "Transpose", chain_ints(&c, axes, rank));
  TF_Tensor *tensor = chain_finish(&c);
  TF_DeleteTensor(stored);
  return tensor;
}

static void write_header(FILE *stream, const TF_Tensor *tensor, size_t width) {
  char *dict = formatted("{'descr': '<%c%zu', 'fortran_order': False, 'shape': (",
                         kind_of(TF_TensorType(tensor)), width);
  for (int axis = 0; axis < TF_NumDims(tensor); axis++) {
    char *size = formatted("%" PRId64 ", ", TF_Dim(tensor, axis));
    append(&dict, "", size);
    free(size);
  }
  append(&dict, "", ")}");
  /* Version 1.0 has a 16-bit length; spaces and a newline pad the header to the alignment. */
  int start = MAGIC_BYTES + VERSION_BYTES + 2;
  int length = (start + (int)strlen(dict)) / ALIGNMENT * ALIGNMENT + ALIGNMENT - start;
  fprintf(stream, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, length & 0xFF, length >> 8, length - 1, dict);
  free(dict);
}

static void write_strings(FILE *stream, const TF_Tensor *tensor) {
  const TF_TString *strings = TF_TensorData(tensor);
  int64_t count = TF_TensorElementCount(tensor);
  size_t width = 1;
  for (int64_t i = 0; i < count; i++) {
    if (TF_StringGetSize(&strings[i]) > width) width = TF_StringGetSize(&strings[i]);
  }
  write_header(stream, tensor, width);
  for (int64_t i = 0; i < count; i++) {
    size_t size = TF_StringGetSize(&strings[i]);
    fwrite(TF_StringGetDataPointer(&strings[i]), 1, size, stream);
    for (; size < width; size++) fputc('\0', stream);
  }
}

static void write_numbers(FILE *stream, const TF_Tensor *tensor) {
  write_header(stream, tensor, TF_DataTypeSize(TF_TensorType(tensor)));
  size_t size = TF_TensorByteSize(tensor);
  if (size) fwrite(TF_TensorData(tensor), 1, size, stream);
}

void npy_write(TF_Tensor *tensor, const char *path) {
  FILE *stream = fopen(path, "wb");
  if (!stream) fail("cannot create %s: %s", path, strerror(errno));
  if (TF_TensorType(tensor) == TF_STRING) {
    write_strings(stream, tensor);
  } else if (TF_TensorType(tensor) == TF_BFLOAT16) {
    TF_Tensor *widened = cast(tensor, TF_FLOAT, path);
    write_numbers(stream, widened);
    TF_DeleteTensor(widened);
  } else {
    write_numbers(stream, tensor);
  }
  if (ferror(stream) || fclose(stream)) fail("cannot write %s: %s", path, strerror(errno));
}
