// The aggregates behind a report, for any number of processes. Aggregators (analysis/aggregator.h) fill it.
//
// Its memory is bounded by its limits. Past one, values go to row 0 of their table, which stands for all the others,
// so that every total stays exact. Tables name each other's rows by id. It belongs to one thread at a time.
#pragma once

#include "analysis/activity_strip.h"
#include "analysis/waits.h"
#include "model/symbols.h"
#include "model/timeline.h"
#include "util/distribution.h"
#include "util/table.h"

#define NO_SPAN UINT32_MAX

// A thread or span that waited this long, or made others wait this long, is notable (see enum priority).
#define NOTABLE_TIME (10 * MILLISECOND)

// docs/limits.md states both sets.
struct summary_limits {
  uint32_t threads, strips, spans, sites, profile_rows, wait_rows, links, groups;
  size_t text_bytes; // For each of: span names, attributes, frames, stacks and locations.
};
extern const struct summary_limits report_limits, monitor_limits;

// A part of the GVL's time: the waiting that it caused, and its own length.
struct cost {
  int64_t caused, held;
};

struct process_row {
  uint32_t pid, waiting_now;
  struct text name, metadata;
  int64_t began, ended, held, waited, unattributed, gc;
  uint64_t lost;
  uint32_t number; // Its aggregator's. Rows with one number are consecutive parts of one process.
  struct service service;
};

struct thread_key {
  uint32_t process, tid; // `process` is an aggregator's number.
};

// `time` is all that fell within the summary, whereas a slice counts where it ends, with its whole length.
struct thread_stats {
  int64_t caused;
  int64_t open_wait; // The length so far of the longest wait for the GVL that was still going on at a cut.
  uint64_t preemptions;
  int64_t time[STATE_COUNT];
  struct distribution slices[STATE_COUNT];
};

struct thread_row {
  uint32_t pid;
  bool other_ractor;
  struct text name;
  struct activity_strip *strip;
  struct thread_stats stats;
  struct history history; // See struct slowest.
};

struct instance {
  uint32_t thread;
  int64_t at, duration, caused;
  struct text attributes;
};

struct longest_stall {
  uint32_t thread, site;
  int64_t at, duration;
};

// The key is the name.
struct span_row {
  uint64_t count, raised, cut;
  int64_t total;
  struct totals totals;
  double total_squares, waited_squares, caused_squares;
  struct instance longest, most_caused;
  struct longest_stall stall;

  bool chosen;        // By the span filter, or for want of one.
  struct parts parts; // They add up to `total`, so PART_QUEUE is 0.
  int64_t queued;
  uint64_t queued_count; // The instances whose queue time is known.
  double queued_squares, lock_squares;
  struct distribution latencies; // Each is an instance's queue time and length together.
};

// A key of `sites`, where 0 is nowhere. `stack` is an id in `symbols`, and the others are ids in `strings`; 0 is none.
struct site_key {
  uint32_t stack, method, location, callee, noticed_at;
};

struct profile_key {
  uint32_t span, thread, link, site, kind;
};

struct profile_row {
  int64_t at, waited;

  // For counters, which can wait for a call's kind: the waiting that this row caused in earlier intervals, less the
  // part of its own that a later interval will give a kind. Over all intervals these add up to 0.
  int64_t carried;
  struct cost exact;

  // Running time that no sample explains exactly, and the part of it that a sample followed in the same hold.
  struct cost unclaimed, sampled;

  // The samples' shares of `unclaimed`: their intervals, and for `caused` those times the number of waiters.
  double caused_weight, held_weight;

  // Set by summary_finish.
  struct cost total;
  bool estimated;
};

// `site` and `kind` are those of the Ruby samples that native ones belong to, and `stack` is an id in `native_symbols`.
// A site keeps only its first branches, so their key has no stack.
struct native_key {
  uint32_t site, kind, role, stack;
};

struct native_row {
  int64_t count;
  int64_t time; // Their share of those Ruby samples' intervals.
  uint32_t stack;
};

enum dimension { BY_PID = 1, BY_THREAD = 2, BY_STATE = 4, BY_REASON = 8, BY_SPAN = 16, BY_LINE = 32, BY_STACK = 64 };

// Parts that are not grouped by are 0. The row is a struct distribution. `reason` is a slice_reason.
struct group_key {
  uint32_t pid, thread, state, reason, span, location, stack;
};

struct summary {
  const struct summary_limits *limits;
  unsigned by; // Of enum dimension.
  struct buffer processes;
  struct table threads, spans, sites, profile, groups;
  struct table waits;      // From a struct wait_key to a struct wait_row.
  struct slowest *slowest; // NULL unless asked for. It is owned.
  struct table links;      // The key is the trace's id, a NUL and the span's id. 0 is none.
  struct table natives;    // From a struct native_key to a struct native_row.
  struct symbols symbols, native_symbols;
  struct intern strings;
  bool covers_all_intervals; // Set by the owner of a summary into which every interval is merged.
  uint32_t strips;
  size_t attribute_bytes;
  bool stacks_overflowed, failed; // `failed`: out of memory, so that totals are wrong.

  // Set by summary_finish. Every strip is then on this grid.
  int64_t began, ended;
  struct grid grid;
};

// Returns NULL when out of memory.
struct summary *summary_new(const struct summary_limits *limits, unsigned by);
void summary_free(struct summary *summary);

// Copies the row's texts.
void summary_add_process(struct summary *summary, const struct process_row *process);
const struct process_row *summary_processes(const struct summary *summary, size_t *count);

// Opening gives a thread an activity strip on `grid` if there is room. Retiring frees a dead thread's if there is not.
void summary_open_strip(struct summary *summary, struct thread_row *thread, struct grid grid);
void summary_retire_strip(struct summary *summary, struct thread_row *thread);

void thread_stats_merge(struct thread_stats *into, const struct thread_stats *from);
void thread_stats_free(struct thread_stats *stats);

// `from` may be a single instance's. Its ids are this summary's, and its attributes are copied.
void summary_add_span(struct summary *summary, uint32_t span, const struct span_row *from);

// These return an id in `strings` and in `symbols`, or 0.
uint32_t summary_add_string(struct summary *summary, struct text string);
uint32_t summary_add_stack(struct summary *summary, struct stack stack);

// Returns an id in `sites`. When the table is nearly full the site loses its stack, and when it is full the id is 0.
uint32_t summary_add_site(struct summary *summary, struct site_key site);

// Adds to the key's row or, if that does not fit, to the nearest coarser one.
void summary_charge(struct summary *summary, struct profile_key key, const struct profile_row *charge);

// As summary_charge.
void summary_add_wait(struct summary *summary, struct wait_key key, const struct wait_row *row);

// Native samples have limits of their own, so they crowd out no Ruby stack. What does not fit is left out.
void summary_add_native(struct summary *summary, struct native_key key, struct stack stack, int64_t count,
                        int64_t time);

// Adds the next interval of the same single process, under the same limits. Neither may be finished, or have groups.
void summary_merge(struct summary *into, const struct summary *from);

// Divides the unclaimed time of each span name (outside spans, of each thread) among its samples, if it has any.
// Then the profile's `total.caused`, and the processes' `unattributed`, add up to the processes' `waited`.
void summary_finish(struct summary *summary);

static inline void cost_add(struct cost *into, struct cost cost) {
  into->caused += cost.caused;
  into->held += cost.held;
}

static inline double squared(int64_t time) { return (double)time * (double)time; }

static inline enum priority priority_of(int64_t caused, int64_t waited) {
  return caused >= NOTABLE_TIME || waited >= NOTABLE_TIME ? PRIORITY_NOTABLE : PRIORITY_ORDINARY;
}

// An enum reason or, above those, a pause's label.
static inline uint32_t slice_reason(enum reason reason, struct gc_label label) {
  return label.trigger ? REASON_COUNT + label.trigger * GC_MAJOR_COUNT + label.major : reason;
}

static inline struct gc_label slice_reason_label(uint32_t reason) {
  uint32_t label = reason < REASON_COUNT ? 0 : reason - REASON_COUNT;
  return (struct gc_label){label / GC_MAJOR_COUNT, label % GC_MAJOR_COUNT};
}
