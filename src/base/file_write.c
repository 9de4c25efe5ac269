#include "base/file_write.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void tn_make_folders(char *path) {
  if (!*path) return;
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0777);
    *slash = '/';
  }
}

tn_status *tn_file_write_all(int descriptor, const char *path, tn_str data) {
  for (size_t done = 0; done < data.size;) {
    ssize_t written = write(descriptor, data.data + done, data.size - done);
    if (written >= 0) {
      done += (size_t)written;
    } else if (errno != EINTR) {
      return tn_errno_error(errno, "cannot write %s", path);
    }
  }
  return NULL;
}

tn_status *tn_file_write(const char *path, tn_str contents, bool append) {
  int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (append ? O_APPEND : O_TRUNC), 0666);
  if (descriptor < 0) return tn_errno_error(errno, "cannot create %s", path);
  tn_status *err = tn_file_write_all(descriptor, path, contents);
  if (close(descriptor) != 0 && !err) err = tn_errno_error(errno, "cannot write %s", path);
  return err;
}
