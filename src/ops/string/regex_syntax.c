/* Every literal is written as a code point, so nothing that only PCRE2 knows can get through. */
#include "ops/string/regex_syntax.h"

#include "base/integer.h"
#include "base/literal.h"
#include "base/utf8.h"

enum {
  MAX_REPEAT = 1000, /* RE2's limit on a count, and on the product of nested ones. */
  MAX_GROUP_DEPTH = 200,
};

typedef struct group {
  int64_t repeats; /* The greatest product of nested counts in it so far. */
  bool ignores_case;
} group;

typedef struct translator {
  tn_str rest;
  tn_bytes *out;
  int64_t atom_repeats; /* As in a group, for what precedes; 0 if that cannot be repeated. */
  int depth;
  group groups[MAX_GROUP_DEPTH + 1];
} translator;

static void emit(translator *t, const char *text) {
  tn_bytes_append_str(t->out, tn_str_of(text));
}

static void emit_literal(translator *t, uint32_t code_point) {
  tn_bytes_printf(t->out, "\\x{%x}", code_point);
}

static void skip(translator *t, size_t size) {
  t->rest = (tn_str){t->rest.data + size, t->rest.size - size};
}

static bool take(translator *t, const char *text) {
  if (!tn_str_starts_with(t->rest, text)) return false;
  skip(t, strlen(text));
  return true;
}

static char peek(const translator *t) {
  return t->rest.size ? t->rest.data[0] : (char)'\0';
}

/* The pattern is valid UTF-8, and is not at its end. */
static uint32_t take_character(translator *t) {
  uint32_t code_point;
  skip(t, tn_utf8_decode(t->rest, &code_point));
  return code_point;
}

static bool is_alphanumeric(uint32_t c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Letters, digits and underscores. */
static tn_str take_name(translator *t) {
  tn_str name = {t->rest.data, 0};
  for (; is_alphanumeric((uint8_t)peek(t)) || peek(t) == '_'; name.size++) skip(t, 1);
  return name;
}

/* Returns how many digits there were. A value past any code point stays there. */
static size_t take_digits(translator *t, unsigned base, size_t most, uint32_t *value) {
  size_t count = 0;
  for (*value = 0; count < most && tn_digit_value(peek(t)) < base; count++) {
    if (*value <= TN_MAX_CODE_POINT) *value = *value * base + tn_digit_value(peek(t));
    skip(t, 1);
  }
  return count;
}

/* One character, escaped or not. */
static tn_status *take_literal(translator *t, uint32_t *value) {
  static const char letters[] = "afnrtv";
  static const char meanings[] = "\a\f\n\r\t\v";
  bool escaped = take(t, "\\");
  if (!t->rest.size) return tn_invalid("it ends too soon");
  size_t octal_digits = escaped ? take_digits(t, 8, 3, value) : 0;
  if (octal_digits == 1 && *value) return tn_invalid("RE2's syntax has no backreferences");
  if (octal_digits) return NULL;

  uint32_t c = *value = take_character(t);
  if (!escaped || (c < 0x80 && !is_alphanumeric(c))) return NULL;
  if (c == 'x') {
    bool valid = take(t, "{") ? take_digits(t, 16, SIZE_MAX, value) && take(t, "}")
                              : take_digits(t, 16, 2, value) == 2;
    if (valid && *value <= TN_MAX_CODE_POINT) return NULL;
    return tn_invalid("\\x needs two hexadecimal digits, or a code point in braces");
  }
  const char *found = c < 0x80 ? strchr(letters, (int)c) : NULL;
  if (!found) return tn_invalid("it has an escape that RE2's syntax lacks");
  *value = (uint8_t)meanings[found - letters];
  return NULL;
}

/* What follows \p or \P, as items of a class. */
static tn_status *unicode_class(translator *t, bool negated) {
  tn_str name = {t->rest.data, 1};
  if (take(t, "{")) {
    negated ^= take(t, "^");
    name = take_name(t);
    if (!take(t, "}")) name.size = 0;
  } else if (t->rest.size) {
    name.size = take_character(t) < 0x80;
  } else {
    name.size = 0;
  }
  if (!name.size || name.data[0] < 'A' || name.data[0] > 'Z' || tn_str_is(name, "Cn")) {
    return tn_invalid("it names a Unicode class that does not exist");
  }
  if (tn_str_is(name, "C")) { /* Unassigned code points are in PCRE2's C, but not in RE2's. */
    emit(t, negated ? "\\p{L}\\p{M}\\p{N}\\p{P}\\p{S}\\p{Z}\\p{Cn}" : "\\p{Cc}\\p{Cf}\\p{Co}");
    return NULL;
  }
  bool is_cased = tn_str_is(name, "Lu") || tn_str_is(name, "Ll");
  if (is_cased && t->groups[t->depth].ignores_case) name = tn_str_of("L&");
  bool is_script = (name.size > 2 && !tn_str_is(name, "Any")) || tn_str_is(name, "Yi");
  tn_bytes_printf(t->out, "\\%c{%s%.*s}", negated ? 'P' : 'p', is_script ? "sc:" : "",
                  TN_STR_ARGS(name));
  return NULL;
}

static bool at_class_escape(const translator *t) {
  return t->rest.size > 1 && peek(t) == '\\' && t->rest.data[1] &&
         strchr("dDsSwWpP", t->rest.data[1]);
}

/* Such an escape, as items of a class. RE2's white space has no vertical tab; and when it ignores
 * case, the long s and the kelvin sign are word characters, as forms of s and k. */
static tn_status *class_escape(translator *t) {
  char letter = t->rest.data[1];
  bool ignores_case = t->groups[t->depth].ignores_case;
  skip(t, 2);
  if (letter == 'p' || letter == 'P') return unicode_class(t, letter == 'P');
  if (letter == 's') {
    emit(t, "\\t\\n\\f\\r\\x20");
  } else if (letter == 'S') {
    emit(t, "\\x00-\\x08\\x0b\\x0e-\\x1f\\x21-\\x{10ffff}");
  } else if (letter == 'w' && ignores_case) {
    emit(t, "\\w\\x{17f}\\x{212a}");
  } else if (letter == 'W' && ignores_case) {
    emit(t, "\\x00-/:-@\\x5b-\\x5e`\\x7b-\\x{17e}\\x{180}-\\x{2129}\\x{212b}-\\x{10ffff}");
  } else {
    tn_bytes_printf(t->out, "\\%c", letter);
  }
  return NULL;
}

static tn_status *class_item(translator *t) {
  if (at_class_escape(t)) return class_escape(t);
  if (tn_str_starts_with(t->rest, "[:") && memmem(t->rest.data + 2, t->rest.size - 2, ":]", 2)) {
    skip(t, 2);
    bool negated = take(t, "^");
    tn_str name = take_name(t);
    if (!take(t, ":]")) return tn_invalid("it names an ASCII class that does not exist");
    tn_bytes_printf(t->out, "[:%s%.*s:]", negated ? "^" : "", TN_STR_ARGS(name));
    return NULL;
  }
  uint32_t low, high;
  TN_TRY(take_literal(t, &low));
  emit_literal(t, low);
  if (tn_str_starts_with(t->rest, "-]") || !take(t, "-")) return NULL;
  TN_TRY(take_literal(t, &high));
  if (high < low) return tn_invalid("a range of characters runs backwards");
  emit(t, "-");
  emit_literal(t, high);
  return NULL;
}

/* What follows the bracket. */
static tn_status *character_class(translator *t) {
  emit(t, take(t, "^") ? "[^" : "[");
  do {
    if (!t->rest.size) return tn_invalid("a ']' is missing");
    TN_TRY(class_item(t));
  } while (!take(t, "]"));
  emit(t, "]");
  return NULL;
}

/* What follows "(?", if it is flags. *opens is false when they apply to the enclosing group. */
static tn_status *group_flags(translator *t, bool *ignores_case, bool *opens) {
  const char *start = t->rest.data;
  bool clearing = false;
  for (; peek(t) != ':' && peek(t) != ')'; skip(t, 1)) {
    char flag = peek(t);
    if (!flag || !strchr(clearing ? "imsU" : "imsU-", flag)) {
      return tn_invalid("'(?' takes only the flags i, m, s and U; RE2's syntax has no look-around");
    }
    clearing |= flag == '-';
    if (flag == 'i') *ignores_case = !clearing;
  }
  if (t->rest.data[-1] == '-') return tn_invalid("no flag follows '-'");
  *opens = take_character(t) == ':';
  tn_bytes_printf(t->out, "(?%.*s", (int)(t->rest.data - start), start);
  return NULL;
}

/* What follows the parenthesis. */
static tn_status *open_group(translator *t) {
  bool ignores_case = t->groups[t->depth].ignores_case, opens = true;
  if (take(t, "?P<")) {
    if (!take_name(t).size || !take(t, ">")) return tn_invalid("a group's name is not valid");
    emit(t, "(");
  } else if (take(t, "?")) {
    TN_TRY(group_flags(t, &ignores_case, &opens));
  } else {
    emit(t, "(");
  }
  if (opens) {
    if (t->depth == MAX_GROUP_DEPTH) return tn_invalid("groups nest over %d deep", MAX_GROUP_DEPTH);
    t->groups[++t->depth].repeats = 1;
  }
  t->groups[t->depth].ignores_case = ignores_case;
  t->atom_repeats = 0;
  return NULL;
}

static bool take_count(translator *t, uint32_t *count) {
  bool leads_with_zero = peek(t) == '0';
  size_t digits = take_digits(t, 10, 9, count);
  return digits == 1 || (digits > 1 && !leads_with_zero);
}

/* Takes an operator that repeats, if one is next. With no upper bound, *most is *least. */
static bool take_repeat(translator *t, uint32_t *least, uint32_t *most) {
  *least = *most = 1;
  if (take(t, "*") || take(t, "+") || take(t, "?")) return true;
  tn_str before = t->rest;
  if (take(t, "{") && take_count(t, least)) {
    *most = *least;
    if (take(t, "}") || take(t, ",}")) return true;
    if (take(t, ",") && take_count(t, most) && take(t, "}")) return true;
  }
  t->rest = before; /* Any other brace is a literal. */
  return false;
}

static tn_status *repeat(translator *t, const char *start, uint32_t least, uint32_t most) {
  if (!t->atom_repeats) return tn_invalid("a repetition follows nothing that can be repeated");
  int64_t repeats = t->atom_repeats * tn_max(most, 1);
  if (least > most || repeats > MAX_REPEAT) {
    return tn_invalid("a repetition's counts must be in order, and at most %d in all", MAX_REPEAT);
  }
  take(t, "?");
  tn_bytes_append(t->out, start, (size_t)(t->rest.data - start));
  t->groups[t->depth].repeats = tn_max(t->groups[t->depth].repeats, repeats);
  t->atom_repeats = 0;
  return NULL;
}

static tn_status *atom(translator *t) {
  /* RE2 lets assertions be repeated; PCRE2 does only inside a group. */
  static const char *const fixed[][2] = {
      {".", "."},         {"^", "(?:^)"},     {"$", "(?:$)"},     {"\\A", "(?-m:^)"},
      {"\\z", "(?-m:$)"}, {"\\b", "(?:\\b)"}, {"\\B", "(?:\\B)"},
  };
  t->atom_repeats = 1;
  for (int i = 0; i < TN_COUNT(fixed); i++) {
    if (!take(t, fixed[i][0])) continue;
    emit(t, fixed[i][1]);
    return NULL;
  }
  if (take(t, "\\C")) return tn_error(TN_UNIMPLEMENTED, "Tenon does not match single bytes by \\C");
  if (take(t, "[")) return character_class(t);
  if (at_class_escape(t)) {
    emit(t, "[");
    TN_TRY(class_escape(t));
    emit(t, "]");
    return NULL;
  }
  uint32_t code_point;
  TN_TRY(take_literal(t, &code_point));
  emit_literal(t, code_point);
  return NULL;
}

static tn_status *step(translator *t) {
  const char *start = t->rest.data;
  uint32_t least, most;
  if (take_repeat(t, &least, &most)) return repeat(t, start, least, most);
  if (take(t, "(")) return open_group(t);
  if (take(t, ")")) {
    if (t->depth == 0) return tn_invalid("a ')' closes nothing");
    t->atom_repeats = t->groups[t->depth--].repeats;
    t->groups[t->depth].repeats = tn_max(t->groups[t->depth].repeats, t->atom_repeats);
    emit(t, ")");
  } else if (take(t, "|")) {
    t->atom_repeats = 0;
    emit(t, "|");
  } else if (take(t, "\\Q")) {
    for (; t->rest.size && !take(t, "\\E"); t->atom_repeats = 1) emit_literal(t, take_character(t));
  } else {
    return atom(t);
  }
  return NULL;
}

tn_status *tn_regex_translate(tn_str pattern, tn_bytes *out) {
  if (tn_utf8_valid_size(pattern) < pattern.size) return tn_invalid("it is not UTF-8");
  translator t = {.rest = pattern, .out = out};
  while (t.rest.size) TN_TRY(step(&t));
  return t.depth ? tn_invalid("a ')' is missing") : tn_bytes_check(out);
}
