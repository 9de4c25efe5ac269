#include "runtime/input_pipelines.h"

#include "autodiff/trace.h"
#include "base/file.h"
#include "formats/idx.h"
#include "ops/data/dataset.h"
#include "ops/registry.h"

enum {
  MAX_WIDTH = 2, /* Of an element, and of what a function takes or gives. */
  PREFETCHED_BATCHES = 1,
  ENDLESS = -1,
  IMAGENET_SHUFFLE = 1024,
  IMAGENET_SIDE = 224,
  CHANNELS = 3,
  CROP_ATTEMPTS = 10,
  MNIST_SHUFFLE = 50000,
  MNIST_SIDE = 28,
};

/* The components of a dataset's elements, or the parameters of a function. */
typedef struct layout {
  int width;
  int64_t dtypes[MAX_WIDTH];
  tn_shape shapes[MAX_WIDTH];
} layout;

typedef struct idx_file {
  const char *path;
  tn_idx_header header;
} idx_file;

typedef struct pipeline {
  layout output;
  int batch_size;
  const char *pattern;
  idx_file images, labels;
} pipeline;

/* Emits the body of a function, and sets as many results as it has. */
typedef void recipe(tn_grad *g, const pipeline *p, const tn_value *parameters, tn_value *results);

static const layout nothing = {0};
static const layout one_string = {.width = 1, .dtypes = {TN_STRING}};
static const layout two_strings = {.width = 2, .dtypes = {TN_STRING, TN_STRING}};

static tn_status *trace_recipe(tn_trace *trace, tn_grad *inner, const pipeline *p, const char *name,
                               recipe *body, const layout *takes, tn_function **function) {
  tn_value parameters[MAX_WIDTH] = {0}, results[MAX_WIDTH] = {0};
  for (int i = 0; i < takes->width; i++) {
    TN_TRY(tn_trace_parameter(trace, (tn_dtype)takes->dtypes[i], &takes->shapes[i], NULL,
                              &inner->held));
    parameters[i] = inner->held.items[i];
  }
  body(inner, p, parameters, results);
  TN_TRY(tn_grad_status(inner));
  return tn_trace_finish(trace, name, true, (tn_values){results, results[1] ? 2 : 1}, function);
}

/* Adds a function to the graph that `g` builds, and gives an attr that names it. */
static tn_attr function_attr(tn_grad *g, const char *attr_name, const pipeline *p, const char *name,
                             recipe *body, const layout *takes) {
  tn_func_ref *reference = tn_grad_scratch(g, 1, sizeof *reference);
  if (g->failure) return (tn_attr){.name = attr_name};
  tn_trace trace;
  tn_function *function = NULL;
  tn_status *err = tn_trace_begin(&trace, g->builder->graph->hooks, tn_op_find, NULL);
  tn_grad inner = {.builder = tn_trace_builder(&trace)};
  if (!err) err = trace_recipe(&trace, &inner, p, name, body, takes, &function);
  if (!err) err = tn_builder_define(g->builder, function, &trace.body.graph->library);
  if (!err) reference->name = tn_arena_string(&g->scratch, tn_str_of(function->signature.name));
  tn_grad_note(g, err || reference->name ? err : tn_out_of_memory());
  tn_object_release(function);
  tn_grad_free(&inner);
  tn_trace_end(&trace);
  return tn_func_attr(attr_name, reference);
}

static tn_value emit_array(tn_grad *g, tn_dtype dtype, const tn_shape *shape, const void *items) {
  tn_tensor *tensor = NULL;
  tn_value value = NULL;
  if (tn_grad_note(g, tn_tensor_new_from(NULL, dtype, shape, items, &tensor))) {
    value = tn_emit_tensor(g, tensor);
  }
  tn_tensor_release(tensor);
  return value;
}

static tn_value emit_string(tn_grad *g, const char *text) {
  tn_string string = {0};
  tn_grad_note(g, tn_string_set(&string, tn_str_of(text)));
  tn_value value = emit_array(g, TN_STRING, &tn_scalar_shape, &string);
  tn_string_clear(&string);
  return value;
}

static tn_value emit_int64(tn_grad *g, int64_t value) {
  return emit_array(g, TN_INT64, &tn_scalar_shape, &value);
}

static tn_value emit_pair(tn_grad *g, int64_t first, int64_t second) {
  return tn_emit_ints(g, (const int64_t[]){first, second}, 2);
}

static tn_value emit_single(tn_grad *g, int64_t value) {
  return tn_emit_ints(g, &value, 1);
}

static tn_value emit_join(tn_grad *g, tn_value a, tn_value b) {
  return tn_emit3(g, "ConcatV2", a, b, tn_emit_int(g, 0));
}

static tn_attr shapes_attr(const char *name, const tn_shape *shapes, int count) {
  return (tn_attr){name, TN_ATTR_SHAPE, true, count, .shapes = shapes};
}

/* An op that declares what its elements are, and may have one attr more. */
static tn_value emit_declaring(tn_grad *g, const char *op_name, const layout *gives,
                               tn_values inputs, const tn_attr *extra) {
  tn_attr attrs[] = {
      tn_types_attr("output_types", gives->dtypes, gives->width),
      shapes_attr("output_shapes", gives->shapes, gives->width),
      tn_bool_attr("preserve_cardinality", true),
      extra ? *extra : (tn_attr){0},
  };
  return tn_emit(g, op_name, inputs, (tn_attrs){attrs, TN_COUNT(attrs) - !extra});
}

static tn_value shuffle_and_repeat(tn_grad *g, tn_value dataset, const layout *gives, int buffer) {
  tn_value unseeded = emit_int64(g, 0);
  dataset = emit_declaring(g, "ShuffleDataset", gives,
                           TN_VALUES(dataset, emit_int64(g, buffer), unseeded, unseeded), NULL);
  return emit_declaring(g, "RepeatDataset", gives, TN_VALUES(dataset, emit_int64(g, ENDLESS)),
                        NULL);
}

static tn_value prefetch(tn_grad *g, const pipeline *p, tn_value batches) {
  return emit_declaring(g, "PrefetchDataset", &p->output,
                        TN_VALUES(batches, emit_int64(g, PREFETCHED_BATCHES)), NULL);
}

static tn_status *add_pipeline(tn_graph *graph, const pipeline *p, const char *name,
                               recipe *dataset, tn_node **get_next) {
  tn_graph_mark mark = tn_graph_mark_now(graph);
  tn_graph_builder builder = tn_graph_builder_of(graph, "", tn_op_find);
  tn_grad g = {.builder = &builder.builder};
  tn_attr factory = function_attr(&g, "dataset_factory", p, name, dataset, &nothing);
  tn_value iterator = emit_declaring(&g, "OneShotIterator", &p->output, (tn_values){0}, &factory);
  tn_value next = emit_declaring(&g, "IteratorGetNext", &p->output, TN_VALUES(iterator), NULL);
  *get_next = next ? next->edge.node : NULL;
  tn_status *err = tn_grad_status(&g);
  tn_grad_free(&g);
  if (err) tn_graph_revert(graph, mark);
  return err;
}

/* ---- Three floats ---- */

static void fake_dataset(tn_grad *g, const pipeline *p, const tn_value *none, tn_value *dataset) {
  (void)none;
  tn_value values = emit_array(g, TN_FLOAT, TN_SHAPE(3), (const float[]){42, 43, 44});
  *dataset = emit_declaring(g, "TensorSliceDataset", &p->output, TN_VALUES(values), NULL);
}

tn_status *tn_add_fake_pipeline(tn_graph *graph, tn_node **get_next) {
  pipeline p = {.output = {.width = 1, .dtypes = {TN_FLOAT}}};
  return add_pipeline(graph, &p, "fake_dataset", fake_dataset, get_next);
}

/* ---- ImageNet ---- */

/* Sets the [top, left] and the [height, width] of a random crop of a picture of that shape. */
static void choose_crop(tn_grad *g, tn_value shape, tn_value *corner, tn_value *size) {
  static const float aspects[] = {3.0F / 4, 4.0F / 3}, areas[] = {0.08F, 1};
  tn_value whole_box = emit_array(g, TN_FLOAT, TN_SHAPE(1, 1, 4), (const float[]){0, 0, 1, 1});
  tn_value begin =
      tn_emit(g, "SampleDistortedBoundingBoxV2",
              TN_VALUES(shape, whole_box, tn_emit_scalar(g, TN_FLOAT, 0)),
              TN_ATTRS((tn_attr){"aspect_ratio_range", TN_ATTR_FLOAT, true, 2, .reals = aspects},
                       (tn_attr){"area_range", TN_ATTR_FLOAT, true, 2, .reals = areas},
                       tn_int_attr("max_attempts", CROP_ATTEMPTS)));
  tn_value axis = emit_single(g, 0), two = emit_single(g, 2);
  tn_value whole = tn_emit3(g, "Slice", shape, axis, two);
  tn_value drawn = tn_emit3(g, "Slice", tn_emitted_output(g, begin, 1), axis, two);
  tn_value is_whole = tn_emit2(g, "All", tn_emit2(g, "Equal", drawn, whole), axis);

  tn_value side = tn_emit2(g, "Min", whole, axis);
  tn_value margins = tn_emit2(g, "FloorDiv", tn_emit2(g, "Sub", whole, side), tn_emit_int(g, 2));
  *corner = tn_emit3(g, "SelectV2", is_whole, margins, tn_emit3(g, "Slice", begin, axis, two));
  *size = tn_emit3(g, "SelectV2", is_whole, side, drawn);
}

/* Decodes only what the crop needs. */
static void crop_jpeg(tn_grad *g, const pipeline *p, const tn_value *file, tn_value *crop) {
  (void)p;
  tn_value corner, size;
  choose_crop(g, tn_emit1(g, "ExtractJpegShape", *file), &corner, &size);
  *crop = tn_emit(g, "DecodeAndCropJpeg", TN_VALUES(*file, emit_join(g, corner, size)),
                  TN_ATTRS(tn_int_attr("channels", CHANNELS)));
}

static void crop_other(tn_grad *g, const pipeline *p, const tn_value *file, tn_value *crop) {
  (void)p;
  tn_value picture = tn_emit(
      g, "DecodeImage", TN_VALUES(*file),
      TN_ATTRS(tn_int_attr("channels", CHANNELS), tn_bool_attr("expand_animations", false)));
  tn_value corner, size;
  choose_crop(g, tn_emit1(g, "Shape", picture), &corner, &size);
  *crop = tn_emit3(g, "Slice", picture, emit_join(g, corner, emit_single(g, 0)),
                   emit_join(g, size, emit_single(g, CHANNELS)));
}

static tn_value decode_crop(tn_grad *g, const pipeline *p, tn_value file) {
  static const char jpeg_start[] = "\xff\xd8\xff";
  static const tn_shape crop_shape = {3, {TN_UNKNOWN_DIM, TN_UNKNOWN_DIM, CHANNELS}};
  tn_value start =
      tn_emit3(g, "Substr", file, tn_emit_int(g, 0), tn_emit_int(g, (int64_t)strlen(jpeg_start)));
  tn_value is_jpeg = tn_emit2(g, "Equal", start, emit_string(g, jpeg_start));
  tn_attr then_branch = function_attr(g, "then_branch", p, "crop_jpeg", crop_jpeg, &one_string);
  tn_attr else_branch = function_attr(g, "else_branch", p, "crop_other", crop_other, &one_string);
  return tn_emit(
      g, "If", TN_VALUES(is_jpeg, file),
      TN_ATTRS(then_branch, else_branch, tn_types_attr("Tout", (const int64_t[]){TN_UINT8}, 1),
               shapes_attr("output_shapes", &crop_shape, 1)));
}

/* Resizing is linear, so the bytes are resized as they are, and then scaled once. */
static tn_value resize_and_normalize(tn_grad *g, tn_value crop) {
  static const float means[CHANNELS] = {0.485F, 0.456F, 0.406F};
  static const float deviations[CHANNELS] = {0.229F, 0.224F, 0.225F};
  float scales[CHANNELS], shifts[CHANNELS];
  for (int i = 0; i < CHANNELS; i++) {
    scales[i] = 1 / (UINT8_MAX * deviations[i]);
    shifts[i] = -means[i] / deviations[i];
  }
  tn_value batch = tn_emit2(g, "ExpandDims", crop, tn_emit_int(g, 0));
  batch = tn_emit2(g, "ResizeBicubic", batch, emit_pair(g, IMAGENET_SIDE, IMAGENET_SIDE));
  batch = tn_emit2(g, "Mul", batch, emit_array(g, TN_FLOAT, TN_SHAPE(CHANNELS), scales));
  batch = tn_emit2(g, "AddV2", batch, emit_array(g, TN_FLOAT, TN_SHAPE(CHANNELS), shifts));
  tn_value dims = tn_emit_ints(g, (const int64_t[]){IMAGENET_SIDE, IMAGENET_SIDE, CHANNELS}, 3);
  return tn_emit2(g, "Reshape", batch, dims);
}

/* Reverses the axes from 1 up to 1 or 2: none, or the columns. */
static tn_value flip_at_random(tn_grad *g, tn_value picture) {
  tn_value one = tn_emit_int(g, 1), no_dims = tn_emit_ints(g, NULL, 0);
  tn_value end = tn_emit3(g, "RandomUniformInt", no_dims, one, tn_emit_int(g, 3));
  return tn_emit2(g, "ReverseV2", picture, tn_emit3(g, "Range", one, end, one));
}

static void prepare_picture(tn_grad *g, const pipeline *p, const tn_value *record,
                            tn_value *results) {
  tn_str keys[] = {tn_str_of("image/encoded"), tn_str_of("image/class/label")};
  tn_value no_file = emit_array(g, TN_STRING, TN_SHAPE(0), NULL);
  tn_value no_label = emit_array(g, TN_INT64, TN_SHAPE(0), NULL);
  tn_value file = tn_emit(
      g, "ParseSingleExample", TN_VALUES(*record, no_file, no_label),
      TN_ATTRS(tn_int_attr("num_sparse", 0), tn_types_attr("sparse_types", NULL, 0),
               (tn_attr){.name = "sparse_keys", .kind = TN_ATTR_STRING, .is_list = true},
               (tn_attr){"dense_keys", TN_ATTR_STRING, true, TN_COUNT(keys), .strings = keys},
               shapes_attr("dense_shapes", two_strings.shapes, TN_COUNT(keys))));
  tn_value label = tn_emit_cast(g, tn_emitted_output(g, file, 1), TN_INT32);
  results[0] = flip_at_random(g, resize_and_normalize(g, decode_crop(g, p, file)));
  results[1] = tn_emit2(g, "Sub", label, tn_emit_int(g, 1));
}

/* As in a shell, a pattern that matches nothing stands for itself, and so is reported missing. */
static tn_value match_files(tn_grad *g, tn_value pattern) {
  tn_value matches = tn_emit1(g, "MatchingFiles", pattern), one = emit_single(g, 1);
  tn_value count = tn_emit2(g, "Maximum", tn_emit1(g, "Shape", matches), one);
  tn_value names = emit_join(g, matches, tn_emit2(g, "Reshape", pattern, one));
  return tn_emit3(g, "Slice", names, emit_single(g, 0), count);
}

static void report_emptiness(tn_grad *g, const pipeline *p, const tn_value *pattern,
                             tn_value *result) {
  (void)p;
  tn_value cause = emit_string(g, "there is no record to repeat at offset 0 of");
  tn_emit3(g, "Assert", tn_emit_scalar(g, TN_BOOL, false), cause, *pattern);
  *result = tn_emit1(g, "Identity", *pattern);
}

/* An endless repeat only ends if there is nothing to repeat. What follows it says so. */
static tn_value fail_at_the_end(tn_grad *g, const pipeline *p, tn_value records, tn_value pattern) {
  tn_attr report = function_attr(g, "f", p, "report_emptiness", report_emptiness, &one_string);
  tn_value last = emit_declaring(g, "TensorDataset", &one_string, TN_VALUES(pattern), NULL);
  last = emit_declaring(g, "MapDataset", &one_string, TN_VALUES(last), &report);
  return emit_declaring(g, "ConcatenateDataset", &one_string, TN_VALUES(records, last), NULL);
}

static void imagenet_dataset(tn_grad *g, const pipeline *p, const tn_value *none,
                             tn_value *dataset) {
  enum { READ_BUFFER_BYTES = 1 << 18 };
  (void)none;
  tn_value pattern = emit_string(g, p->pattern);
  tn_value records = tn_emit3(g, "TFRecordDataset", match_files(g, pattern), emit_string(g, ""),
                              emit_int64(g, READ_BUFFER_BYTES));
  records = shuffle_and_repeat(g, records, &one_string, IMAGENET_SHUFFLE);
  records = fail_at_the_end(g, p, records, pattern);
  tn_attr prepare = function_attr(g, "f", p, "prepare_picture", prepare_picture, &one_string);
  tn_values inputs = TN_VALUES(records, emit_int64(g, p->batch_size), emit_int64(g, TN_AUTOTUNE),
                               tn_emit_scalar(g, TN_BOOL, true));
  *dataset = prefetch(g, p, emit_declaring(g, "MapAndBatchDataset", &p->output, inputs, &prepare));
}

static tn_status *begin_batches(int batch_size, const tn_shape *pictures, pipeline *p) {
  if (batch_size <= 0) return tn_invalid("batch_size must be positive, but is %d", batch_size);
  *p = (pipeline){
      .output = {2, {TN_FLOAT, TN_INT32}, {*pictures, *TN_SHAPE(batch_size)}},
      .batch_size = batch_size,
  };
  return tn_shape_insert(&p->output.shapes[0], 0, batch_size);
}

tn_status *tn_add_imagenet_pipeline(tn_graph *graph, const char *pattern, int batch_size,
                                    tn_node **get_next) {
  pipeline p;
  TN_TRY(begin_batches(batch_size, TN_SHAPE(IMAGENET_SIDE, IMAGENET_SIDE, CHANNELS), &p));
  p.pattern = pattern;
  return add_pipeline(graph, &p, "imagenet_dataset", imagenet_dataset, get_next);
}

/* ---- MNIST ---- */

static tn_value read_idx(tn_grad *g, const idx_file *file) {
  const tn_idx_header *header = &file->header;
  int64_t record_bytes = tn_shape_product(&header->shape, 1, header->shape.rank);
  tn_value zero = emit_int64(g, 0); /* No footer, and the default buffer. */
  tn_values inputs = TN_VALUES(emit_string(g, file->path), emit_int64(g, header->size),
                               emit_int64(g, record_bytes), zero, zero,
                               emit_string(g, tn_compression_name(header->compression)));
  return tn_emit(g, "FixedLengthRecordDatasetV2", inputs, TN_NO_ATTRS);
}

static tn_value decode_bytes(tn_grad *g, tn_value records, tn_dtype dtype, const tn_shape *shape) {
  tn_value bytes =
      tn_emit(g, "DecodeRaw", TN_VALUES(records), TN_ATTRS(tn_type_attr("out_type", TN_UINT8)));
  bytes = tn_emit2(g, "Reshape", bytes, tn_emit_ints(g, shape->dims, shape->rank));
  return tn_emit_cast(g, bytes, dtype);
}

/* One picture is too little work for a call, so a whole batch is decoded at once. */
static void prepare_digits(tn_grad *g, const pipeline *p, const tn_value *records,
                           tn_value *results) {
  tn_value pixels = decode_bytes(g, records[0], TN_FLOAT, &p->output.shapes[0]);
  results[0] = tn_emit2(g, "RealDiv", pixels, tn_emit_scalar(g, TN_FLOAT, UINT8_MAX));
  results[1] = decode_bytes(g, records[1], TN_INT32, &p->output.shapes[1]);
}

static void mnist_dataset(tn_grad *g, const pipeline *p, const tn_value *none, tn_value *dataset) {
  (void)none;
  layout batched = two_strings;
  batched.shapes[0] = batched.shapes[1] = *TN_SHAPE(p->batch_size);
  tn_value images = read_idx(g, &p->images), labels = read_idx(g, &p->labels);
  tn_value pairs = emit_declaring(g, "ZipDataset", &two_strings, TN_VALUES(images, labels), NULL);
  pairs = shuffle_and_repeat(g, pairs, &two_strings, MNIST_SHUFFLE);
  tn_values inputs =
      TN_VALUES(pairs, emit_int64(g, p->batch_size), tn_emit_scalar(g, TN_BOOL, true));
  tn_value batches = emit_declaring(g, "BatchDatasetV2", &batched, inputs, NULL);
  tn_attr prepare = function_attr(g, "f", p, "prepare_digits", prepare_digits, &batched);
  batches = emit_declaring(g, "MapDataset", &p->output, TN_VALUES(batches), &prepare);
  *dataset = prefetch(g, p, batches);
}

/* `shape` has an unknown count first. */
static tn_status *find_idx(tn_arena *arena, const char *folder, const char *name,
                           const tn_shape *shape, idx_file *file) {
  const char *plain = tn_arena_printf(arena, "%s/%s", folder, name);
  const char *zipped = tn_arena_printf(arena, "%s/%s.gz", folder, name);
  if (!plain || !zipped) return tn_out_of_memory();
  file->path = !tn_path_exists(plain) && tn_path_exists(zipped) ? zipped : plain;
  TN_TRY(tn_idx_read_header(file->path, &file->header));
  const tn_shape *found = &file->header.shape;
  if (tn_shape_compatible(found, shape) && found->dims[0] > 0) return NULL;
  return tn_invalid("%s at offset 0: the header gives shape %s, but it must be %s and not empty",
                    file->path, tn_shape_text(found).text, tn_shape_text(shape).text);
}

static tn_status *find_mnist(tn_arena *arena, const char *folder, pipeline *p) {
  TN_TRY(find_idx(arena, folder, "train-images-idx3-ubyte",
                  TN_SHAPE(TN_UNKNOWN_DIM, MNIST_SIDE, MNIST_SIDE), &p->images));
  return find_idx(arena, folder, "train-labels-idx1-ubyte",
                  TN_SHAPE(p->images.header.shape.dims[0]), &p->labels);
}

tn_status *tn_add_mnist_pipeline(tn_graph *graph, const char *folder, int batch_size,
                                 tn_node **get_next) {
  pipeline p;
  TN_TRY(begin_batches(batch_size, TN_SHAPE((int64_t)MNIST_SIDE * MNIST_SIDE), &p));
  tn_arena arena = {0};
  tn_status *err = find_mnist(&arena, folder, &p);
  if (!err) err = add_pipeline(graph, &p, "mnist_dataset", mnist_dataset, get_next);
  tn_arena_free(&arena);
  return err;
}
