#include "input.h"

#include <stdlib.h>

#include "chain.h"
#include "common.h"
#include "npy.h"

/* Where the parts of a picture lie in an input; a size of -1 is the picture's own. */
typedef struct layout {
  int64_t height, width, channels;
  bool has_batch, has_channels, is_planar;
} layout;

static _Noreturn void fail_to_fit(const port *input, const char *path, const char *what) {
  fail("%s holds %s, but the input '%s' takes %s", path, what, input->key,
       describe(input->dtype, &input->shape));
}

static _Noreturn void fail_to_fit_tensor(const port *input, const char *path, TF_Tensor *tensor) {
  shape dims = shape_of(tensor);
  fail_to_fit(input, path, describe(TF_TensorType(tensor), &dims));
}

/* A tensor of one string, with as many dimensions of 1 as `rank` says. */
static TF_Tensor *whole_file(const file *contents, int rank) {
  shape dims = {0};
  while (dims.rank < rank) dims.dims[dims.rank++] = 1;
  TF_Tensor *tensor = new_tensor(TF_STRING, &dims);
  TF_StringCopy(TF_TensorData(tensor), contents->data, contents->size);
  return tensor;
}

static bool is_channel_count(int64_t size) {
  return size == 1 || size == 3 || size == 4;
}

static bool find_layout(const shape *wanted, layout *l) {
  const int64_t *dims = wanted->dims;
  if (wanted->rank < 0) {
    *l = (layout){-1, -1, -1, .has_batch = true, .has_channels = true};
  } else if (wanted->rank == 4 && is_channel_count(dims[1]) && !is_channel_count(dims[3])) {
    *l = (layout){dims[2],          dims[3], dims[1], .has_batch = true, .has_channels = true,
                  .is_planar = true};
  } else if (wanted->rank == 4) {
    *l = (layout){dims[1], dims[2], dims[3], .has_batch = true, .has_channels = true};
  } else if (wanted->rank == 3 && is_channel_count(dims[2])) {
    *l = (layout){dims[0], dims[1], dims[2], .has_channels = true};
  } else if (wanted->rank == 3) {
    *l = (layout){dims[1], dims[2], 1, .has_batch = true};
  } else {
    return false;
  }
  if (l->channels < 0) l->channels = 3;
  return is_channel_count(l->channels) && l->height <= INT32_MAX && l->width <= INT32_MAX;
}

/* The pixels as uint8[1, height, width, channels]. */
static TF_Tensor *decode(const file *contents, const char *op, int64_t channels) {
  TF_Tensor *encoded = whole_file(contents, 0);
  chain c = chain_start(encoded, contents->path);
  TF_OperationDescription *draft = chain_draft(&c, op);
  TF_SetAttrInt(draft, "channels", channels);
  chain_add(&c, draft);
  chain_binary(&c, "ExpandDims", chain_ints(&c, &(int32_t){0}, 1));
  TF_Tensor *pixels = chain_finish(&c);
  TF_DeleteTensor(encoded);
  return pixels;
}

static void resize(chain *c, const int32_t size[2]) {
  TF_Output operand = chain_ints(c, size, 2);
  TF_OperationDescription *draft = chain_draft(c, "ResizeBilinear");
  TF_AddInput(draft, operand);
  TF_SetAttrBool(draft, "half_pixel_centers", true); /* As tf.image.resize does. */
  chain_add(c, draft);
}

static void squeeze(chain *c, int64_t axis) {
  TF_OperationDescription *draft = chain_draft(c, "Squeeze");
  TF_SetAttrIntList(draft, "squeeze_dims", &axis, 1);
  chain_add(c, draft);
}

static TF_Tensor *read_picture(const port *input, const file *contents, const char *decoder,
                               pixel_range range) {
  layout l;
  if (!is_real(input->dtype) || !find_layout(&input->shape, &l)) {
    fail_to_fit(input, contents->path, "a picture");
  }
  TF_Tensor *pixels = decode(contents, decoder, l.channels);
  const int32_t size[] = {l.height < 0 ? TF_Dim(pixels, 1) : l.height,
                          l.width < 0 ? TF_Dim(pixels, 2) : l.width};
  chain c = chain_start(pixels, contents->path);
  resize(&c, size);
  chain_binary(&c, "Mul", chain_float(&c, (range.white - range.black) / UINT8_MAX));
  chain_binary(&c, "AddV2", chain_float(&c, range.black));
  if (kind_of(input->dtype) != KIND_FLOAT) chain_add(&c, chain_draft(&c, "Round"));
  chain_cast(&c, input->dtype);
  if (l.is_planar) chain_binary(&c, "Transpose", chain_ints(&c, (int32_t[]){0, 3, 1, 2}, 4));
  if (!l.has_channels) squeeze(&c, 3);
  if (!l.has_batch) squeeze(&c, 0);
  TF_Tensor *tensor = chain_finish(&c);
  TF_DeleteTensor(pixels);
  return tensor;
}

/* Floats may be rounded, as numpy's default float64 usually must be; integers must stay exact. */
static TF_Tensor *read_array(const port *input, const file *contents) {
  TF_Tensor *stored = npy_read(contents);
  TF_DataType dtype = TF_TensorType(stored);
  if (dtype == input->dtype) return stored;
  dtype_kind kind = kind_of(input->dtype);
  if (kind == KIND_COMPLEX ? dtype == TF_STRING : !is_real(dtype) || kind == KIND_STRING) {
    fail_to_fit_tensor(input, contents->path, stored);
  }
  TF_Tensor *converted = cast(stored, input->dtype, contents->path);
  bool must_be_exact = kind != KIND_FLOAT && kind != KIND_COMPLEX;
  for (int64_t i = 0; must_be_exact && i < TF_TensorElementCount(stored); i++) {
    if (number_at(converted, i) == number_at(stored, i)) continue;
    fail_to_fit(input, contents->path, formatted("the value %.19Lg", number_at(stored, i)));
  }
  TF_DeleteTensor(stored);
  return converted;
}

static bool fits(const shape *actual, const shape *wanted) {
  if (wanted->rank < 0) return true;
  if (actual->rank != wanted->rank) return false;
  for (int axis = 0; axis < wanted->rank; axis++) {
    if (wanted->dims[axis] >= 0 && wanted->dims[axis] != actual->dims[axis]) return false;
  }
  return true;
}

/* A single example becomes a batch of one. */
static void fit_shape(const port *input, const char *path, TF_Tensor *tensor) {
  shape actual = shape_of(tensor), batched = {1, {1}};
  if (fits(&actual, &input->shape)) return;
  for (int axis = 0; axis < actual.rank && batched.rank < MAX_RANK; axis++) {
    batched.dims[batched.rank++] = actual.dims[axis];
  }
  if (actual.rank == MAX_RANK || !fits(&batched, &input->shape))
    fail_to_fit_tensor(input, path, tensor);
  TF_SetShape(tensor, batched.dims, batched.rank);
}

static TF_Tensor *interpret(const port *input, const file *contents, pixel_range range) {
  if (is_npy(contents)) return read_array(input, contents);
  if (input->dtype == TF_STRING) return whole_file(contents, input->shape.rank);
  if (file_starts_with(contents, "\xFF\xD8\xFF"))
    return read_picture(input, contents, "DecodeJpeg", range);
  if (file_starts_with(contents, "\x89PNG"))
    return read_picture(input, contents, "DecodePng", range);
  if (!contents->size) fail("%s is empty", contents->path);
  if (file_starts_with(contents, "PK\3\4")) {
    fail("%s is an archive; if it is an .npz, unzip it and give the .npy files", contents->path);
  }
  fail("%s is not a .npy array, a JPEG or a PNG; convert it to one of these", contents->path);
}

TF_Tensor *input_read(const port *input, const char *path, pixel_range range) {
  file contents = read_file(path);
  TF_Tensor *tensor = interpret(input, &contents, range);
  fit_shape(input, contents.path, tensor);
  free(contents.data);
  return tensor;
}
