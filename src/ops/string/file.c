/* Whole files as strings. */
#include "base/file.h"

#include "base/file_write.h"
#include "ops/string/convert.h"

static tn_status *file_shape(tn_infer *c) {
  for (int i = 0; i < c->input_count; i++) TN_TRY(tn_infer_check_rank(c, i, 0, 0));
  return tn_infer_scalars(c);
}

static tn_status *read_file_run(tn_call *c) {
  char *path;
  TN_TRY(tn_input_path(c, 0, &path));
  tn_bytes contents = {0};
  tn_status *err = tn_file_read(path, &contents);
  if (!err) return tn_output_bytes(c, 0, &contents);
  tn_bytes_free(&contents);
  return err;
}

static tn_status *write_file_run(tn_call *c) {
  char *path;
  const tn_tensor *contents;
  TN_TRY(tn_input_path(c, 0, &path));
  TN_TRY(tn_input_ranked(c, 1, 0, "the contents", &contents));
  tn_make_folders(path);
  return tn_file_write(path, tn_tensor_str(contents, 0), false);
}

const tn_op tn_file_ops[] = {
    {.name = "ReadFile", .flags = TN_NO_GRADIENT, .shape = file_shape, .run = read_file_run},
    {.name = "WriteFile", .flags = TN_NO_GRADIENT, .shape = file_shape, .run = write_file_run},
    {0},
};
