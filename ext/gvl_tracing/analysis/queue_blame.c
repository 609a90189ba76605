#include "analysis/queue_blame.h"

#include <stdlib.h>

#include "analysis/aggregator_private.h"
#include "analysis/slowest.h"

enum { REMEMBERED_OCCUPANTS = 4096, REMEMBERED_CHANGES = 16384, NAME_BYTES = 256 * 1024, RECENT_OCCUPANTS = 8 };

// From `time` on, the share grows by 1/`occupants` of the time; not at all if that is 0.
struct change {
  int64_t time;
  double share;
  uint32_t occupants;
};

struct past_occupant {
  uint64_t span_id;
  uint32_t name, tid; // `name` is an id in `names`, which outlives any summary.
  double share_at_open, share_at_close;
  int64_t caused;
};

// The two lists are circles, in order of time.
struct workers {
  uint32_t count, free, occupied, most; // `most` is what the server says that it may start.
  bool all_busy;
  int64_t counted_until;
  struct intern names;
  size_t change_count, past_count;
  struct change changes[REMEMBERED_CHANGES];
  struct past_occupant past[REMEMBERED_OCCUPANTS];
};

void workers_free(struct workers *workers) {
  if (workers) intern_clear(&workers->names);
  free(workers);
}

// `back` is 1 for the latest.
static struct past_occupant *past_occupant(struct workers *workers, size_t back) {
  bool exists = back <= workers->past_count && back <= REMEMBERED_OCCUPANTS;
  return exists ? &workers->past[(workers->past_count - back) % REMEMBERED_OCCUPANTS] : NULL;
}

// Before the oldest change that is remembered, the share stands still.
static double share_at(const struct workers *workers, int64_t time) {
  if (!workers->change_count) return 0;
  size_t low = workers->change_count > REMEMBERED_CHANGES ? workers->change_count - REMEMBERED_CHANGES : 0;
  size_t high = workers->change_count - 1;
  if (workers->changes[high % REMEMBERED_CHANGES].time <= time) low = high;
  while (low < high) {
    size_t middle = high - (high - low) / 2;
    if (workers->changes[middle % REMEMBERED_CHANGES].time <= time) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  const struct change *change = &workers->changes[low % REMEMBERED_CHANGES];
  return change->share +
         (change->occupants && time > change->time ? (double)(time - change->time) / change->occupants : 0);
}

static void count_busy_time(struct aggregator *aggregator) {
  struct workers *workers = aggregator->latency.workers;
  if (workers->all_busy) aggregator->latency.service.all_busy += aggregator->timeline.now - workers->counted_until;
  workers->counted_until = aggregator->timeline.now;
}

// After any of the counts has changed.
static void update_share(struct aggregator *aggregator) {
  struct workers *workers = aggregator->latency.workers;
  int64_t now = aggregator->timeline.now;
  count_busy_time(aggregator);
  workers->all_busy = workers->count && !workers->free && workers->count >= workers->most;

  uint32_t occupants = workers->all_busy ? workers->occupied : 0;
  uint32_t before =
      workers->change_count ? workers->changes[(workers->change_count - 1) % REMEMBERED_CHANGES].occupants : 0;
  if (occupants == before) return;
  struct change change = {now, share_at(workers, now), occupants};
  workers->changes[workers->change_count++ % REMEMBERED_CHANGES] = change;
}

static void set_free(struct workers *workers, struct latency_track *own, bool is_free) {
  workers->free += (uint32_t)(is_free - own->is_free);
  own->is_free = is_free;
}

void queue_blame_observe_state(struct aggregator *aggregator, struct track *track, enum state to) {
  struct workers *workers = aggregator->latency.workers;
  struct latency_track *own = latency_of(track);
  bool is_free = to == STATE_WAITING || to == STATE_SLEEPING || to == STATE_UNKNOWN;
  if (is_free == own->is_free && !state_ends_thread(to)) return;

  set_free(workers, own, is_free);
  workers->count -= state_ends_thread(to);
  update_share(aggregator);
}

// ---- Charging

static const struct wait_key occupying = {LOCK_THREADS, .role = ROLE_HOLDER},
                             queueing = {LOCK_THREADS, .role = ROLE_WAITER};

static struct text name_of(const struct workers *workers, const struct past_occupant *occupant) {
  return occupant->name ? intern_key(&workers->names, occupant->name) : TEXT("");
}

static void charge_past_occupant(struct aggregator *aggregator, struct past_occupant *occupant) {
  if (!occupant->caused) return;
  struct wait_key key = occupying;
  struct text name = name_of(aggregator->latency.workers, occupant);
  key.span = occupant->name ? table_add(&aggregator->summary->spans, name, PRIORITY_NOTABLE) : 0;
  summary_add_wait(aggregator->summary, key, &(struct wait_row){occupant->caused});
  occupant->caused = 0;
}

static int64_t share_between(double from, double since, double to) {
  return (int64_t)(to - (from > since ? from : since));
}

// For the slowest instances, a run of occupants with one name is one cause.
static void blame_past_occupants(struct aggregator *aggregator, struct track *waiter, double since) {
  struct workers *workers = aggregator->latency.workers;
  struct cause cause = {PART_QUEUE, LOCK_THREADS};
  struct past_occupant *occupant;
  for (size_t back = 1; (occupant = past_occupant(workers, back)) && occupant->share_at_close > since; back++) {
    int64_t share = share_between(occupant->share_at_open, since, occupant->share_at_close);
    occupant->caused += share;
    if (!aggregator->summary->slowest) continue;

    cause.time += share;
    const struct past_occupant *next = past_occupant(workers, back + 1);
    if (next && next->share_at_close > since && next->name == occupant->name) continue;
    cause.span = summary_add_string(aggregator->summary, name_of(workers, occupant));
    cause.tid = occupant->tid;
    slowest_add_cause(aggregator, waiter, cause, NULL, NULL);
    cause.time = 0;
  }
}

// Only the part of the queue time that lies within the recording counts.
static void blame_queue_time(struct aggregator *aggregator, struct track *track, int64_t queued) {
  const struct timeline *timeline = &aggregator->timeline;
  int64_t recorded = queued < timeline->now - timeline->began ? queued : timeline->now - timeline->began;
  latency_charge(aggregator, track->span, queueing, &(struct wait_row){recorded, .count = 1, .longest = recorded});

  const struct workers *workers = aggregator->latency.workers;
  double since = share_at(workers, timeline->now - recorded), until = share_at(workers, timeline->now);
  if (until <= since) return;

  blame_past_occupants(aggregator, track, since);
  for (struct track *worker = timeline->first_track; worker; worker = worker->next) {
    struct span *occupant = latency_of(worker)->occupant;
    if (!occupant) continue;
    int64_t share = share_between(latency_of_span(occupant)->share_at_open, since, until);
    latency_of_span(occupant)->queue_caused += share;
    if (!aggregator->summary->slowest) continue;
    slowest_add_cause(aggregator, track, (struct cause){PART_QUEUE, LOCK_THREADS, .time = share}, worker, occupant);
  }
}

// ---- Spans

static struct workers *workers_of(struct aggregator *aggregator) {
  struct latency *latency = &aggregator->latency;
  if (!latency->workers && (latency->workers = calloc(1, sizeof *latency->workers))) {
    latency->workers->names.byte_limit = NAME_BYTES;
  }
  return latency->workers;
}

static void open_for_the_first_time(struct aggregator *aggregator, struct track *track, struct span *span) {
  struct latency_span *own = latency_of_span(span);
  struct served served = served_of(buffer_text(&span->attributes));
  own->has_queue_time = served.has_queue_time;
  own->queued = served.queued;
  if (!served.role || !workers_of(aggregator)) return;

  own->role = served.role;
  if (latency_of(track)->occupant) return;
  if (served.threads) aggregator->latency.workers->most = served.threads;
  struct service *service = &aggregator->latency.service;
  service->served++;
  if (!latency_is_victim(aggregator, track)) return;

  service->stamp_problems[served.problem]++;
  service->without_queue_time += served.role == SPAN_REQUEST && !own->has_queue_time;
  if (own->has_queue_time) blame_queue_time(aggregator, track, own->queued);
}

// A span takes a new name by pausing and opening again.
static void rename_past_occupant(struct workers *workers, const struct span *span) {
  struct past_occupant *occupant;
  for (size_t back = 1; back <= RECENT_OCCUPANTS && (occupant = past_occupant(workers, back)); back++) {
    if (occupant->span_id == span->id) occupant->name = intern_add(&workers->names, span->name);
  }
}

void queue_blame_open_span(struct aggregator *aggregator, struct track *track, struct span *span) {
  if (!span->resumed && span->attributes.size) open_for_the_first_time(aggregator, track, span);
  struct latency_track *own = latency_of(track);
  if (!latency_of_span(span)->role || own->occupant) return;

  struct workers *workers = aggregator->latency.workers;
  if (span->resumed) rename_past_occupant(workers, span);
  workers->count += !own->is_worker;
  own->is_worker = true;
  set_free(workers, own, false);
  own->occupant = span;
  workers->occupied++;
  update_share(aggregator);
  latency_of_span(span)->share_at_open = share_at(workers, aggregator->timeline.now);
}

void queue_blame_close_occupant(struct aggregator *aggregator, struct track *track) {
  struct workers *workers = aggregator->latency.workers;
  struct span *span = latency_of(track)->occupant;
  struct latency_span *own = latency_of_span(span);
  double share = share_at(workers, aggregator->timeline.now);
  if (share > own->share_at_open) {
    struct past_occupant *oldest = &workers->past[workers->past_count++ % REMEMBERED_OCCUPANTS];
    charge_past_occupant(aggregator, oldest);
    *oldest = (struct past_occupant){
        span->id, intern_add(&workers->names, span->name), track->tid, own->share_at_open, share, own->queue_caused};
    own->queue_caused = 0;
  }
  latency_of(track)->occupant = NULL;
  workers->occupied--;
  update_share(aggregator);
}

void queue_blame_cut(struct aggregator *aggregator) {
  struct workers *workers = aggregator->latency.workers;
  if (!workers) return;

  count_busy_time(aggregator);
  aggregator->latency.service.threads = workers->most;
  struct past_occupant *occupant;
  for (size_t back = 1; (occupant = past_occupant(workers, back)); back++) charge_past_occupant(aggregator, occupant);
  for (struct track *track = aggregator->timeline.first_track; track; track = track->next) {
    struct span *span = latency_of(track)->occupant;
    if (!span || !latency_of_span(span)->queue_caused) continue;
    latency_charge(aggregator, span, occupying, &(struct wait_row){latency_of_span(span)->queue_caused});
    latency_of_span(span)->queue_caused = 0;
  }
}
