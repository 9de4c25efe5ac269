#include "ops/dense/equation.h"

static tn_status *parse_subscript(tn_str text, tn_subscript *subscript) {
  *subscript = (tn_subscript){.ellipsis = TN_NO_ELLIPSIS};
  for (size_t i = 0; i < text.size; i++) {
    if (text.data[i] != '.') {
      if (subscript->count == TN_MAX_RANK) {
        return tn_invalid("a subscript has more than %d labels", TN_MAX_RANK);
      }
      subscript->labels[subscript->count++] = (unsigned char)text.data[i];
      continue;
    }
    bool is_ellipsis = tn_str_starts_with((tn_str){text.data + i, text.size - i}, "...");
    if (!is_ellipsis || subscript->ellipsis != TN_NO_ELLIPSIS) {
      return tn_invalid("periods may only form one ellipsis in each subscript");
    }
    subscript->ellipsis = subscript->count;
    i += 2;
  }
  return NULL;
}

static tn_status *parse_sides(tn_str text, tn_equation *equation) {
  tn_str right = text;
  tn_str left = tn_str_cut(&right, '-');
  if (!right.data || !tn_str_starts_with(right, ">") || memchr(right.data, '-', right.size)) {
    return tn_invalid("it needs exactly one \"->\"");
  }
  TN_TRY(parse_subscript((tn_str){right.data + 1, right.size - 1}, &equation->result));
  for (equation->operand_count = 0; left.data; equation->operand_count++) {
    if (equation->operand_count == 2) return tn_invalid("it may have at most two operands");
    TN_TRY(parse_subscript(tn_str_cut(&left, ','), &equation->operands[equation->operand_count]));
  }
  for (int i = 0; i < equation->result.count; i++) {
    const unsigned char label = equation->result.labels[i];
    if (!tn_subscript_has(&equation->operands[0], label) &&
        !tn_subscript_has(&equation->operands[1], label)) {
      return tn_invalid("no operand has the result's label %c", label);
    }
  }
  return NULL;
}

tn_status *tn_equation_parse(tn_str text, tn_equation *equation) {
  *equation = (tn_equation){0};
  tn_status *err = parse_sides(text, equation);
  return err ? tn_annotate(err, "equation \"%.*s\"", TN_STR_ARGS(text)) : NULL;
}

static char *write_subscript(char *to, const tn_subscript *subscript) {
  for (int i = 0; i <= subscript->count; i++) {
    if (i == subscript->ellipsis) to = stpcpy(to, "...");
    if (i < subscript->count) *to++ = (char)subscript->labels[i];
  }
  return to;
}

tn_equation_string tn_equation_text(const tn_equation *equation) {
  tn_equation_string string = {{0}};
  char *to = write_subscript(string.text, &equation->operands[0]);
  if (equation->operand_count == 2) to = write_subscript(stpcpy(to, ","), &equation->operands[1]);
  write_subscript(stpcpy(to, "->"), &equation->result);
  return string;
}

static bool has_repeats(const tn_subscript *subscript) {
  for (int i = 1; i < subscript->count; i++) {
    if (memchr(subscript->labels, subscript->labels[i], (size_t)i)) return true;
  }
  return false;
}

int tn_equation_contracted_suffix(const tn_equation *equation) {
  const tn_subscript *x = &equation->operands[0];
  const tn_subscript *weights = &equation->operands[1];
  const tn_subscript *result = &equation->result;
  if (equation->operand_count != 2 || weights->ellipsis != TN_NO_ELLIPSIS) return 0;
  if (x->ellipsis > 0 || x->ellipsis != result->ellipsis) return 0;
  if (has_repeats(x) || has_repeats(weights) || has_repeats(result)) return 0;
  int summed = 0;
  while (summed < weights->count && tn_subscript_has(x, weights->labels[summed])) summed++;
  const int rows = x->count - summed;
  const int columns = weights->count - summed;
  bool matches = columns > 0 && result->count == rows + columns &&
                 memcmp(x->labels + rows, weights->labels, (size_t)summed) == 0 &&
                 memcmp(result->labels, x->labels, (size_t)rows) == 0 &&
                 memcmp(result->labels + rows, weights->labels + summed, (size_t)columns) == 0;
  return matches ? summed : 0;
}
