/* What the readers and the writer of checkpoints share. */
#ifndef TENON_FORMATS_CHECKPOINT_FORMAT_H
#define TENON_FORMATS_CHECKPOINT_FORMAT_H

#include <pthread.h>

#include "base/arena.h"
#include "base/map.h"
#include "formats/checkpoint.h"
#include "formats/table.h"

/* The fields of BundleHeaderProto, BundleEntryProto and VersionDef. */
enum { TN_HEADER_SHARDS = 1, TN_HEADER_ENDIANNESS = 2, TN_HEADER_VERSION = 3 };
enum {
  TN_ENTRY_DTYPE = 1,
  TN_ENTRY_SHAPE = 2,
  TN_ENTRY_SHARD = 3,
  TN_ENTRY_OFFSET = 4,
  TN_ENTRY_SIZE = 5,
  TN_ENTRY_CHECKSUM = 6,
  TN_ENTRY_SLICES = 7,
};
enum { TN_VERSION_PRODUCER = 1, TN_VERSION_MIN_CONSUMER = 2 };

/* Those of V1: SavedTensorSlices, SavedTensorSliceMeta, SavedSliceMeta and SavedSlice. */
enum { TN_ROW_META = 1, TN_ROW_DATA = 2 };
enum { TN_META_TENSOR = 1, TN_META_VERSION = 2 };
enum { TN_LISTED_NAME = 1, TN_LISTED_SHAPE = 2, TN_LISTED_DTYPE = 3, TN_LISTED_SLICE = 4 };
enum { TN_DATA_NAME = 1, TN_DATA_SLICE = 2, TN_DATA_VALUES = 3 };

/* The repeated field of TensorProto in which V1 holds the values of a dtype. */
typedef struct tn_value_field {
  uint32_t number;
  tn_wire_type type;
  int per_element;
} tn_value_field;

tn_value_field tn_value_field_of(tn_dtype dtype);

/* Both formats are at this version of their own. */
enum { TN_CHECKPOINT_VERSION = 1 };

typedef struct tn_piece {
  tn_slice slice;
  int shard; /* In V1. In V2, the catalog has a tn_saved under the slice's key. */
  struct tn_piece *next;
} tn_piece;

/* What a checkpoint holds. Zeroed is empty and ready. */
typedef struct tn_catalog {
  tn_arena arena;
  tn_map by_name;     /* Of tn_saved, with those that hold the elements of slices. */
  tn_saved **tensors; /* Without those. */
  size_t count;
  size_t capacity;
} tn_catalog;

/* Adds a name that is new. */
tn_status *tn_catalog_add(tn_catalog *catalog, tn_str name, tn_dtype dtype, const tn_shape *shape,
                          tn_saved **saved);
tn_status *tn_catalog_add_piece(tn_catalog *catalog, tn_saved *saved, const tn_slice *slice,
                                int shard);
void tn_catalog_sort(tn_catalog *catalog); /* By name. */
void tn_catalog_free(tn_catalog *catalog);

/* Reads one piece, or all of a tensor that has none. `lazily` allows a stored tensor. */
typedef tn_status *tn_piece_reader(tn_checkpoint *checkpoint, const tn_saved *saved,
                                   const tn_piece *piece, bool lazily, tn_tensor **out);

struct tn_checkpoint {
  tn_object object;
  const char *path;
  tn_catalog catalog;
  tn_piece_reader *read_piece;

  pthread_mutex_t lock; /* For opening shards. */
  tn_open_file *shards; /* Each stays open from its first use on; until then, `path` is NULL. */
  int shard_count;
};

/* Each fills an empty checkpoint from its `path`. */
tn_status *tn_checkpoint_load_v1(tn_checkpoint *checkpoint);
tn_status *tn_checkpoint_load_v2(tn_checkpoint *checkpoint, const char *index_path);

tn_status *tn_checkpoint_set_shard_count(tn_checkpoint *checkpoint, int count);

/* `path` lasts as long as the checkpoint; NULL stands for a failed allocation. */
tn_status *tn_checkpoint_open_shard(tn_checkpoint *checkpoint, int index, const char *path);

/* Adds a tensor that the file `path` describes by a dtype number and a TensorShapeProto, or finds
 * it if an earlier file described it in the same way. */
tn_status *tn_checkpoint_declare(tn_checkpoint *checkpoint, const char *path, tn_str name,
                                 uint64_t dtype, tn_str shape_proto, tn_saved **saved);

/* Adds a piece for each TensorSliceProto in field `number` of a message. */
tn_status *tn_checkpoint_declare_pieces(tn_checkpoint *checkpoint, const char *path,
                                        tn_saved *saved, tn_str message, uint32_t number,
                                        int shard);

tn_status *tn_checkpoint_check_version(const char *path, tn_str version_def);

/* TN_DATA_LOSS:  PATH is damaged: the entry for "NAME" SYMPTOM. */
TN_FAILS tn_status *tn_damaged_entry(const char *path, tn_str name, const char *symptom);

/* The files of a V2 checkpoint, or NULL. */
char *tn_index_path(tn_arena *arena, const char *prefix);
char *tn_shard_path(tn_arena *arena, const char *prefix, int shard, int shard_count);

/* In V2, a string tensor is its lengths as varints, their masked CRC, and then all the text. This
 * continues that CRC, which goes on to cover its own masked form and the text. */
uint32_t tn_crc32c_of_length(uint32_t crc, uint64_t length);

#endif
