/* The named state of a session or an eager context: variables, tables, random streams. State
 * belongs here and not to a kernel, because each plan has kernels of its own. Thread-safe. */
#ifndef TENON_KERNEL_RESOURCE_H
#define TENON_KERNEL_RESOURCE_H

#include <pthread.h>

#include "base/map.h"
#include "base/object.h"

typedef struct tn_resources {
  pthread_mutex_t lock;
  tn_map by_key;
} tn_resources;

typedef struct tn_resource_key {
  const tn_class *type;
  tn_str container;
  tn_str name;
} tn_resource_key;

/* Sets up a zeroed object. It runs under the table's lock. */
typedef tn_status *tn_resource_init(tn_object *object, const void *argument);

void tn_resources_init(tn_resources *resources);
void tn_resources_destroy(tn_resources *resources);

/* Finds an object, or makes it and calls `init`, if there is one. `object` is the address of a
 * pointer, which the caller releases. */
tn_status *tn_resource_obtain(tn_resources *resources, tn_resource_key key, tn_resource_init *init,
                              const void *argument, void *object);

#endif
