/* QuantizeV2 and Dequantize, between floats and the quantized dtypes. The arithmetic is in floats,
 * step for step as in TensorFlow, since its rounding decides which integer comes out. */
#include "ops/array/quantize.h"

#include <float.h>
#include <math.h>

#include "tensor/convert.h"

enum { TILE = 512 };

/* Channels. */

static tn_status *check_axis(int64_t axis, const tn_shape *shape) {
  if (axis >= -1 && (shape->rank == TN_UNKNOWN_RANK || axis < shape->rank)) return NULL;
  return tn_invalid("axis must be -1 or an axis of the input, %s, but is %" PRId64,
                    tn_shape_text(shape).text, axis);
}

static int64_t axis_of(tn_attrs attrs) {
  return tn_attr_find(attrs, "axis") ? tn_attr_int(attrs, "axis") : -1;
}

tn_status *tn_channels_read(const tn_call *c, tn_channels *channels) {
  const tn_tensor *x = tn_input(c, 0);
  int64_t axis = axis_of(tn_call_attrs(c));
  TN_TRY(check_axis(axis, &x->shape));
  *channels = (tn_channels){axis < 0 ? 1 : x->shape.dims[axis],
                            tn_shape_product(&x->shape, (int)axis + 1, x->shape.rank)};
  return NULL;
}

tn_status *tn_channels_check_ranges(const tn_call *c, int index, tn_channels channels) {
  for (int i = index; i <= index + 1; i++) {
    const tn_tensor *bounds = tn_input(c, i);
    if (bounds->count == channels.count && bounds->shape.rank <= 1) continue;
    return tn_invalid("the least and the greatest values need %" PRId64
                      " numbers each, but one has shape %s",
                      channels.count, tn_shape_text(&bounds->shape).text);
  }
  return NULL;
}

tn_status *tn_channels_shape(tn_infer *c) {
  const tn_shape *x = tn_infer_input(c, 0);
  int64_t axis = axis_of(c->attrs);
  TN_TRY(check_axis(axis, x));
  tn_shape ranges = axis < 0 ? tn_scalar_shape : *TN_SHAPE(TN_UNKNOWN_DIM);
  for (int i = 1; i <= 2; i++) TN_TRY(tn_shape_merge(&ranges, tn_infer_input(c, i)));
  if (axis >= 0 && x->rank != TN_UNKNOWN_RANK)
    TN_TRY(tn_dim_merge(&(int64_t){x->dims[axis]}, ranges.dims[0]));
  for (int i = 1; i < c->output_count; i++) TN_TRY(tn_infer_set(c, i, &ranges));
  return tn_infer_unchanged(c);
}

typedef struct map_job {
  const tn_channel_map *map;
  const tn_tensor *in;
  tn_tensor *out;
} map_job;

static void map_tile(const tn_channel_map *map, int64_t first, int64_t count, double *values) {
  tn_channels channels = map->channels;
  int64_t step = channels.inner == 1 && channels.count > 1;
  for (int64_t done = 0, run; done < count; done += run) {
    int64_t at = first + done, channel = at / channels.inner % channels.count;
    run = tn_min(count - done,
                 step ? channels.count - channel : channels.inner - at % channels.inner);
    if (channels.count == 1) run = count;
    map->loop(values + done, run,
              (const char *)map->settings + (size_t)channel * map->settings_size, step);
  }
}

static void map_range(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const map_job *job = context;
  double values[TILE];
  for (int64_t first = begin; first < end; first += TILE) {
    int64_t count = tn_min(end - first, TILE);
    tn_convert(job->in->dtype, tn_tensor_at(job->in, first), TN_DOUBLE, values, count);
    map_tile(job->map, first, count, values);
    tn_convert(TN_DOUBLE, values, job->out->dtype, tn_tensor_at(job->out, first), count);
  }
}

tn_status *tn_channels_map(tn_call *c, const tn_channel_map *map, tn_dtype dtype) {
  map_job job = {map, tn_input(c, 0), NULL};
  TN_TRY(dtype == job.in->dtype ? tn_output_reusing(c, 0, job.in, &job.out)
                                : tn_output(c, 0, dtype, &job.in->shape, &job.out));
  tn_parallel_for(c->threads, job.in->count, tn_grain_for(2), map_range, &job);
  return NULL;
}

/* The ops. */

typedef enum mode { MIN_COMBINED, MIN_FIRST, SCALED } mode;

typedef struct scheme {
  mode mode;
  double lowest, highest; /* Of the quantized dtype. */
  double first;           /* The lowest that SCALED uses. */
} scheme;

static scheme read_scheme(tn_attrs attrs) {
  tn_dtype storage = tn_storage_dtype(tn_attr_type(attrs, "T"));
  double steps = ldexp(1, 8 * (int)tn_dtype_size(storage));
  scheme s = {.lowest = tn_dtype_in(storage, TN_SIGNED) ? -steps / 2 : 0};
  s.highest = s.lowest + steps - 1;
  s.first = s.lowest + tn_attr_bool(attrs, "narrow_range");
  if (tn_str_is(tn_attr_string(attrs, "mode"), "MIN_FIRST")) s.mode = MIN_FIRST;
  if (tn_str_is(tn_attr_string(attrs, "mode"), "SCALED")) s.mode = SCALED;
  return s;
}

/* round((clamp(x, least, most) - origin) * scale + shift) + offset, within [lowest, highest]. */
typedef struct encoding {
  float least, most, origin, scale, shift, offset, lowest, highest;
  enum { AWAY_FROM_ZERO, TO_EVEN, DOWN } rounding;
} encoding;

static void encode(double *values, int64_t count, const void *settings, int64_t step) {
  const encoding *e = settings;
  for (int64_t i = 0; i < count; i++, e += step) {
    double x = ((float)tn_clamp(values[i], e->least, e->most) - e->origin) * e->scale + e->shift;
    double whole = e->rounding == TO_EVEN ? tn_round_even(x) : tn_round_down(x);
    if (e->rounding == AWAY_FROM_ZERO) whole = copysign(tn_round_down(fabs(x) + 0.5), x);
    values[i] = tn_clamp((float)whole + e->offset, e->lowest, e->highest);
  }
}

/* Changes the range to the one that the result stands for. */
static encoding plan_encoding(const scheme *s, bool to_even, float *least, float *most) {
  encoding e = {.least = *least,
                .most = *most,
                .lowest = (float)s->lowest,
                .highest = fminf((float)s->highest, 0x1.fffffep30F)};
  e.scale = (float)((s->highest - s->lowest) / (*most - *least));
  if (s->mode == MIN_COMBINED) {
    e.origin = *least;
    e.shift = s->lowest < 0 ? (float)s->lowest : 0.5F;
    e.rounding = s->lowest < 0 ? AWAY_FROM_ZERO : DOWN;
  } else if (s->mode == MIN_FIRST) {
    if (*most == *least) e.scale = 0;
    e.offset = (float)s->lowest - roundf(*least * e.scale);
    e.least = -INFINITY;
    e.most = INFINITY;
  } else {
    float first = (float)s->first, last = (float)s->highest;
    e.scale = fminf(first * *least > 0 ? first / *least : FLT_MAX,
                    last * *most > 0 ? last / *most : FLT_MAX);
    e.least = *least = first / e.scale;
    e.most = *most = last / e.scale;
    e.rounding = to_even ? TO_EVEN : AWAY_FROM_ZERO;
  }
  return e;
}

static tn_status *quantize_run(tn_call *c) {
  tn_attrs attrs = tn_call_attrs(c);
  scheme s = read_scheme(attrs);
  bool to_even = tn_str_is(tn_attr_string(attrs, "round_mode"), "HALF_TO_EVEN");
  if (to_even && s.mode != SCALED) return tn_invalid("HALF_TO_EVEN is only for the SCALED mode");
  tn_channel_map map = {.loop = encode, .settings_size = sizeof(encoding)};
  TN_TRY(tn_channels_read(c, &map.channels));
  TN_TRY(tn_channels_check_ranges(c, 1, map.channels));
  encoding *encodings;
  tn_tensor *leasts, *mosts;
  const tn_shape *shape = axis_of(attrs) < 0 ? &tn_scalar_shape : TN_SHAPE(map.channels.count);
  TN_TRY(tn_scratch(c, map.channels.count, sizeof *encodings, &encodings));
  TN_TRY(tn_output(c, 1, TN_FLOAT, shape, &leasts));
  TN_TRY(tn_output(c, 2, TN_FLOAT, shape, &mosts));
  for (int64_t i = 0; i < map.channels.count; i++) {
    float low = (float)tn_tensor_real(tn_input(c, 1), i),
          high = (float)tn_tensor_real(tn_input(c, 2), i);
    if (high < low) return tn_invalid("max_range must not be less than min_range");
    /* The range takes in zero, and is not so narrow that its scale overflows. */
    float narrowest =
        fmaxf(1, fmaxf(fabsf(low), fabsf(high))) * tn_attr_float(attrs, "ensure_minimum_range");
    float *least = tn_tensor_at(leasts, i), *most = tn_tensor_at(mosts, i);
    *least = fminf(0, low);
    *most = fmaxf(0, fmaxf(high, *least + narrowest));
    encodings[i] = plan_encoding(&s, to_even, least, most);
  }
  map.settings = encodings;
  return tn_channels_map(c, &map, tn_attr_type(attrs, "T"));
}

/* (x + shift) * scale + origin */
typedef struct decoding {
  float shift, scale, origin;
} decoding;

static void decode(double *values, int64_t count, const void *settings, int64_t step) {
  const decoding *d = settings;
  for (int64_t i = 0; i < count; i++, d += step)
    values[i] = ((float)values[i] + d->shift) * d->scale + d->origin;
}

static decoding plan_decoding(const scheme *s, float least, float most) {
  float lowest = (float)s->lowest, highest = (float)s->highest;
  float scale = (most - least) / (highest - lowest);
  if (s->mode == MIN_COMBINED) return (decoding){-lowest, scale, least};
  if (s->mode == MIN_FIRST) {
    float origin = most == least ? least : roundf(least / scale) * scale;
    return (decoding){0, scale, origin - lowest * scale};
  }
  return (decoding){
      0, lowest == 0 ? most / highest : fmaxf(least / (float)s->first, most / highest), 0};
}

static tn_status *dequantize_run(tn_call *c) {
  scheme s = read_scheme(tn_call_attrs(c));
  tn_channel_map map = {.loop = decode, .settings_size = sizeof(decoding)};
  TN_TRY(tn_channels_read(c, &map.channels));
  TN_TRY(tn_channels_check_ranges(c, 1, map.channels));
  decoding *decodings;
  TN_TRY(tn_scratch(c, map.channels.count, sizeof *decodings, &decodings));
  for (int64_t i = 0; i < map.channels.count; i++) {
    decodings[i] = plan_decoding(&s, (float)tn_tensor_real(tn_input(c, 1), i),
                                 (float)tn_tensor_real(tn_input(c, 2), i));
  }
  map.settings = decodings;
  return tn_channels_map(c, &map, tn_attr_type(tn_call_attrs(c), "dtype"));
}

const tn_op tn_array_quantize_ops[] = {
    {.name = "QuantizeV2", .flags = TN_PURE, .shape = tn_channels_shape, .run = quantize_run},
    {.name = "Dequantize", .flags = TN_PURE, .shape = tn_channels_shape, .run = dequantize_run},
    {0},
};
