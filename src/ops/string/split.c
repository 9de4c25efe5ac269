/* Splitting strings into tokens, and joining runs of tokens into n-grams. */
#include "base/alloc.h"
#include "base/integer.h"
#include "ops/ragged/splits.h"
#include "ops/sparse/entries.h"
#include "ops/string/convert.h"

/* Zeroed is empty and ready. A failed allocation sticks. */
typedef struct token_list {
  tn_str *items;
  size_t count;
  size_t capacity;
  bool failed;
} token_list;

static void add_token(token_list *tokens, const char *begin, const char *end) {
  if (tokens->count == tokens->capacity &&
      !tn_reserve(&tokens->items, &tokens->capacity, tokens->count + 1, sizeof *tokens->items)) {
    tokens->failed = true;
    return;
  }
  tokens->items[tokens->count++] = (tn_str){begin, (size_t)(end - begin)};
}

typedef struct splitter {
  void (*split)(const struct splitter *how, tn_str text, token_list *tokens);
  tn_str separator;
  bool is_delimiter[UINT8_MAX + 1];
  bool skips_empty;
  int64_t most_cuts; /* Negative for no limit. */
} splitter;

static void split_into_bytes(const splitter *how, tn_str text, token_list *tokens) {
  (void)how;
  for (size_t i = 0; i < text.size; i++) add_token(tokens, text.data + i, text.data + i + 1);
}

static void split_at_delimiters(const splitter *how, tn_str text, token_list *tokens) {
  if (text.size == 0) return;
  for (size_t i = 0, start = 0; i <= text.size; i++) {
    if (i < text.size && !how->is_delimiter[(uint8_t)text.data[i]]) continue;
    if (i > start || !how->skips_empty) add_token(tokens, text.data + start, text.data + i);
    start = i + 1;
  }
}

static void split_at_separator(const splitter *how, tn_str text, token_list *tokens) {
  const char *at = text.data, *end = at + text.size;
  for (int64_t cuts = 0; cuts != how->most_cuts; cuts++) {
    const char *found = memmem(at, (size_t)(end - at), how->separator.data, how->separator.size);
    if (!found) break;
    add_token(tokens, at, found);
    at = found + how->separator.size;
  }
  add_token(tokens, at, end);
}

static const char *skip_spaces(const char *at, const char *end) {
  while (at < end && tn_is_space(*at)) at++;
  return at;
}

static void split_at_spaces(const splitter *how, tn_str text, token_list *tokens) {
  const char *at = text.data, *end = at + text.size;
  for (int64_t cuts = 0; cuts != how->most_cuts; cuts++) {
    const char *start = at = skip_spaces(at, end);
    if (at == end) return;
    while (at < end && !tn_is_space(*at)) at++;
    add_token(tokens, start, at);
    at = skip_spaces(at, end);
  }
  add_token(tokens, at, end);
}

static tn_status *split_shape(tn_infer *c) {
  TN_TRY(tn_infer_check_rank(c, 0, 1, 1));
  TN_TRY(tn_infer_check_rank(c, 1, 0, 0));
  return tn_infer_set_sparse(c, 2);
}

/* As a sparse matrix with a row for each string. */
static tn_status *output_tokens(tn_call *c, const tn_str *tokens, tn_splits splits) {
  tn_tensor *values;
  TN_TRY(tn_output(c, 1, TN_STRING, TN_SHAPE(splits.at[splits.rows]), &values));
  for (int64_t at = 0; at < values->count; at++) {
    TN_TRY(tn_string_set((tn_string *)values->data + at, tokens[at]));
  }
  return tn_output_sparse_rows(c, splits);
}

static tn_status *split_all(tn_call *c, const splitter *how) {
  const tn_tensor *input;
  int64_t *starts;
  TN_TRY(tn_input_ranked(c, 0, 1, "the input", &input));
  TN_TRY(tn_scratch(c, input->count + 1, sizeof *starts, &starts));
  token_list tokens = {0};
  starts[0] = 0;
  for (int64_t row = 0; row < input->count && !tokens.failed; row++) {
    how->split(how, tn_tensor_str(input, row), &tokens);
    starts[row + 1] = (int64_t)tokens.count;
  }
  tn_status *err = tokens.failed
                       ? tn_out_of_memory()
                       : output_tokens(c, tokens.items, (tn_splits){starts, input->count});
  tn_free(tokens.items);
  return err;
}

static tn_status *split_run(tn_call *c) {
  const tn_tensor *input;
  TN_TRY(tn_input_ranked(c, 1, 0, "the delimiter", &input));
  tn_str delimiters = tn_tensor_str(input, 0);
  splitter how = {.split = delimiters.size ? split_at_delimiters : split_into_bytes,
                  .skips_empty = tn_attr_bool(tn_call_attrs(c), "skip_empty")};
  for (size_t i = 0; i < delimiters.size; i++) how.is_delimiter[(uint8_t)delimiters.data[i]] = true;
  return split_all(c, &how);
}

static tn_status *split_v2_run(tn_call *c) {
  const tn_tensor *input;
  TN_TRY(tn_input_ranked(c, 1, 0, "the separator", &input));
  splitter how = {.separator = tn_tensor_str(input, 0),
                  .most_cuts = tn_attr_int(tn_call_attrs(c), "maxsplit")};
  how.split = how.separator.size ? split_at_separator : split_at_spaces;
  return split_all(c, &how);
}

typedef struct gram_options {
  tn_str separator, left_pad, right_pad;
  const tn_attr *widths;
  int64_t pad_width; /* Negative for as much as an n-gram can take. */
  bool keeps_short_rows;
} gram_options;

static tn_status *grams_prepare(tn_kernel *kernel) {
  gram_options *options = kernel->state;
  *options = (gram_options){
      .separator = tn_attr_string(kernel->attrs, "separator"),
      .left_pad = tn_attr_string(kernel->attrs, "left_pad"),
      .right_pad = tn_attr_string(kernel->attrs, "right_pad"),
      .widths = tn_attr_list(kernel->attrs, "ngram_widths"),
      .pad_width = tn_attr_int(kernel->attrs, "pad_width"),
      .keeps_short_rows = tn_attr_bool(kernel->attrs, "preserve_short_sequences"),
  };
  if (options->pad_width > INT32_MAX / 2) return tn_invalid("pad_width must be below 2^30");
  for (int i = 0; i < options->widths->count; i++) {
    int64_t width = options->widths->integers[i];
    if (width > 0 && width <= INT32_MAX) continue;
    return tn_invalid("an n-gram's width must be from 1 to 2^31 - 1, not %lld", (long long)width);
  }
  return NULL;
}

static int64_t padding_for(const gram_options *options, int64_t width) {
  return options->pad_width < 0 ? width - 1 : tn_min(options->pad_width, width - 1);
}

static int64_t count_of_width(const gram_options *options, int64_t length, int64_t width) {
  return tn_max(0, length + 2 * padding_for(options, width) - width + 1);
}

static tn_status *count_grams(const gram_options *options, int64_t length, int64_t *count) {
  *count = 0;
  for (int i = 0; i < options->widths->count; i++) {
    *count += count_of_width(options, length, options->widths->integers[i]);
    if (*count > INT32_MAX) return tn_invalid("a row has over 2^31 n-grams; pad it less");
  }
  if (*count > 0 || length == 0 || !options->keeps_short_rows) return NULL;
  *count = 1;
  return options->pad_width < 0 ? tn_invalid("keeping a short row needs a pad_width of 0 or more")
                                : NULL;
}

typedef struct gram_writer {
  const gram_options *options;
  const tn_string *row;
  int64_t length;
  tn_string *next;
  tn_bytes text;
} gram_writer;

/* Positions outside the row are padding. */
static tn_status *write_gram(gram_writer *writer, int64_t begin, int64_t end) {
  const gram_options *options = writer->options;
  writer->text.size = 0;
  for (int64_t at = begin; at < end; at++) {
    tn_str token = at < 0 ? options->left_pad : options->right_pad;
    if (at >= 0 && at < writer->length) token = tn_string_get(&writer->row[at]);
    if (at > begin) tn_bytes_append_str(&writer->text, options->separator);
    tn_bytes_append_str(&writer->text, token);
  }
  TN_TRY(tn_bytes_check(&writer->text));
  return tn_string_set(writer->next++, tn_bytes_str(&writer->text));
}

static tn_status *write_row(gram_writer *writer, const tn_string *end) {
  const gram_options *options = writer->options;
  for (int i = 0; i < options->widths->count; i++) {
    int64_t width = options->widths->integers[i], first = -padding_for(options, width);
    int64_t count = count_of_width(options, writer->length, width);
    for (int64_t at = first; at < first + count; at++) TN_TRY(write_gram(writer, at, at + width));
  }
  if (writer->next == end) return NULL;
  return write_gram(writer, -options->pad_width, writer->length + options->pad_width);
}

static tn_status *grams_shape(tn_infer *c) {
  tn_shape splits;
  TN_TRY(tn_infer_check_rank(c, 0, 1, 1));
  TN_TRY(tn_infer_ranked(c, 1, 1, &splits));
  TN_TRY(tn_infer_set(c, 0, TN_SHAPE(TN_UNKNOWN_DIM)));
  return tn_infer_set(c, 1, &splits);
}

static tn_status *grams_run(tn_call *c) {
  const tn_tensor *tokens, *given;
  tn_tensor *grams;
  tn_splits splits = {0};
  TN_TRY(tn_input_ranked(c, 0, 1, "the data", &tokens));
  TN_TRY(tn_input_ranked(c, 1, 1, "the splits", &given));
  if (given->count) TN_TRY(tn_splits_read(c, given, tokens->count, &splits));
  if (given->count == 0 || tokens->count == 0) {
    TN_TRY(tn_output(c, 0, TN_STRING, &tokens->shape, &grams));
    return tn_output_share(c, 1, given);
  }

  gram_writer writer = {.options = tn_state(c)};
  int64_t *starts;
  TN_TRY(tn_scratch(c, splits.rows + 1, sizeof *starts, &starts));
  starts[0] = 0;
  for (int64_t row = 0, count; row < splits.rows; row++) {
    TN_TRY(count_grams(writer.options, tn_row_length(splits, row), &count));
    starts[row + 1] = starts[row] + count;
  }
  TN_TRY(tn_output_splits(c, 1, (tn_splits){starts, splits.rows}, given->dtype));
  TN_TRY(tn_output(c, 0, TN_STRING, TN_SHAPE(starts[splits.rows]), &grams));
  tn_status *err = NULL;
  writer.next = grams->data;
  for (int64_t row = 0; !err && row < splits.rows; row++) {
    writer.row = tn_tensor_at(tokens, splits.at[row]);
    writer.length = tn_row_length(splits, row);
    err = write_row(&writer, tn_tensor_at(grams, starts[row + 1]));
  }
  tn_bytes_free(&writer.text);
  return err;
}

const tn_op tn_string_split_ops[] = {
    {.name = "StringSplit",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = split_shape,
     .run = split_run},
    {.name = "StringSplitV2",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = split_shape,
     .run = split_v2_run},
    {.name = "StringNGrams",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = grams_shape,
     .state_size = sizeof(gram_options),
     .prepare = grams_prepare,
     .run = grams_run},
    {0},
};
