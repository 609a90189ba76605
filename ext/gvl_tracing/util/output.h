// Bytes on their way to a file descriptor, through gzip or not.
//
// It uses no stdio and no gzFile, so a forked child holds nothing that could flush the parent's bytes a second time.
// The first error is sticky, and nothing is written after it. An output belongs to one thread at a time.
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>
#include <zlib.h>

#include "util/buffer.h"

struct output {
  struct buffer pending; // Append here.
  int error;             // An errno, or 0.
  const char *path;      // Borrowed, or NULL. With it, a file whose descriptor the program closes is opened again.

  // Private.
  int fd; // -1 once closed.
  pid_t owner;
  dev_t device;
  ino_t inode;
  struct output *_Atomic *registration;
  bool is_file, compressed;
  uint64_t written;
  uint64_t reserve; // Bytes to leave free on the disk; 0 until output_room has chosen.
  z_stream deflater;
};

// Locks a regular file until the output that is opened on it closes, and empties it if `replace` allows. Returns 0;
// EEXIST if another writer has the lock, or the file has content that must stay; or another errno.
int output_claim_file(int fd, bool replace);

// Writes to a close-on-exec duplicate of `fd`. Returns 0, or an errno and then needs no output_close.
// The output must stay at this address until it is closed.
int output_open(struct output *output, int fd, bool compressed);

// How many more bytes the disk can take and still have a reserve for the program's own files. UINT64_MAX for a pipe, a
// socket or a device. May block.
uint64_t output_room(struct output *output);

// Writes what is pending, so that any reader of the file can have all of it. May block.
void output_flush(struct output *output);

// Flushes, ends the gzip stream and closes. May block.
void output_finish(struct output *output);

// For one who sends `pending` by other means: the descriptor, or -1 if it is no longer the one that was opened.
int output_descriptor(const struct output *output);

// Closes without writing. It may be repeated.
void output_close(struct output *output);

// For an atfork handler: closes the descriptor of every open output. Async-signal-safe.
void output_close_all_in_child(void);
