/* The headers of IDX files of bytes, which is how MNIST is published. */
#ifndef TENON_FORMATS_IDX_H
#define TENON_FORMATS_IDX_H

#include "formats/compression.h"
#include "tensor/shape.h"

typedef struct tn_idx_header {
  tn_compression compression; /* Found from the file's contents. */
  int64_t size;               /* In bytes; the elements follow. */
  tn_shape shape;
} tn_idx_header;

/* A file that is not compressed must also have the length that its header implies. */
tn_status *tn_idx_read_header(const char *path, tn_idx_header *header);

#endif
