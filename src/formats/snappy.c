#include "formats/snappy.h"

#include <dlfcn.h>
#include <pthread.h>

/* The densest element is a copy of 64 bytes, spelt in 3. */
enum { MAX_EXPANSION = 22 };

/* Both give 0 on success. */
static struct {
  int (*measure)(const char *input, size_t input_size, size_t *size);
  int (*decompress)(const char *input, size_t input_size, char *output, size_t *size);
} snappy;

static void load_snappy(void) {
  void *library = dlopen("libsnappy.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return;
  *(void **)&snappy.measure = dlsym(library, "snappy_uncompressed_length");
  *(void **)&snappy.decompress = dlsym(library, "snappy_uncompress");
}

static tn_status *corrupt(void) {
  return tn_error(TN_DATA_LOSS, "its Snappy-compressed data is corrupt");
}

tn_status *tn_snappy_decompress(tn_str compressed, tn_bytes *out) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_snappy);
  if (!snappy.measure || !snappy.decompress) {
    return tn_error(TN_UNIMPLEMENTED,
                    "it is compressed with Snappy, and libsnappy.so.1 cannot be loaded; install it "
                    "(Debian: libsnappy1v5)");
  }

  size_t size;
  if (snappy.measure(compressed.data, compressed.size, &size) != 0) return corrupt();
  if (size / MAX_EXPANSION > compressed.size) return corrupt();
  char *text = tn_bytes_extend(out, size);
  if (!text) return tn_out_of_memory();
  return snappy.decompress(compressed.data, compressed.size, text, &size) == 0 ? NULL : corrupt();
}
