#include "util/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "util/quiet_write.h"

enum { MAX_OPEN_OUTPUTS = 64, GZIP_WINDOW_BITS = 15 + 16, DEFAULT_MEMORY_LEVEL = 8, DEFLATED_CHUNK = 32 * 1024 };

#define MIB (UINT64_C(1) << 20)
#define SMALLEST_RESERVE (16 * MIB)
#define LARGEST_RESERVE (1024 * MIB)

// Lock-free, because a forked child reads it. A registered output is not freed, in the parent or in the child.
static struct output *_Atomic open_outputs[MAX_OPEN_OUTPUTS];

static struct output *_Atomic *register_output(struct output *output) {
  for (int i = 0; i < MAX_OPEN_OUTPUTS; i++) {
    if (atomic_compare_exchange_strong(&open_outputs[i], &(struct output *){NULL}, output)) return &open_outputs[i];
  }
  return NULL;
}

static bool is_same_file(const struct output *output, int fd, struct stat *status) {
  return fstat(fd, status) == 0 && status->st_dev == output->device && status->st_ino == output->inode;
}

// Some daemons close every descriptor. The number may then stand for one of the program's own files.
static bool still_ours(const struct output *output) {
  struct stat status;
  return is_same_file(output, output->fd, &status);
}

// Any other failure than a conflict means that this file system has no locks.
static bool lock(int fd) { return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

int output_descriptor(const struct output *output) { return still_ours(output) ? output->fd : -1; }

void output_close_all_in_child(void) {
  for (int i = 0; i < MAX_OPEN_OUTPUTS; i++) {
    const struct output *output = atomic_exchange(&open_outputs[i], NULL);
    if (output && still_ours(output)) close(output->fd);
  }
}

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

// Returns false if the file system has no known size.
static bool measure_disk(int fd, uint64_t *size, uint64_t *available) {
  struct statvfs disk;
  if (fstatvfs(fd, &disk) != 0 || !disk.f_blocks) return false;
  *size = (uint64_t)disk.f_blocks * disk.f_frsize;
  *available = (uint64_t)disk.f_bavail * disk.f_frsize;
  return true;
}

// Half of what is free, so that a nearly full disk still takes a trace; but never over a tenth of the disk.
static uint64_t choose_reserve(int fd) {
  uint64_t size, available;
  if (!measure_disk(fd, &size, &available)) return 0;
  uint64_t half = available / 2 > SMALLEST_RESERVE ? available / 2 : SMALLEST_RESERVE;
  return smaller(smaller(half, LARGEST_RESERVE), size / 10);
}

uint64_t output_room(struct output *output) {
  if (!output->is_file || !still_ours(output)) return UINT64_MAX;
  if (!output->reserve) output->reserve = choose_reserve(output->fd);

  uint64_t size, available;
  if (!measure_disk(output->fd, &size, &available)) return UINT64_MAX;
  return available > output->reserve ? available - output->reserve : 0;
}

int output_claim_file(int fd, bool replace) {
  struct stat status;
  if (fstat(fd, &status) != 0) return errno;
  if (!S_ISREG(status.st_mode)) return 0;

  if (!lock(fd)) return EEXIST;
  if (fstat(fd, &status) != 0) return errno;
  if (!status.st_size) return 0; // Truncating it all the same would make ext4 flush the whole trace as it closes.
  if (!replace) return EEXIST;
  return ftruncate(fd, 0) == 0 ? 0 : errno;
}

int output_open(struct output *output, int fd, bool compressed) {
  struct stat status;
  if (fstat(fd, &status) != 0) return errno;
  int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (own_fd < 0) return errno;

  *output = (struct output){.fd = own_fd, .owner = getpid(), .device = status.st_dev, .inode = status.st_ino};
  output->is_file = S_ISREG(status.st_mode);
  output->registration = register_output(output);
  if (!output->registration) {
    close(own_fd);
    return EMFILE;
  }
  if (compressed && deflateInit2(&output->deflater, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, DEFAULT_MEMORY_LEVEL,
                                 Z_DEFAULT_STRATEGY) != Z_OK) {
    output_close(output);
    return ENOMEM;
  }
  output->compressed = compressed;
  return 0;
}

// The lock went with the old descriptor. Another writer that has taken it since has the file now.
static bool reopen(struct output *output) {
  if (!output->is_file || !output->path) return false;
  int fd = open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return false;

  struct stat status;
  bool is_unchanged = is_same_file(output, fd, &status) && (uint64_t)status.st_size == output->written;
  if (fd <= STDERR_FILENO || !is_unchanged || !lock(fd)) {
    close(fd);
    return false;
  }
  output->fd = fd;
  return true;
}

static void write_all(struct output *output, struct text bytes) {
  while (bytes.size && !output->error) {
    if (!still_ours(output) && !reopen(output)) {
      output->error = EBADF;
      return;
    }
    ssize_t written = quiet_write(output->fd, bytes.bytes, bytes.size);
    if (written == 0) {
      output->error = EIO;
    } else if (written > 0) {
      output->written += (uint64_t)written;
      bytes = (struct text){bytes.bytes + written, bytes.size - (size_t)written};
    } else if (errno == EAGAIN) {
      poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
    } else if (errno != EINTR) {
      output->error = errno;
    }
  }
}

static void write_deflated(struct output *output, int flush) {
  unsigned char chunk[DEFLATED_CHUNK];
  z_stream *deflater = &output->deflater;
  deflater->next_in = (unsigned char *)output->pending.bytes;
  deflater->avail_in = (uInt)output->pending.size;
  do {
    deflater->next_out = chunk;
    deflater->avail_out = sizeof chunk;
    deflate(deflater, flush);
    write_all(output, (struct text){(const char *)chunk, sizeof chunk - deflater->avail_out});
  } while (deflater->avail_out == 0 && !output->error);
  deflater->next_out = NULL;
}

static void write_pending(struct output *output, int flush) {
  if (!output->error && output->pending.failed) output->error = ENOMEM;

  if (!output->error && output->compressed) write_deflated(output, flush);
  if (!output->error && !output->compressed) write_all(output, buffer_text(&output->pending));
  output->pending.size = 0;
}

void output_flush(struct output *output) {
  if (output->pending.size) write_pending(output, Z_SYNC_FLUSH);
}

void output_finish(struct output *output) {
  write_pending(output, Z_FINISH);
  output_close(output);
}

// Closing alone would leave the lock with any child that has yet to close its copy of the descriptor.
static void unlock_and_close(struct output *output) {
  if (output->is_file) flock(output->fd, LOCK_UN);
  if (close(output->fd) != 0 && errno != EINTR && !output->error) output->error = errno;
}

void output_close(struct output *output) {
  // In a forked child the descriptor is closed already. It is unregistered first so that no child closes a reused one.
  if (output->fd >= 0 && output->owner == getpid()) {
    atomic_store(output->registration, NULL);
    if (still_ours(output)) unlock_and_close(output);
  }
  output->fd = -1;
  if (output->compressed) deflateEnd(&output->deflater);
  output->compressed = false;
  buffer_free(&output->pending);
}
