// The dumps that have been written, on their way from their writers to the Ruby thread that calls the program's block.
// For any thread, but never for a forked child.
#pragma once

#include <pthread.h>

#include "model/alert.h"

enum { DUMP_QUEUE_LIMIT = 1000 };

struct written_dump {
  struct written_dump *next;
  struct alert alert;
  char path[];
};

struct dump_queue {
  pthread_mutex_t lock; // Guards all below. It is never held during I/O.
  pthread_cond_t changed;
  struct written_dump *oldest, *newest;
  size_t count;
  bool woken;
};

void dump_queue_init(struct dump_queue *queue);

// Returns false if the queue is full, or without memory.
bool dump_queue_push(struct dump_queue *queue, const struct alert *alert, const char *path);

// The oldest, for the caller to free; or NULL.
struct written_dump *dump_queue_take(struct dump_queue *queue);

// Blocks until there is a dump to take, or dump_queue_wake has been called since the last wait.
void dump_queue_wait(struct dump_queue *queue);
void dump_queue_wake(struct dump_queue *queue);

void dump_queue_free(struct dump_queue *queue);
