#include "formats/idx.h"

#include "formats/stream.h"

/* The header is big-endian words: 0x0800 plus the rank, and then the dimensions. */
enum { WORD_BYTES = 4, BYTE_ELEMENTS = 0x08 };

static tn_status *fault(const tn_stream *stream, uint64_t offset, tn_status *failure) {
  return tn_annotate_position(failure, tn_stream_path(stream), offset);
}

static tn_status *read_word(tn_stream *stream, uint32_t *word) {
  tn_str ahead;
  TN_TRY(tn_stream_peek(stream, WORD_BYTES, &ahead));
  if (ahead.size < WORD_BYTES) {
    return fault(stream, tn_stream_offset(stream) + ahead.size,
                 tn_error(TN_DATA_LOSS, "the file ends before its header does"));
  }
  *word = 0;
  for (int i = 0; i < WORD_BYTES; i++) *word = *word << 8 | (uint8_t)ahead.data[i];
  tn_stream_consume(stream, WORD_BYTES);
  return NULL;
}

static tn_status *read_header(tn_stream *stream, tn_idx_header *header) {
  uint32_t magic = 0, dim = 0;
  TN_TRY(read_word(stream, &magic));
  uint32_t rank = magic & 0xff;
  if (magic >> 8 != BYTE_ELEMENTS || rank > TN_MAX_RANK) {
    return fault(stream, 0, tn_invalid("this is not an IDX file of bytes"));
  }
  for (uint32_t i = 0; i < rank; i++) {
    TN_TRY(read_word(stream, &dim));
    TN_TRY(tn_shape_append(&header->shape, dim));
  }
  header->size = (int64_t)tn_stream_offset(stream);

  uint64_t left = tn_stream_most_left(stream);
  uint64_t count = (uint64_t)tn_shape_product(&header->shape, 0, header->shape.rank);
  if (header->compression == TN_UNCOMPRESSED ? count == left : count <= left) return NULL;
  return fault(stream, tn_stream_offset(stream) + (header->compression ? 0 : left),
               tn_error(TN_DATA_LOSS, "the file is not as long as shape %s; it may be truncated",
                        tn_shape_text(&header->shape).text));
}

static tn_status *find_compression(const char *path, tn_compression *compression) {
  tn_stream *stream;
  tn_str start;
  TN_TRY(tn_stream_open(path, TN_UNCOMPRESSED, &stream));
  tn_status *err = tn_stream_peek(stream, WORD_BYTES, &start);
  if (!err) *compression = tn_compression_of(start);
  tn_stream_close(stream);
  return err;
}

tn_status *tn_idx_read_header(const char *path, tn_idx_header *header) {
  *header = (tn_idx_header){0};
  tn_stream *stream;
  TN_TRY(find_compression(path, &header->compression));
  TN_TRY(tn_stream_open(path, header->compression, &stream));
  tn_status *err = read_header(stream, header);
  tn_stream_close(stream);
  return err;
}
