// The drain thread: it normalizes records, hands the events to the sinks, and lets them work. For record/recorder.c
// only.
#pragma once

#include "record/recorder.h"

// Starts a thread with every signal blocked, as `drain_thread`. The caller holds the lock. Returns 0 or an errno.
int drain_start(struct recorder *recorder);

// The normalizer's handler.
void drain_broadcast(void *recorder, const struct event *event);

// Unlinks an attached sink. The caller holds the lock, and later releases the recorder's reference.
void drain_unlink(struct recorder *recorder, struct sink *sink);

// Whether nothing needs the recorder any more. The caller holds the lock.
static inline bool drain_is_unneeded(const struct recorder *recorder) {
  return !recorder->references && !recorder->sinks && !recorder->requests;
}
