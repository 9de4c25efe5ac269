/* Lower and upper case: of ASCII letters, or by Unicode's full mappings, in no language. */
#include "base/optional.h"
#include "base/utf8.h"
#include "ops/string/charset.h"
#include "ops/string/convert.h"

#if TENON_WITH_UTF8PROC
#include <utf8proc.h>
#endif

typedef struct casing {
  bool to_upper;
  bool is_unicode;
} casing;

static void recase_ascii(const casing *how, tn_str text, tn_bytes *out) {
  char *recased = tn_bytes_extend(out, text.size);
  if (!recased) return;
  char first = how->to_upper ? 'a' : 'A';
  for (size_t i = 0; i < text.size; i++) {
    bool changes = (uint8_t)(text.data[i] - first) < 26;
    recased[i] = (char)(text.data[i] ^ (changes ? 'a' - 'A' : 0));
  }
}

#if TENON_WITH_UTF8PROC

enum { DOTTED_CAPITAL_I = 0x130, CAPITAL_SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2 };

/* Unicode's Case_Ignorable: marks, modifiers, and punctuation that stands inside words. */
static bool is_ignorable(int32_t code_point) {
  static const int32_t inside_words[] = {'\'',   '.',    ':',    0xb7,   0x387,  0x55f,
                                         0x5f4,  0x2018, 0x2019, 0x2024, 0x2027, 0xfe13,
                                         0xfe52, 0xfe55, 0xff07, 0xff0e, 0xff1a};
  for (int i = 0; i < TN_COUNT(inside_words); i++) {
    if (code_point == inside_words[i]) return true;
  }
  utf8proc_category_t category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK;
}

static bool is_cased(int32_t code_point) {
  return utf8proc_islower(code_point) || utf8proc_isupper(code_point) ||
         utf8proc_category(code_point) == UTF8PROC_CATEGORY_LT ||
         utf8proc_category(code_point) == UTF8PROC_CATEGORY_LL ||
         utf8proc_category(code_point) == UTF8PROC_CATEGORY_LU;
}

/* Whether the nearest character that is not ignorable, from `at` on or before it, has a case. */
static bool cased_follows(tn_str text, size_t at) {
  while (at < text.size) {
    tn_character next = tn_utf8_first((tn_str){text.data + at, text.size - at});
    if (!is_ignorable((int32_t)next.code_point)) return is_cased((int32_t)next.code_point);
    at += next.size;
  }
  return false;
}

static bool cased_precedes(tn_str text, size_t at) {
  while (at > 0) {
    size_t end = at--;
    while (at > 0 && tn_utf8_is_continuation(text.data[at])) at--;
    tn_character last = tn_utf8_first((tn_str){text.data + at, end - at});
    if (at + last.size != end) return false;
    if (!is_ignorable((int32_t)last.code_point)) return is_cased((int32_t)last.code_point);
  }
  return false;
}

static void append_lower(tn_str text, size_t at, tn_character letter, tn_bytes *out) {
  if (letter.code_point == DOTTED_CAPITAL_I) {
    tn_bytes_append_str(out, tn_str_of("i\u0307"));
  } else if (letter.code_point == CAPITAL_SIGMA && cased_precedes(text, at) &&
             !cased_follows(text, at + letter.size)) {
    tn_utf8_append(out, FINAL_SIGMA);
  } else {
    tn_utf8_append(out, (uint32_t)utf8proc_tolower((int32_t)letter.code_point));
  }
}

/* utf8proc maps one letter to one. Those whose capital is several, such as the sharp s, are the
 * ones that fold to several, and their capital is that of the folding. */
static void append_upper(int32_t code_point, tn_bytes *out) {
  utf8proc_int32_t letters[4];
  utf8proc_ssize_t count = 0;
  if (utf8proc_category(code_point) != UTF8PROC_CATEGORY_LU) {
    count =
        utf8proc_decompose_char(code_point, letters, TN_COUNT(letters), UTF8PROC_CASEFOLD, NULL);
  }
  if (count < 2 || count > TN_COUNT(letters)) {
    letters[0] = code_point;
    count = 1;
  }
  for (int i = 0; i < count; i++) tn_utf8_append(out, (uint32_t)utf8proc_toupper(letters[i]));
}

static tn_status *recase_unicode(const casing *how, tn_str text, tn_bytes *out) {
  for (size_t at = 0; at < text.size;) {
    tn_character letter = tn_utf8_first((tn_str){text.data + at, text.size - at});
    if (how->to_upper) {
      append_upper((int32_t)letter.code_point, out);
    } else {
      append_lower(text, at, letter, out);
    }
    at += letter.size;
  }
  return NULL;
}

#else

static tn_status *recase_unicode(const casing *how, tn_str text, tn_bytes *out) {
  (void)how;
  (void)text;
  (void)out;
  return tn_missing_library("utf8proc", "TENON_WITH_UTF8PROC");
}

#endif

static bool is_ascii(tn_str text) {
  uint8_t all = 0;
  for (size_t i = 0; i < text.size; i++) all |= (uint8_t)text.data[i];
  return all < 0x80;
}

static tn_status *recase(const void *context, tn_str text, tn_bytes *out) {
  const casing *how = context;
  if (how->is_unicode) {
    text.size = strnlen(text.data, text.size); /* As in TensorFlow, a NUL ends the text. */
    if (!is_ascii(text)) return recase_unicode(how, text, out);
  }
  recase_ascii(how, text, out);
  return NULL;
}

static tn_status *case_prepare(tn_kernel *kernel) {
  tn_str encoding = tn_attr_string(kernel->attrs, "encoding");
  *(casing *)kernel->state = (casing){.to_upper = tn_same(kernel->op->name, "StringUpper"),
                                      .is_unicode = encoding.size > 0};
  if (encoding.size == 0 || tn_str_is(encoding, "utf-8")) return NULL;
  return tn_invalid("the encoding must be 'utf-8', or empty for ASCII, not '%.*s'",
                    TN_STR_ARGS(encoding));
}

static tn_status *case_run(tn_call *c) {
  return tn_output_edited(c, recase, tn_state(c));
}

const tn_op tn_string_case_ops[] = {
    {.name = "StringLower",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = tn_infer_unchanged,
     .state_size = sizeof(casing),
     .prepare = case_prepare,
     .run = case_run},
    {.name = "StringUpper",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = tn_infer_unchanged,
     .state_size = sizeof(casing),
     .prepare = case_prepare,
     .run = case_run},
    {0},
};
