#include "ops/string/charset.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <strings.h>

#include "base/utf8.h"
#include "ops/string/convert.h"

/* ICU's file and symbols carry its major version, and what is used here is the same in all. */
enum { OLDEST_ICU = 60, NEWEST_ICU = 99 };

/* Of the reasons for which ICU calls back, those up to this one mean malformed input. */
enum { LAST_MALFORMED_REASON = 2 };

/* An `error` starts at zero, and is positive after a failure. */
typedef void icu_callback(void *context, void *arguments, const char *bytes, int32_t size,
                          int reason, int *error);

static struct {
  bool is_loaded;
  void *(*open)(const char *name, int *error);
  void (*close)(void *converter);
  int32_t (*next)(void *converter, const char **at, const char *end, int *error);
  void (*set_callback)(void *converter, icu_callback *callback, void *context,
                       icu_callback **old_callback, void **old_context, int *error);
  void (*substitute)(void *arguments, int32_t offset, int *error);
  int (*script_of)(int32_t code_point, int *error);
} icu;

static bool bind_icu(void *library, int version) {
  const struct {
    const char *name;
    void *function;
  } symbols[] = {
      {"ucnv_open", &icu.open},
      {"ucnv_close", &icu.close},
      {"ucnv_getNextUChar", &icu.next},
      {"ucnv_setToUCallBack", &icu.set_callback},
      {"ucnv_cbToUWriteSub", &icu.substitute},
      {"uscript_getScript", &icu.script_of},
  };
  for (int i = 0; i < TN_COUNT(symbols); i++) {
    char name[40];
    snprintf(name, sizeof name, "%s_%d", symbols[i].name, version);
    void *address = dlsym(library, name);
    if (!address) return false;
    memcpy(symbols[i].function, &address, sizeof address);
  }
  return true;
}

static void load_icu(void) {
  for (int version = NEWEST_ICU; version >= OLDEST_ICU && !icu.is_loaded; version--) {
    char name[32];
    snprintf(name, sizeof name, "libicuuc.so.%d", version);
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    icu.is_loaded = library && bind_icu(library, version);
  }
}

static tn_status *need_icu(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_icu);
  if (icu.is_loaded) return NULL;
  return tn_error(TN_UNIMPLEMENTED,
                  "scripts, and charsets other than UTF-8, need ICU, and libicuuc cannot be "
                  "loaded; install it (Debian: libicu-dev)");
}

/* How many bytes at the start of malformed text could begin a valid character; at least 1. */
static size_t malformed_size(tn_str text) {
  uint8_t lead = (uint8_t)text.data[0];
  if (lead < 0xe0 || lead > 0xf4 || text.size < 2) return 1;
  /* The second byte decides: where it is right, any continuation completes the character. */
  const char completed[] = {text.data[0], text.data[1], '\x80', '\x80'};
  uint32_t code_point;
  if (!tn_utf8_decode((tn_str){completed, sizeof completed}, &code_point)) return 1;
  return text.size > 2 && tn_utf8_is_continuation(text.data[2]) ? 3 : 2;
}

tn_character tn_utf8_first(tn_str text) {
  tn_character first = {.code_point = (uint8_t)text.data[0], .size = 1};
  if (first.code_point < 0x80) return first;
  first.size = tn_utf8_decode(text, &first.code_point);
  return first.size ? first : (tn_character){TN_REPLACEMENT_CHARACTER, true, malformed_size(text)};
}

static void note_malformed(void *context, void *arguments, const char *bytes, int32_t size,
                           int reason, int *error) {
  (void)bytes;
  (void)size;
  if (reason > LAST_MALFORMED_REASON) return;
  ((tn_decoder *)context)->met_malformed = true;
  *error = 0;
  icu.substitute(arguments, 0, error);
}

tn_status *tn_decoder_open(tn_str charset, tn_decoder *decoder) {
  *decoder = (tn_decoder){0};
  char name[64] = "";
  if (charset.size && charset.size < sizeof name) memcpy(name, charset.data, charset.size);
  if (strcasecmp(name, "UTF-8") == 0 || strcasecmp(name, "UTF8") == 0) return NULL;

  TN_TRY(need_icu());
  int error = 0;
  if (name[0]) decoder->converter = icu.open(name, &error);
  if (!decoder->converter) {
    return tn_invalid("'%.*s' is not a charset that ICU knows", tn_quoted_size(charset),
                      charset.data);
  }
  icu.set_callback(decoder->converter, note_malformed, decoder, NULL, NULL, &error);
  return NULL;
}

void tn_decoder_close(tn_decoder *decoder) {
  if (decoder->converter) icu.close(decoder->converter);
}

tn_character tn_decoder_first(tn_decoder *decoder, tn_str text) {
  if (!decoder->converter) return tn_utf8_first(text);
  const char *at = text.data;
  int error = 0;
  decoder->met_malformed = false;
  int32_t code_point = icu.next(decoder->converter, &at, at + text.size, &error);
  if (error > 0) return (tn_character){TN_REPLACEMENT_CHARACTER, true, 1};
  return (tn_character){(uint32_t)code_point, decoder->met_malformed, (size_t)(at - text.data)};
}

tn_status *tn_scripts_of(const int32_t *code_points, int64_t count, int32_t *scripts) {
  TN_TRY(need_icu());
  for (int64_t i = 0; i < count; i++) {
    int error = 0, script = icu.script_of(code_points[i], &error);
    scripts[i] = error > 0 ? -1 : script;
  }
  return NULL;
}
