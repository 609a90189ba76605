// What a server was asked to do, apart from how long it made anyone wait: each request's or job's arrival and steps.
// Both are called requests here. A collector fills a workload from events, and a replay runs it under other settings.
// A workload belongs to one thread at a time. Times are in nanoseconds.
#pragma once

#include "model/enums.h"
#include "util/distribution.h"
#include "util/intern.h"

enum step_kind {
  STEP_NONE,

  // These hold the GVL for `value`.
  STEP_RUBY,        // On a CPU, and may be preempted.
  STEP_C_CALL,      // On a CPU, and may not. GC is one too.
  STEP_BLOCKED,     // Asleep.
  STEP_DESCHEDULED, // The recorded machine had no CPU for it.

  STEP_WAIT,    // Lets go of the GVL for `value`: I/O or sleep.
  STEP_ACQUIRE, // `value` is an id in `resource_names`. A release of what is not held does nothing.
  STEP_RELEASE,
  STEP_ENTER, // `value` is an id in `span_names`. Each has a STEP_LEAVE, unless the script ends first.
  STEP_LEAVE,
  STEP_ANSWER, // The request's latency ends, though its thread may have more to do.

  // Only a replay's dispatcher has these.
  STEP_DEFER,  // Gives a less busy worker process the time to come first.
  STEP_ACCEPT, // Takes a request into its process.
};

struct step {
  uint64_t kind : 8, value : 56;
};

// A value that does not fit, which would be over two years, is cut.
static inline struct step step_of(enum step_kind kind, int64_t value) {
  const int64_t most = (INT64_C(1) << 56) - 1;
  return (struct step){kind, (uint64_t)(value < 0 ? 0 : value > most ? most : value) & (uint64_t)most};
}

static inline bool step_holds_gvl(struct step step) { return step.kind >= STEP_RUBY && step.kind <= STEP_DESCHEDULED; }

// A run of `steps`.
struct script {
  uint32_t first, count;
};

// Its script includes what its thread did just before and after its span.
struct recorded_request {
  int64_t arrival, latency;
  uint32_t name;
  struct script script;
};

// A thread that served no request.
struct background {
  int64_t began;
  bool lasted; // Until the recording ended.
  struct script script;
};

// A lock, or a pool. Those of one name are one.
struct resource {
  bool is_pool;
  uint32_t size;
  uint32_t most_leased_at_a_wait; // Fewer than `size` if some connections were taken before the recording.
};

struct workload {
  size_t step_limit, steps_seen;
  bool too_large; // Past the limit, or out of memory. The rest is then incomplete.

  struct buffer requests, steps, resources;
  struct intern span_names, resource_names;

  // Those of the process that served the most requests.
  struct buffer backgrounds;
  uint64_t most_served;

  int64_t began, ended; // Of the processes that served a request.
  uint32_t threads;     // The most that one process had for requests.
  uint64_t jobs, without_queue_time;
  uint64_t sharing_a_thread; // Requests that began while another was unfinished on their thread, as under Falcon.
  int64_t held, descheduled; // All time with the GVL, and the part of it in STEP_DESCHEDULED.

  // How long the GVL is free between a release and the next waiter's start.
  int64_t hand_over_sum, hand_over_count;

  // From a request's arrival until a thread of an idle process wakes for it.
  struct distribution lead;

  // A dispatcher is a thread that passes requests on to those that serve them, as Puma's acceptor does. These are the
  // holds of the GVL that it needed for each request, and its time with the GVL.
  struct distribution dispatcher_holds;
  int64_t dispatcher_time;
};

// Returns NULL when out of memory.
struct workload *workload_new(size_t step_limit);

// Call it once, after the last collector is freed. It puts the requests in order of arrival.
void workload_finish(struct workload *workload);

// Takes NULL too.
void workload_free(struct workload *workload);

static inline size_t workload_count(const struct workload *workload) {
  return workload->requests.size / sizeof(struct recorded_request);
}

static inline const struct recorded_request *workload_request(const struct workload *workload, size_t index) {
  return (const struct recorded_request *)(const void *)workload->requests.bytes + index;
}

// Ids run from 1 to `resource_names.count`.
static inline struct resource *workload_resource(const struct workload *workload, size_t id) {
  return (struct resource *)(void *)workload->resources.bytes + id - 1;
}

// Returns the resource's id, or 0 if there is no room for it.
uint32_t workload_add_resource(struct workload *workload, struct text name, struct resource resource);

// ---- Figures

struct latency_row {
  uint32_t name;
  uint64_t count;
  int64_t mean, p50, p99;
};

struct named_latency {
  uint32_t name;
  int64_t time;
};

// Appends a row for all the latencies together, unless there are none, and then one for each name. It reorders them.
void latency_rows(struct named_latency *latencies, size_t count, struct buffer *rows);

// For a finished workload: the time from its first arrival to its last.
double workload_arriving(const struct workload *workload);

// How the requests came, for telling independent arrivals from clients that wait for each answer.
struct arrival_pattern {
  double in_flight, in_flight_variance; // Of the number of unanswered requests, over time.
  double irregularity;                  // How far arrivals are from an even pace: the variance, in mean gaps squared.
};

// For a finished workload. All zeroes without memory, or without two arrivals at different times.
struct arrival_pattern workload_arrival_pattern(const struct workload *workload);
