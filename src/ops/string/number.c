/* Numbers to strings, and back. */
#include <stdio.h>

#include "ops/string/convert.h"

enum { MAX_WIDTH = 1 << 20 }; /* Of a field and of a fraction, far inside what printf can count. */

typedef struct number_format {
  char text[16]; /* For printf; takes a width, a precision and the value. */
  int width;
  int precision;
} number_format;

static const char *conversion_for(tn_dtype dtype, bool scientific, bool shortest) {
  if (tn_dtype_in(dtype, TN_SIGNED)) return "lld";
  if (tn_dtype_in(dtype, TN_UNSIGNED)) return "llu";
  if (scientific) return "e";
  return shortest ? "g" : "f";
}

static tn_status *as_string_prepare(tn_kernel *kernel) {
  tn_dtype dtype = tn_attr_type(kernel->attrs, "T");
  int64_t width = tn_attr_int(kernel->attrs, "width");
  int64_t precision = tn_attr_int(kernel->attrs, "precision");
  bool scientific = tn_attr_bool(kernel->attrs, "scientific");
  bool shortest = tn_attr_bool(kernel->attrs, "shortest");
  tn_str fill = tn_attr_string(kernel->attrs, "fill");
  if (!tn_dtype_in(dtype, TN_FLOATS | TN_COMPLEXES) && (scientific || shortest || precision >= 0)) {
    return tn_invalid("precision, scientific and shortest do not apply to %s",
                      tn_dtype_name(dtype));
  }
  if (scientific && shortest) return tn_invalid("scientific and shortest exclude each other");
  if (fill.size > 1 || (fill.size && (!fill.data[0] || !strchr(" +-0#", fill.data[0])))) {
    return tn_invalid("fill must be empty, or one of ' ', '+', '-', '0' and '#'");
  }
  if (width > MAX_WIDTH || precision > MAX_WIDTH) {
    return tn_invalid("width and precision must be at most %d", MAX_WIDTH);
  }
  number_format *format = kernel->state;
  format->width = width < 0 ? 0 : (int)width;
  format->precision = precision < 0 ? -1 : (int)precision;
  snprintf(format->text, sizeof format->text, "%%%.*s*.*%s", TN_STR_ARGS(fill),
           conversion_for(dtype, scientific, shortest));
  return NULL;
}

static void append_padded(tn_bytes *out, const number_format *format, tn_str text) {
  int padding = text.size < (size_t)format->width ? format->width - (int)text.size : 0;
  bool pads_right = format->text[1] == '-';
  if (!pads_right) tn_bytes_printf(out, "%*s", padding, "");
  tn_bytes_append_str(out, text);
  if (pads_right) tn_bytes_printf(out, "%*s", padding, "");
}

static void append_element(tn_bytes *out, const number_format *f, const tn_tensor *x, int64_t at) {
  if (x->dtype == TN_STRING) {
    append_padded(out, f, tn_tensor_str(x, at));
  } else if (x->dtype == TN_BOOL) {
    tn_bytes_append_str(out, tn_str_of(tn_tensor_int(x, at) ? "true" : "false"));
  } else if (tn_dtype_in(x->dtype, TN_INTEGERS)) {
    tn_bytes_printf(out, f->text, f->width, f->precision, (long long)tn_tensor_int(x, at));
  } else if (tn_dtype_in(x->dtype, TN_FLOATS)) {
    tn_bytes_printf(out, f->text, f->width, f->precision, tn_tensor_real(x, at));
  } else {
    double imaginary = x->dtype == TN_COMPLEX64 ? ((const float *)x->data)[2 * at + 1]
                                                : ((const double *)x->data)[2 * at + 1];
    tn_bytes_append(out, "(", 1);
    tn_bytes_printf(out, f->text, f->width, f->precision, tn_tensor_real(x, at));
    tn_bytes_append(out, ",", 1);
    tn_bytes_printf(out, f->text, f->width, f->precision, imaginary);
    tn_bytes_append(out, ")", 1);
  }
}

static tn_status *as_string_run(tn_call *c) {
  const tn_tensor *input = tn_input(c, 0);
  tn_tensor *output;
  TN_TRY(tn_output(c, 0, TN_STRING, &input->shape, &output));
  tn_bytes text = {0};
  tn_status *err = NULL;
  for (int64_t i = 0; i < input->count && !err; i++) {
    text.size = 0;
    append_element(&text, tn_state(c), input, i);
    err = tn_bytes_check(&text);
    if (!err) err = tn_string_set(tn_tensor_at(output, i), tn_bytes_str(&text));
  }
  tn_bytes_free(&text);
  return err;
}

static tn_status *to_number_run(tn_call *c) {
  const tn_tensor *input = tn_input(c, 0);
  tn_tensor *output;
  TN_TRY(tn_output(c, 0, tn_attr_type(tn_call_attrs(c), "out_type"), &input->shape, &output));
  for (int64_t i = 0; i < input->count; i++) {
    TN_TRY(tn_parse_element(tn_tensor_str(input, i), output, i));
  }
  return NULL;
}

const tn_op tn_number_ops[] = {
    {.name = "AsString",
     .types = TN_NUMBERS | TN_TYPE(TN_BOOL) | TN_TYPE(TN_STRING),
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = tn_infer_unchanged,
     .state_size = sizeof(number_format),
     .prepare = as_string_prepare,
     .run = as_string_run},
    {.name = "StringToNumber",
     .flags = TN_PURE | TN_NO_GRADIENT,
     .shape = tn_infer_unchanged,
     .run = to_number_run},
    {0},
};
