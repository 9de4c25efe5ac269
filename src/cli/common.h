/* Failing, allocating and reading files. Unlike the library, the command ends at its first error,
 * so nothing here returns one. */
#ifndef TENON_CLI_COMMON_H
#define TENON_CLI_COMMON_H

#include <stdbool.h>
#include <stddef.h>

#include "tensorflow/c/tf_status.h"

/* The contents of a file. A NUL follows them. */
typedef struct file {
  const char *path;
  char *data;
  size_t size;
} file;

/* Prints the message and exits with status 1. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Fails with the status's message, after `subject` if there is one, unless it is TF_OK. */
void check(const TF_Status *status, const char *subject);

/* Returns its argument, or fails for lack of memory if that is NULL. */
void *allocated(void *pointer);

/* A new string, for the caller to free. */
char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Appends to the allocated string *text, which may be NULL, after `separator` if it was not. */
void append(char **text, const char *separator, const char *addition);

/* Reads a file or a pipe to its end; "-" is standard input. The caller frees `data`. */
file read_file(const char *path);

bool file_starts_with(const file *contents, const char *magic);

#endif
