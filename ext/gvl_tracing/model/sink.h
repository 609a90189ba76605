// Something that takes the live stream of events: a file, a report, a flight recorder. A kind of sink embeds this
// struct as its first member.
//
// Lifetime: counted references. The creator has the first; the recorder takes its own. A forked child never releases
// the recorder's, so it never destroys a sink that it may have copied in the middle of a change.
#pragma once

#include <stdatomic.h>

#include "model/event.h"

struct sink;

struct sink_type {
  // On the drain thread. Must not block.
  void (*take)(struct sink *sink, const struct event *event);

  // On the drain thread, after each batch of events and, unless the sink is idle, at least every 100 ms. No later event
  // is older than `now`. This is the place for I/O. Returns false when the sink wants no more calls, as it must once it
  // has taken EVENT_END.
  bool (*work)(struct sink *sink, int64_t now);

  // On any thread.
  void (*destroy)(struct sink *sink);

  // On the drain thread. Whether `work` has nothing to do before `until`, unless an event comes. NULL for never.
  bool (*is_idle)(const struct sink *sink, int64_t until);
};

struct sink {
  const struct sink_type *type;
  atomic_int references;

  // The recorder's, under its lock.
  struct sink *next;
  unsigned unserved_requests;
  bool attached;
  bool abandoned; // Its `work` outlasted a deadline, and may still be running. Its results must not be read.
};

static inline void sink_init(struct sink *sink, const struct sink_type *type) {
  *sink = (struct sink){.type = type, .references = 1};
}

static inline void sink_retain(struct sink *sink) { atomic_fetch_add(&sink->references, 1); }

static inline void sink_release(struct sink *sink) {
  if (atomic_fetch_sub(&sink->references, 1) == 1) sink->type->destroy(sink);
}
