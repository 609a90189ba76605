// The rows of a summary about spans' parts, and about waits for anything but the GVL (analysis/latency.h).
#pragma once

#include "analysis/history.h"
#include "model/event.h"

struct parts {
  int64_t time[PART_COUNT];
};

static inline void parts_add_growth(struct parts *sum, const struct parts *before, struct parts after) {
  for (int part = 0; part < PART_COUNT; part++) sum->time[part] += after.time[part] - before->time[part];
}

static inline void parts_add(struct parts *sum, struct parts more) { parts_add_growth(sum, &(struct parts){0}, more); }

enum wait_role { ROLE_WAITER, ROLE_HOLDER };

// `kind` is an enum lock_kind, and `name` an id in `strings`. Locks of one kind and name are one. `thread` is
// 0 but for a holder outside spans.
struct wait_key {
  uint32_t kind, name, role, span, site, thread;
};

struct wait_row {
  int64_t time;    // That a waiter waited, or that a holder made others wait.
  int64_t earlier; // What a holder caused in earlier intervals, where it was not yet known.
  uint64_t count;  // Of waits, or of holds that caused some.
  int64_t longest;

  // A holder's: how long those holds lasted while others waited, or those leases in all, and what it did meanwhile.
  int64_t held;
  int64_t used, held_with_known_use; // A pool's.
  struct parts doing;
};

static inline void wait_row_add(struct wait_row *into, const struct wait_row *from) {
  into->time += from->time;
  into->earlier += from->earlier;
  into->count += from->count;
  if (from->longest > into->longest) into->longest = from->longest;
  into->held += from->held;
  into->used += from->used;
  into->held_with_known_use += from->held_with_known_use;
  parts_add(&into->doing, from->doing);
}

// How one process served its requests and jobs.
struct service {
  uint64_t served, without_queue_time, stamp_problems[STAMP_PROBLEM_COUNT];
  uint32_t threads;  // The most that the server may start; 0 if it does not say.
  int64_t all_busy;  // The time for which no worker was free.
  int64_t lock_time; // Of the threads that have ended, by their states alone.
};

static inline void service_add(struct service *into, const struct service *from) {
  into->served += from->served;
  into->without_queue_time += from->without_queue_time;
  for (int i = 0; i < STAMP_PROBLEM_COUNT; i++) into->stamp_problems[i] += from->stamp_problems[i];
  if (from->threads) into->threads = from->threads;
  into->all_busy += from->all_busy;
  into->lock_time += from->lock_time;
}

// Who made one span instance wait. `lock`, `location` and `span` are ids in `strings`.
struct cause {
  enum span_part part;
  enum lock_kind kind;
  uint32_t lock, location, span, tid;
  int64_t time;
  int64_t at; // When it last grew.
};

struct slow_instance {
  bool preferred; // Requests and jobs rank above other spans.
  bool is_request, has_queue_time, unfinished, began_earlier;
  uint32_t process, pid, tid;
  int64_t at, duration; // Without the queue time.
  struct text name, id;
  struct parts parts;
  struct buffer causes;
  struct history history;
};

static inline void slow_instance_free(struct slow_instance *instance) {
  text_free(&instance->name);
  text_free(&instance->id);
  buffer_free(&instance->causes);
  history_free(&instance->history);
}

// Of the spans whose name matches `glob`; without one, of the requests, jobs and outermost spans.
struct slowest {
  size_t limit; // At least 1.
  char *glob;
  struct text id;      // Unless it is empty, only spans with this id count.
  uint64_t matched[2]; // By `preferred`.
  struct buffer instances;
  bool with_histories; // Of these instances, and of every thread.
};
