#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "formats/checkpoint_format.h"
#include "tensor/proto.h"

tn_status *tn_catalog_add(tn_catalog *catalog, tn_str name, tn_dtype dtype, const tn_shape *shape,
                          tn_saved **saved) {
  tn_saved *added = tn_arena_alloc(&catalog->arena, sizeof *added);
  const char *copy = tn_arena_string(&catalog->arena, name);
  if (!added || !copy) return tn_out_of_memory();
  *added = (tn_saved){.name = {copy, name.size}, .dtype = dtype, .shape = *shape};

  bool is_slice_key = copy[0] == '\0';
  if (!is_slice_key) {
    if (!tn_reserve(&catalog->tensors, &catalog->capacity, catalog->count + 1,
                    sizeof(tn_saved *))) {
      return tn_out_of_memory();
    }
    catalog->tensors[catalog->count++] = added;
  }
  *saved = added;
  return tn_map_put(&catalog->by_name, added->name, added);
}

tn_status *tn_catalog_add_piece(tn_catalog *catalog, tn_saved *saved, const tn_slice *slice,
                                int shard) {
  tn_piece *piece = tn_arena_alloc(&catalog->arena, sizeof *piece);
  if (!piece) return tn_out_of_memory();
  *piece = (tn_piece){*slice, shard, NULL};
  *(saved->pieces ? &saved->last_piece->next : &saved->pieces) = piece;
  saved->last_piece = piece;
  return NULL;
}

static int compare_names(const void *a, const void *b) {
  return tn_str_compare((*(tn_saved *const *)a)->name, (*(tn_saved *const *)b)->name);
}

void tn_catalog_sort(tn_catalog *catalog) {
  if (catalog->count > 1) {
    qsort(catalog->tensors, catalog->count, sizeof(tn_saved *), compare_names);
  }
}

void tn_catalog_free(tn_catalog *catalog) {
  tn_free(catalog->tensors);
  tn_map_free(&catalog->by_name);
  tn_arena_free(&catalog->arena);
}

/* Opening. */

static void destroy_checkpoint(tn_object *object) {
  tn_checkpoint *checkpoint = (tn_checkpoint *)object;
  for (int i = 0; i < checkpoint->shard_count; i++) {
    if (checkpoint->shards[i].path) close(checkpoint->shards[i].descriptor);
  }
  tn_free(checkpoint->shards);
  tn_catalog_free(&checkpoint->catalog);
  pthread_mutex_destroy(&checkpoint->lock);
}

static const tn_class checkpoint_class = {
    .name = "checkpoint", .size = sizeof(tn_checkpoint), .destroy = destroy_checkpoint};

static tn_status *load(tn_checkpoint *checkpoint, const char *path) {
  checkpoint->path = tn_arena_string(&checkpoint->catalog.arena, tn_str_of(path));
  const char *index_path = tn_index_path(&checkpoint->catalog.arena, path);
  if (!checkpoint->path || !index_path) return tn_out_of_memory();
  TN_TRY(tn_path_exists(index_path) ? tn_checkpoint_load_v2(checkpoint, index_path)
                                    : tn_checkpoint_load_v1(checkpoint));
  tn_catalog_sort(&checkpoint->catalog);
  return NULL;
}

tn_status *tn_checkpoint_open(const char *path, tn_checkpoint **out) {
  *out = NULL;
  tn_checkpoint *checkpoint = tn_object_new(&checkpoint_class);
  if (!checkpoint) return tn_out_of_memory();
  pthread_mutex_init(&checkpoint->lock, NULL);
  tn_status *err = load(checkpoint, path);
  if (err) {
    tn_object_release(checkpoint);
    return err;
  }
  *out = checkpoint;
  return NULL;
}

tn_status *tn_checkpoint_set_shard_count(tn_checkpoint *checkpoint, int count) {
  checkpoint->shards = tn_zalloc_array((size_t)count, sizeof *checkpoint->shards);
  if (!checkpoint->shards) return tn_out_of_memory();
  checkpoint->shard_count = count;
  return NULL;
}

tn_status *tn_checkpoint_open_shard(tn_checkpoint *checkpoint, int index, const char *path) {
  if (!path) return tn_out_of_memory();
  tn_open_file *shard = &checkpoint->shards[index];
  TN_TRY(tn_file_open(path, &shard->descriptor, &shard->size));
  shard->path = path;
  return NULL;
}

tn_status *tn_damaged_entry(const char *path, tn_str name, const char *symptom) {
  return tn_error(TN_DATA_LOSS, "%s is damaged: the entry for \"%.*s\" %s", path, TN_STR_ARGS(name),
                  symptom);
}

tn_status *tn_checkpoint_declare(tn_checkpoint *checkpoint, const char *path, tn_str name,
                                 uint64_t dtype, tn_str shape_proto, tn_saved **saved) {
  if (!tn_dtype_is_valid((int64_t)dtype)) return tn_damaged_entry(path, name, "has no known dtype");
  tn_shape shape;
  int64_t count;
  tn_status *err = tn_shape_decode(shape_proto, &shape);
  if (!err && !tn_shape_is_known(&shape)) err = tn_invalid("it is incomplete");
  if (!err) err = tn_shape_count(&shape, &count);
  if (err) {
    return tn_annotate(tn_recode(err, TN_DATA_LOSS), "%s: the shape of \"%.*s\"", path,
                       TN_STR_ARGS(name));
  }

  *saved = tn_map_get(&checkpoint->catalog.by_name, name);
  if (!*saved) return tn_catalog_add(&checkpoint->catalog, name, (tn_dtype)dtype, &shape, saved);
  if ((*saved)->dtype == dtype && tn_shape_equal(&(*saved)->shape, &shape)) return NULL;
  return tn_error(TN_INTERNAL, "%s gives \"%.*s\" another dtype or shape than it had before", path,
                  TN_STR_ARGS(name));
}

tn_status *tn_checkpoint_declare_pieces(tn_checkpoint *checkpoint, const char *path,
                                        tn_saved *saved, tn_str message, uint32_t number,
                                        int shard) {
  tn_reader reader = tn_reader_of(message);
  for (tn_str proto; tn_read_next(&reader, number, &proto);) {
    tn_slice slice;
    if (!tn_slice_decode(proto, &saved->shape, &slice)) {
      return tn_damaged_entry(path, saved->name, "has a slice outside its shape");
    }
    TN_TRY(tn_catalog_add_piece(&checkpoint->catalog, saved, &slice, shard));
  }
  return reader.failed ? tn_damaged_entry(path, saved->name, "is malformed") : NULL;
}

tn_status *tn_checkpoint_check_version(const char *path, tn_str version_def) {
  if (tn_wire_varint(version_def, TN_VERSION_MIN_CONSUMER) <= TN_CHECKPOINT_VERSION) return NULL;
  return tn_invalid("%s needs a newer reader of checkpoints than TensorFlow 2.19's", path);
}

/* Looking up. */

int tn_checkpoint_count(const tn_checkpoint *checkpoint) {
  return (int)checkpoint->catalog.count;
}

const tn_saved *tn_checkpoint_at(const tn_checkpoint *checkpoint, int index) {
  return checkpoint->catalog.tensors[index];
}

const tn_saved *tn_checkpoint_find(const tn_checkpoint *checkpoint, tn_str name) {
  return tn_map_get(&checkpoint->catalog.by_name, name);
}

tn_status *tn_checkpoint_require(const tn_checkpoint *checkpoint, tn_str name,
                                 const tn_saved **saved) {
  *saved = tn_checkpoint_find(checkpoint, name);
  if (*saved) return NULL;
  return tn_error(TN_NOT_FOUND,
                  "the checkpoint %s has no tensor \"%.*s\"; was it saved from another model?",
                  checkpoint->path, TN_STR_ARGS(name));
}

/* Reading. */

/* Fails unless each element of `wanted` is in just one piece. Marking elements costs no more than
 * reading them will, whereas comparing the pieces would cost the square of their number. */
static tn_status *check_coverage(const tn_checkpoint *checkpoint, const tn_saved *saved,
                                 const tn_slice *wanted) {
  const int64_t count = tn_shape_product(&wanted->shape, 0, wanted->shape.rank);
  int64_t missing = count;
  for (const tn_piece *piece = saved->pieces; piece && missing > 0; piece = piece->next) {
    missing -= tn_slice_overlap(&piece->slice, wanted);
  }
  if (missing > 0) {
    return tn_invalid("the checkpoint %s holds only some of the wanted slices of \"%.*s\"",
                      checkpoint->path, TN_STR_ARGS(saved->name));
  }
  bool *marks = tn_zalloc_array((size_t)count, sizeof *marks);
  if (!marks) return tn_out_of_memory();
  const tn_piece *piece = saved->pieces;
  while (piece && tn_slice_mark_overlap(&piece->slice, wanted, marks)) piece = piece->next;
  tn_free(marks);
  if (!piece) return NULL;
  return tn_error(TN_INTERNAL, "the checkpoint %s holds slices of \"%.*s\" that overlap",
                  checkpoint->path, TN_STR_ARGS(saved->name));
}

static tn_status *copy_piece(tn_checkpoint *checkpoint, const tn_saved *saved,
                             const tn_piece *piece, const tn_slice *wanted, tn_tensor *into) {
  tn_slice held = piece ? piece->slice : tn_slice_whole(&saved->shape);
  if (tn_slice_overlap(&held, wanted) == 0) return NULL;
  tn_tensor *elements;
  TN_TRY(checkpoint->read_piece(checkpoint, saved, piece, false, &elements));
  tn_status *err = tn_slice_copy_overlap(&held, elements, wanted, into);
  tn_tensor_release(elements);
  return err;
}

static tn_status *assemble(tn_checkpoint *checkpoint, const tn_saved *saved, const tn_slice *wanted,
                           tn_tensor **out) {
  if (saved->pieces) TN_TRY(check_coverage(checkpoint, saved, wanted));
  tn_tensor *result;
  TN_TRY(tn_tensor_new(NULL, saved->dtype, &wanted->shape, &result));
  tn_status *err = saved->pieces ? NULL : copy_piece(checkpoint, saved, NULL, wanted, result);
  for (const tn_piece *piece = saved->pieces; piece && !err; piece = piece->next) {
    err = copy_piece(checkpoint, saved, piece, wanted, result);
  }
  if (err) {
    tn_tensor_release(result);
    return err;
  }
  *out = result;
  return NULL;
}

static tn_status *read_slice(tn_checkpoint *checkpoint, const tn_saved *saved,
                             const tn_slice *slice, bool lazily, tn_tensor **out) {
  *out = NULL;
  if (saved->dtype == TN_VARIANT || saved->dtype == TN_RESOURCE) {
    return tn_error(TN_UNIMPLEMENTED, "\"%.*s\" in %s is a %s, which Tenon cannot restore",
                    TN_STR_ARGS(saved->name), checkpoint->path, tn_dtype_name(saved->dtype));
  }
  tn_slice wanted = slice ? *slice : tn_slice_whole(&saved->shape);
  if (!saved->pieces && tn_shape_equal(&wanted.shape, &saved->shape)) {
    return checkpoint->read_piece(checkpoint, saved, NULL, lazily, out);
  }
  for (const tn_piece *piece = saved->pieces; piece; piece = piece->next) {
    if (!tn_slice_equal(&piece->slice, &wanted)) continue;
    return checkpoint->read_piece(checkpoint, saved, piece, lazily, out);
  }
  return assemble(checkpoint, saved, &wanted, out);
}

tn_status *tn_checkpoint_read(tn_checkpoint *checkpoint, const tn_saved *saved,
                              const tn_slice *slice, tn_tensor **out) {
  return read_slice(checkpoint, saved, slice, false, out);
}

tn_status *tn_checkpoint_read_lazily(tn_checkpoint *checkpoint, const tn_saved *saved,
                                     const tn_slice *slice, tn_tensor **out) {
  return read_slice(checkpoint, saved, slice, true, out);
}
