/* Device lists. A config may ask for several CPU devices; they are all the same processor. */
#include "base/alloc.h"
#include "capi/session.h"

struct TF_DeviceList {
  tn_arena arena;
  const char **names;
  int count;
  uint64_t first_incarnation;
};

static tn_status *fill_list(const tn_engine *engine, TF_DeviceList *list) {
  if (!list) return tn_out_of_memory();
  list->first_incarnation = (uintptr_t)engine;
  list->names = tn_arena_array(&list->arena, (size_t)engine->cpu_devices, sizeof(char *));
  if (!list->names) return tn_out_of_memory();
  for (; list->count < engine->cpu_devices; list->count++) {
    list->names[list->count] =
        tn_arena_printf(&list->arena, TN_HOST_NAME "/device:CPU:%d", list->count);
    if (!list->names[list->count]) return tn_out_of_memory();
  }
  return NULL;
}

TF_DeviceList *tn_list_devices(const tn_engine *engine, TF_Status *status) {
  TF_DeviceList *list = tn_zalloc(sizeof *list);
  if (tn_report(status, fill_list(engine, list))) return list;
  TF_DeleteDeviceList(list);
  return NULL;
}

void TF_DeleteDeviceList(TF_DeviceList *list) {
  if (list) tn_arena_free(&list->arena);
  tn_free(list);
}

int TF_DeviceListCount(const TF_DeviceList *list) {
  return list ? list->count : 0;
}

static bool has_device(const TF_DeviceList *list, int index, TF_Status *status) {
  int count = TF_DeviceListCount(list);
  bool exists = index >= 0 && index < count;
  tn_report(status,
            exists ? NULL : tn_invalid("there are %d devices, and so no device %d", count, index));
  return exists;
}

const char *TF_DeviceListName(const TF_DeviceList *list, int index, TF_Status *status) {
  return has_device(list, index, status) ? list->names[index] : NULL;
}

const char *TF_DeviceListType(const TF_DeviceList *list, int index, TF_Status *status) {
  return has_device(list, index, status) ? "CPU" : NULL;
}

int64_t TF_DeviceListMemoryBytes(const TF_DeviceList *list, int index, TF_Status *status) {
  enum { NOMINAL_CPU_BYTES = 256 << 20 }; /* What the reference says of any CPU; it is no limit. */
  return has_device(list, index, status) ? NOMINAL_CPU_BYTES : -1;
}

uint64_t TF_DeviceListIncarnation(const TF_DeviceList *list, int index, TF_Status *status) {
  return has_device(list, index, status) ? list->first_incarnation + (uint64_t)index : 0;
}
