/* The libraries that a build may leave out; see cmake/dependencies.cmake. */
#ifndef TENON_BASE_OPTIONAL_H
#define TENON_BASE_OPTIONAL_H

#include "base/status.h"

static inline tn_status *tn_missing_library(const char *library, const char *option) {
  return tn_error(TN_UNIMPLEMENTED, "this needs %s; install it and rebuild Tenon with -D%s=ON",
                  library, option);
}

#endif
