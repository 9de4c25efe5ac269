#include "print.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

typedef struct score {
  long double value;
  int64_t position;
} score;

labels labels_read(const char *path) {
  labels names = {.text = read_file(path)};
  char *at = names.text.data, *end = at + names.text.size;
  if (strlen(at) != names.text.size) fail("%s is not UTF-8 text; save it as that", path);
  if (file_starts_with(&names.text, BYTE_ORDER_MARK)) at += strlen(BYTE_ORDER_MARK);
  while (end > at && strchr("\r\n\t ", end[-1])) *--end = '\0';
  names.lines = allocated(calloc(end - at + 1, sizeof *names.lines));
  while (at < end) {
    names.lines[names.count++] = at;
    char *line_end = at + strcspn(at, "\r\n");
    at = line_end + (strncmp(line_end, "\r\n", 2) == 0 ? 2 : 1);
    *line_end = '\0';
  }
  return names;
}

void labels_free(labels *names) {
  free(names->lines);
  free(names->text.data);
}

static void print_ports(const char *role, const ports *list, int key_width) {
  for (int i = 0; i < list->count; i++) {
    const port *p = &list->items[i];
    char *type = describe(p->dtype, &p->shape);
    printf("  %-6s  %-*s  %-24s  ", role, key_width, p->key, type);
    if (p->tensor.oper) {
      printf("%s:%d\n", TF_OperationName(p->tensor.oper), p->tensor.index);
    } else {
      puts("(not in the graph)");
    }
    free(type);
  }
}

static int widest_key(const ports *list, int width) {
  for (int i = 0; i < list->count; i++) {
    int length = (int)strlen(list->items[i].key);
    if (length > width) width = length;
  }
  return width;
}

void print_signature(const signature *s) {
  if (s->key) {
    printf("signature %s\n", s->key);
  } else {
    puts("no signatures; the graph's placeholders and unused results are");
  }
  int key_width = widest_key(&s->inputs, widest_key(&s->outputs, 0));
  print_ports("input", &s->inputs, key_width);
  print_ports("output", &s->outputs, key_width);
}

/* With no more digits than it takes to read the same value back. */
static void print_float(double value, bool is_double, bool with_sign) {
  char text[32];
  for (int digits = is_double ? DBL_DIG : FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
    snprintf(text, sizeof text, with_sign ? "%+.*g" : "%.*g", digits, isnan(value) ? NAN : value);
    if ((is_double ? strtod(text, NULL) : strtof(text, NULL)) == value) break;
  }
  fputs(text, stdout);
}

static void print_string(const TF_TString *string) {
  const char *text = TF_StringGetDataPointer(string);
  putchar('"');
  for (size_t i = 0; i < TF_StringGetSize(string); i++) {
    unsigned char byte = text[i];
    if (byte < ' ' || byte == '\x7F') {
      printf("\\x%02x", byte);
    } else {
      printf(byte == '"' || byte == '\\' ? "\\%c" : "%c", byte);
    }
  }
  putchar('"');
}

static void print_element(const TF_Tensor *tensor, int64_t index) {
  TF_DataType dtype = TF_TensorType(tensor);
  switch (kind_of(dtype)) {
    case KIND_STRING:
      print_string((const TF_TString *)TF_TensorData(tensor) + index);
      break;
    case KIND_BOOL:
      fputs(number_at(tensor, index) != 0 ? "true" : "false", stdout);
      break;
    case KIND_FLOAT:
      print_float(number_at(tensor, index), dtype == TF_DOUBLE, false);
      break;
    case KIND_COMPLEX:
      print_float(number_at(tensor, 2 * index), dtype == TF_COMPLEX128, false);
      print_float(number_at(tensor, 2 * index + 1), dtype == TF_COMPLEX128, true);
      putchar('j');
      break;
    default:
      printf("%.0Lf", number_at(tensor, index));
  }
}

/* As a comment, so that numpy.loadtxt reads what follows. */
static void print_heading(const char *key, const TF_Tensor *tensor) {
  shape dims = shape_of(tensor);
  char *type = describe(TF_TensorType(tensor), &dims);
  printf("# %s %s\n", key, type);
  free(type);
}

static int64_t row_length(const TF_Tensor *tensor) {
  return TF_NumDims(tensor) ? TF_Dim(tensor, TF_NumDims(tensor) - 1) : 1;
}

void print_tensor(const char *key, const TF_Tensor *tensor) {
  print_heading(key, tensor);
  int64_t count = TF_TensorElementCount(tensor), length = row_length(tensor);
  for (int64_t i = 0; i < count; i++) {
    print_element(tensor, i);
    putchar((i + 1) % length ? ' ' : '\n');
  }
}

/* Largest first, then by position. NaN goes before all, so that it is seen. */
static int by_rank(const void *left, const void *right) {
  const score *a = left, *b = right;
  bool a_is_nan = isnan(a->value), b_is_nan = isnan(b->value);
  if (a_is_nan != b_is_nan) return a_is_nan ? -1 : 1;
  if (!a_is_nan && a->value != b->value) return a->value > b->value ? -1 : 1;
  return (a->position > b->position) - (a->position < b->position);
}

void print_top(const char *key, const TF_Tensor *tensor, long top, const labels *names) {
  int64_t count = TF_TensorElementCount(tensor), length = row_length(tensor);
  if (!is_real(TF_TensorType(tensor))) {
    fail("the output '%s' holds no scores to rank; choose another with --output", key);
  }
  if (names->lines && names->count != length) {
    fail("%s has %" PRId64 " labels, but the output '%s' has %" PRId64
         " classes; "
         "give one label a line, or choose another output with --output",
         names->text.path, names->count, key, length);
  }
  print_heading(key, tensor);
  if (!count) return;
  score *scores = allocated(calloc(length, sizeof *scores));
  for (int64_t start = 0; start < count; start += length) {
    for (int64_t i = 0; i < length; i++) scores[i] = (score){number_at(tensor, start + i), i};
    qsort(scores, length, sizeof *scores, by_rank);
    if (start) putchar('\n');
    for (const score *s = scores; s - scores < top && s - scores < length; s++) {
      printf("%-12.6Lg %5" PRId64, s->value, s->position);
      if (names->lines) printf("  %s", names->lines[s->position]);
      putchar('\n');
    }
  }
  free(scores);
}
