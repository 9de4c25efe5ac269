/* The Castagnoli CRC, which guards checkpoints and record files. */
#ifndef TENON_BASE_CRC32C_H
#define TENON_BASE_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* Continues `crc`, which is 0 at first, over more bytes. */
uint32_t tn_crc32c(uint32_t crc, const void *data, size_t size);

/* The same without special instructions. */
uint32_t tn_crc32c_portable(uint32_t crc, const void *data, size_t size);

/* Files hold this form, so that a CRC over bytes that include CRCs stays strong. */
static inline uint32_t tn_crc32c_mask(uint32_t crc) {
  return ((crc >> 15) | (crc << 17)) + 0xa282ead8u;
}

#endif
