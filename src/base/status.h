/* Errors. A status is an owned pointer, NULL for success: return it, or free it. */
#ifndef TENON_BASE_STATUS_H
#define TENON_BASE_STATUS_H

/* Numbered as TF_Code. */
typedef enum tn_code {
  TN_OK = 0,
  TN_CANCELLED = 1,
  TN_UNKNOWN = 2,
  TN_INVALID_ARGUMENT = 3,
  TN_DEADLINE_EXCEEDED = 4,
  TN_NOT_FOUND = 5,
  TN_ALREADY_EXISTS = 6,
  TN_PERMISSION_DENIED = 7,
  TN_RESOURCE_EXHAUSTED = 8,
  TN_FAILED_PRECONDITION = 9,
  TN_ABORTED = 10,
  TN_OUT_OF_RANGE = 11,
  TN_UNIMPLEMENTED = 12,
  TN_INTERNAL = 13,
  TN_UNAVAILABLE = 14,
  TN_DATA_LOSS = 15,
} tn_code;

typedef struct tn_status {
  tn_code code;
  const char *message;
} tn_status;

#define TN_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define TN_FAILS __attribute__((cold, returns_nonnull, warn_unused_result))

/* Returns early on failure, so use it only while owning nothing. */
#define TN_TRY(call)                   \
  do {                                 \
    tn_status *tn_failure = (call);    \
    if (tn_failure) return tn_failure; \
  } while (0)

#define TN_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

TN_FAILS tn_status *tn_error(tn_code code, const char *format, ...) TN_PRINTF(2, 3);

/* Short for tn_error(TN_INVALID_ARGUMENT, ...). */
TN_FAILS tn_status *tn_invalid(const char *format, ...) TN_PRINTF(1, 2);

/* Allocates nothing. */
TN_FAILS tn_status *tn_out_of_memory(void);

tn_code tn_errno_code(int number);

/* "CONTEXT: what errno means", with the code that stands for that errno. */
TN_FAILS tn_status *tn_errno_error(int number, const char *format, ...) TN_PRINTF(2, 3);

/* Consumes a failure and returns it with "CONTEXT: " before its message. */
TN_FAILS tn_status *tn_annotate(tn_status *failure, const char *format, ...) TN_PRINTF(2, 3);

/* Consumes a failure and returns it under another code. Exhausted memory stays what it is. */
TN_FAILS tn_status *tn_recode(tn_status *failure, tn_code code);

tn_status *tn_status_copy(const tn_status *status);
void tn_status_free(tn_status *status);

#endif
