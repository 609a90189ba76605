#include "util/quiet_write.h"

#include <unistd.h>

#ifdef __APPLE__
// macOS sends both signals to the process, so any thread that does not block them would get them.
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/stat.h>

// A write that begins below the limit is only cut short.
static bool is_at_size_limit(int fd) {
  struct rlimit limit;
  struct stat status;
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return false;
  return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (rlim_t)status.st_size >= limit.rlim_cur;
}

// The flag is put back, since every duplicate of the descriptor shares it.
ssize_t quiet_write(int fd, const void *bytes, size_t size) {
  if (is_at_size_limit(fd)) {
    errno = EFBIG;
    return -1;
  }
  bool silenced = fcntl(fd, F_GETNOSIGPIPE) == 0 && fcntl(fd, F_SETNOSIGPIPE, 1) == 0;
  ssize_t written = write(fd, bytes, size);
  int error = errno;
  if (silenced) fcntl(fd, F_SETNOSIGPIPE, 0);
  errno = error;
  return written;
}
#else
// Both signals go to the thread that wrote.
ssize_t quiet_write(int fd, const void *bytes, size_t size) { return write(fd, bytes, size); }
#endif
