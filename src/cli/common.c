#include "common.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fflush(stdout);
  fputs("tenon: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(EXIT_FAILURE);
}

void check(const TF_Status *status, const char *subject) {
  if (TF_GetCode(status) == TF_OK) return;
  if (subject) fail("%s: %s", subject, TF_Message(status));
  fail("%s", TF_Message(status));
}

void *allocated(void *pointer) {
  if (!pointer) fail("out of memory");
  return pointer;
}

char *formatted(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text;
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return allocated(length < 0 ? NULL : text);
}

void append(char **text, const char *separator, const char *addition) {
  char *longer =
      *text ? formatted("%s%s%s", *text, separator, addition) : formatted("%s", addition);
  free(*text);
  *text = longer;
}

file read_file(const char *path) {
  bool is_stdin = strcmp(path, "-") == 0;
  FILE *stream = is_stdin ? stdin : fopen(path, "rb");
  if (!stream) fail("cannot open %s: %s", path, strerror(errno));
  file contents = {.path = is_stdin ? "standard input" : path};
  for (size_t capacity = 1 << 16; !feof(stream); capacity *= 2) {
    contents.data = allocated(realloc(contents.data, capacity + 1));
    contents.size += fread(contents.data + contents.size, 1, capacity - contents.size, stream);
    contents.data[contents.size] = '\0';
    if (ferror(stream)) fail("cannot read %s: %s", contents.path, strerror(errno));
  }
  if (!contents.data) fail("standard input can be read only once");
  if (!is_stdin) fclose(stream);
  return contents;
}

bool file_starts_with(const file *contents, const char *magic) {
  return contents->size >= strlen(magic) && memcmp(contents->data, magic, strlen(magic)) == 0;
}
