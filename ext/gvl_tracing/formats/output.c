#include "formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_OPEN_OUTPUTS = 64, GZIP_WINDOW_BITS = 15 + 16, DEFAULT_MEMORY_LEVEL = 8, DEFLATED_CHUNK = 32 * 1024 };

// Lock-free, because a forked child reads it. A registered output is not freed, in the parent or in the child.
static struct output *_Atomic open_outputs[MAX_OPEN_OUTPUTS];

static struct output *_Atomic *register_output(struct output *output) {
  for (int i = 0; i < MAX_OPEN_OUTPUTS; i++) {
    if (atomic_compare_exchange_strong(&open_outputs[i], &(struct output *){NULL}, output)) return &open_outputs[i];
  }
  return NULL;
}

// Some daemons close every descriptor. The number may then stand for one of the program's own files.
static bool still_ours(const struct output *output) {
  struct stat status;
  return fstat(output->fd, &status) == 0 && status.st_dev == output->device && status.st_ino == output->inode;
}

int output_descriptor(const struct output *output) { return still_ours(output) ? output->fd : -1; }

void output_close_all_in_child(void) {
  for (int i = 0; i < MAX_OPEN_OUTPUTS; i++) {
    const struct output *output = atomic_exchange(&open_outputs[i], NULL);
    if (output && still_ours(output)) close(output->fd);
  }
}

int output_open(struct output *output, int fd, bool compressed) {
  struct stat status;
  if (fstat(fd, &status) != 0) return errno;
  int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (own_fd < 0) return errno;

  *output = (struct output){.fd = own_fd, .owner = getpid(), .device = status.st_dev, .inode = status.st_ino};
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

static void write_all(struct output *output, struct text bytes) {
  while (bytes.size && !output->error) {
    if (!still_ours(output)) {
      output->error = EBADF;
      return;
    }
    ssize_t written = write(output->fd, bytes.bytes, bytes.size);
    if (written == 0) {
      output->error = EIO;
    } else if (written > 0) {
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

void output_close(struct output *output) {
  // In a forked child the descriptor is closed already. It is unregistered first so that no child closes a reused one.
  if (output->fd >= 0 && output->owner == getpid()) {
    atomic_store(output->registration, NULL);
    if (still_ours(output) && close(output->fd) != 0 && errno != EINTR && !output->error) output->error = errno;
  }
  output->fd = -1;
  if (output->compressed) deflateEnd(&output->deflater);
  output->compressed = false;
  buffer_free(&output->pending);
}
