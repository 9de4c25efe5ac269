/* Snappy decompression. The library brings libstdc++ with it, so it is loaded on first use. */
#ifndef TENON_FORMATS_SNAPPY_H
#define TENON_FORMATS_SNAPPY_H

#include "base/str.h"

/* Appends to `out`. Corrupt input gives TN_DATA_LOSS, and a missing library TN_UNIMPLEMENTED. */
tn_status *tn_snappy_decompress(tn_str compressed, tn_bytes *out);

#endif
