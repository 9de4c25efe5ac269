/* Hashes that models depend on, so their values never change. For hash tables, see base/map.h. */
#ifndef TENON_BASE_FINGERPRINT_H
#define TENON_BASE_FINGERPRINT_H

#include "base/str.h"

/* FarmHash's Fingerprint64. */
uint64_t tn_fingerprint64(tn_str bytes);

/* The fingerprint of a sequence, from that of its start and that of its last item. */
uint64_t tn_fingerprint_append(uint64_t start, uint64_t item);

/* SipHash-2-4. */
uint64_t tn_siphash(const uint64_t key[2], tn_str bytes);

/* MurmurHash64A with the seed of TensorFlow's first string hash. */
uint64_t tn_legacy_hash(tn_str bytes);

#endif
