#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

static tn_status out_of_memory = {TN_RESOURCE_EXHAUSTED, "out of memory"};

/* The formatted text, then ": " and `cause` if there is one, in the status's own allocation. */
static tn_status *format_status(tn_code code, const char *cause, const char *format,
                                va_list arguments) {
  va_list measuring;
  va_copy(measuring, arguments);
  int length = vsnprintf(NULL, 0, format, measuring);
  va_end(measuring);
  if (length < 0) return NULL;

  size_t size = (size_t)length + (cause ? strlen(cause) + 2 : 0) + 1;
  tn_status *status = tn_alloc(sizeof *status + size);
  if (!status) return NULL;
  char *message = (char *)(status + 1);
  (void)vsnprintf(message, size, format, arguments);
  if (cause) (void)snprintf(message + length, size - (size_t)length, ": %s", cause);
  *status = (tn_status){code, message};
  return status;
}

tn_status *tn_error(tn_code code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tn_status *status = format_status(code, NULL, format, arguments);
  va_end(arguments);
  return status ? status : &out_of_memory;
}

tn_status *tn_invalid(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tn_status *status = format_status(TN_INVALID_ARGUMENT, NULL, format, arguments);
  va_end(arguments);
  return status ? status : &out_of_memory;
}

tn_status *tn_out_of_memory(void) {
  return &out_of_memory;
}

tn_code tn_errno_code(int number) {
  static const struct {
    tn_code code;
    int numbers[16]; /* Ends with 0. */
  } groups[] = {
      {TN_INVALID_ARGUMENT,
       {EINVAL, ENAMETOOLONG, E2BIG, EDESTADDRREQ, EDOM, EFAULT, EILSEQ, ENOPROTOOPT, ENOSTR,
        ENOTSOCK, ENOTTY, EPROTOTYPE, ESPIPE}},
      {TN_DEADLINE_EXCEEDED, {ETIMEDOUT, ETIME}},
      {TN_NOT_FOUND, {ENODEV, ENOENT, ENXIO, ESRCH}},
      {TN_ALREADY_EXISTS, {EEXIST, EADDRNOTAVAIL, EALREADY}},
      {TN_PERMISSION_DENIED, {EPERM, EACCES, EROFS}},
      {TN_FAILED_PRECONDITION,
       {ENOTEMPTY, EISDIR, ENOTDIR, EADDRINUSE, EBADF, EBUSY, ECHILD, EISCONN, ENOTBLK, ENOTCONN,
        EPIPE, ESHUTDOWN, ETXTBSY}},
      {TN_RESOURCE_EXHAUSTED,
       {ENOSPC, EDQUOT, EMFILE, EMLINK, ENFILE, ENOBUFS, ENODATA, ENOMEM, ENOSR, EUSERS}},
      {TN_OUT_OF_RANGE, {EFBIG, EOVERFLOW, ERANGE}},
      {TN_UNIMPLEMENTED,
       {ENOSYS, ENOTSUP, EAFNOSUPPORT, EPFNOSUPPORT, EPROTONOSUPPORT, ESOCKTNOSUPPORT, EXDEV}},
      {TN_UNAVAILABLE,
       {EAGAIN, ECONNREFUSED, ECONNABORTED, ECONNRESET, EINTR, EHOSTDOWN, EHOSTUNREACH, ENETDOWN,
        ENETRESET, ENETUNREACH, ENOLCK, ENOLINK, ENONET}},
      {TN_ABORTED, {EDEADLK, ESTALE}},
      {TN_CANCELLED, {ECANCELED}},
  };
  for (int group = 0; group < TN_COUNT(groups); group++) {
    for (const int *known = groups[group].numbers; *known; known++) {
      if (*known == number) return groups[group].code;
    }
  }
  return TN_UNKNOWN;
}

tn_status *tn_errno_error(int number, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tn_status *status = format_status(tn_errno_code(number), strerror(number), format, arguments);
  va_end(arguments);
  return status ? status : &out_of_memory;
}

tn_status *tn_annotate(tn_status *failure, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tn_status *status = format_status(failure->code, failure->message, format, arguments);
  va_end(arguments);
  if (!status) return failure;
  tn_status_free(failure);
  return status;
}

tn_status *tn_recode(tn_status *failure, tn_code code) {
  if (failure->code != TN_RESOURCE_EXHAUSTED) failure->code = code;
  return failure;
}

tn_status *tn_status_copy(const tn_status *status) {
  return status ? tn_error(status->code, "%s", status->message) : NULL;
}

void tn_status_free(tn_status *status) {
  if (status != &out_of_memory) tn_free(status);
}
