#include "sinks/flight/dump_queue.h"

#include <stdlib.h>

void dump_queue_init(struct dump_queue *queue) {
  *queue = (struct dump_queue){0};
  pthread_mutex_init(&queue->lock, NULL);
  pthread_cond_init(&queue->changed, NULL);
}

bool dump_queue_push(struct dump_queue *queue, const struct alert *alert, const char *path) {
  size_t path_size = strlen(path) + 1;
  struct written_dump *dump = calloc(1, sizeof *dump + path_size);
  if (!dump) return false;
  dump->alert = *alert;
  memcpy(dump->path, path, path_size);

  pthread_mutex_lock(&queue->lock);
  bool has_room = queue->count < DUMP_QUEUE_LIMIT;
  if (has_room) {
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = dump;
    queue->newest = dump;
    queue->count++;
    pthread_cond_broadcast(&queue->changed);
  }
  pthread_mutex_unlock(&queue->lock);
  if (!has_room) free(dump);
  return has_room;
}

struct written_dump *dump_queue_take(struct dump_queue *queue) {
  pthread_mutex_lock(&queue->lock);
  struct written_dump *dump = queue->oldest;
  if (dump) {
    queue->oldest = dump->next;
    queue->count--;
  }
  pthread_mutex_unlock(&queue->lock);
  return dump;
}

void dump_queue_wait(struct dump_queue *queue) {
  pthread_mutex_lock(&queue->lock);
  while (!queue->oldest && !queue->woken) pthread_cond_wait(&queue->changed, &queue->lock);
  queue->woken = false;
  pthread_mutex_unlock(&queue->lock);
}

void dump_queue_wake(struct dump_queue *queue) {
  pthread_mutex_lock(&queue->lock);
  queue->woken = true;
  pthread_cond_broadcast(&queue->changed);
  pthread_mutex_unlock(&queue->lock);
}

void dump_queue_free(struct dump_queue *queue) {
  while (queue->oldest) free(dump_queue_take(queue));
  pthread_cond_destroy(&queue->changed);
  pthread_mutex_destroy(&queue->lock);
}
