#include "formats/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_write.h"

static int create_new(const char *path) {
  return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

tn_status *tn_staged_file_create(tn_staged_file *file, const char *path) {
  static atomic_uint serial;
  *file = (tn_staged_file){.path = path};
  struct stat facts;
  if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode)) {
    /* Renaming would succeed, and do away with the pipe or the device. */
    return tn_error(TN_FAILED_PRECONDITION, "%s is not a regular file", path);
  }
  tn_bytes *name = &file->temporary_path;
  int failure = EEXIST;
  while (failure == EEXIST) {
    tn_bytes_printf(name, "%s.tmp%d-%u", path, (int)getpid(), atomic_fetch_add(&serial, 1));
    if (name->failed) break;
    file->descriptor = create_new(name->data);
    if (file->descriptor < 0 && errno == ENOENT) {
      tn_make_folders(name->data);
      file->descriptor = create_new(name->data);
    }
    file->is_open = file->descriptor >= 0;
    if (file->is_open) return NULL;
    failure = errno;
    name->size = 0;
  }
  name->size = 0;
  return name->failed ? tn_out_of_memory() : tn_errno_error(failure, "cannot create %s", path);
}

tn_status *tn_staged_file_append(tn_staged_file *file, const void *data, size_t size) {
  TN_TRY(tn_file_write_all(file->descriptor, file->path, (tn_str){data, size}));
  file->size += size;
  return NULL;
}

tn_status *tn_staged_file_close(tn_staged_file *file) {
  file->is_open = false;
  return close(file->descriptor) == 0 ? NULL : tn_errno_error(errno, "cannot write %s", file->path);
}

tn_status *tn_staged_file_publish(tn_staged_file *file) {
  if (rename(file->temporary_path.data, file->path) != 0) {
    return tn_errno_error(errno, "cannot replace %s", file->path);
  }
  file->temporary_path.size = 0;
  return NULL;
}

void tn_staged_file_discard(tn_staged_file *file) {
  if (file->is_open) close(file->descriptor);
  if (file->temporary_path.size > 0) unlink(file->temporary_path.data);
  tn_bytes_free(&file->temporary_path);
}
