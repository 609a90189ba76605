#include <stdlib.h>

#include "analysis/aggregator_private.h"
#include "analysis/histories.h"
#include "analysis/lock_blame.h"
#include "analysis/queue_blame.h"
#include "analysis/slowest.h"

enum { MOST_PENDING_CHARGES = 32, MOST_EARLY_CHARGES = 1024 };

struct pending_charge {
  struct wait_key key;
  struct wait_row row;
};

bool latency_is_victim(const struct aggregator *aggregator, struct track *track) {
  return !track_data(track)->hidden && (!aggregator->options.span_filter || latency_of(track)->chosen_spans);
}

// A database driver waits in a call of its own, so REASON_C_CALL is mostly I/O. A filter hides a wait for the GVL as
// STATE_WAITING with REASON_PREEMPTED.
enum span_part part_of(const struct track *track) {
  static const enum span_part by_state[STATE_COUNT] = {[STATE_RUNNING] = PART_RUNNING,
                                                       [STATE_GC] = PART_GC,
                                                       [STATE_WANTS_GVL] = PART_GVL,
                                                       [STATE_SLEEPING] = PART_SLEEP};
  static const enum span_part by_reason[REASON_COUNT] = {[REASON_MUTEX] = PART_LOCK,
                                                         [REASON_IO] = PART_IO,
                                                         [REASON_PROCESS] = PART_IO,
                                                         [REASON_C_CALL] = PART_IO,
                                                         [REASON_PREEMPTED] = PART_GVL};
  if (track->awaited) return track->awaited->kind == LOCK_POOL ? PART_POOL : PART_LOCK;
  return track->state == STATE_WAITING ? by_reason[track->reason] : by_state[track->state];
}

struct parts latency_parts_now(const struct aggregator *aggregator, struct track *track) {
  struct parts parts = latency_of(track)->parts;
  parts.time[part_of(track)] += aggregator->timeline.now - track->since;
  return parts;
}

uint32_t latency_add_place(struct aggregator *aggregator, struct text place) {
  return summary_add_string(aggregator->summary, relative_path(&aggregator->roots, place));
}

// ---- Charges

static void charge_under(struct aggregator *aggregator, uint32_t name, struct wait_key key,
                         const struct wait_row *row) {
  key.span = name;
  summary_add_wait(aggregator->summary, key, row);
}

static void flush_charges(struct aggregator *aggregator, struct buffer *charges, uint32_t name) {
  FOR_EACH(struct pending_charge, charge, charges) charge_under(aggregator, name, charge->key, &charge->row);
  aggregator->summary->failed |= charges->failed;
  buffer_free(charges);
}

// Returns false, and adds nothing, if the key is new and there are `most` already.
static bool add_pending(struct buffer *charges, size_t most, struct wait_key key, const struct wait_row *row) {
  FOR_EACH(struct pending_charge, charge, charges) {
    if (memcmp(&charge->key, &key, sizeof key) != 0) continue;
    wait_row_add(&charge->row, row);
    return true;
  }
  if (charges->size >= most * sizeof(struct pending_charge)) return false;

  buffer_append(charges, &(struct pending_charge){key, *row}, sizeof(struct pending_charge));
  return true;
}

// A span with too many gives them up under the name that it has so far.
void latency_charge(struct aggregator *aggregator, struct span *span, struct wait_key key, const struct wait_row *row) {
  key.span = NO_SPAN;
  if (!span) {
    summary_add_wait(aggregator->summary, key, row);
    return;
  }
  struct buffer *charges = &latency_of_span(span)->charges;
  if (add_pending(charges, MOST_PENDING_CHARGES, key, row)) return;

  flush_charges(aggregator, charges, table_add(&aggregator->summary->spans, span->name, PRIORITY_NOTABLE));
  add_pending(charges, MOST_PENDING_CHARGES, key, row);
}

// ---- Observing

static NEVER_INLINE void remember_slice(struct track *track, int64_t now) {
  struct latency_track *own = latency_of(track);
  if (!own->slices) own->slices = calloc(REMEMBERED_SLICES, sizeof *own->slices);
  if (!own->slices) return;
  own->slices[own->slice_count++ % REMEMBERED_SLICES] =
      (struct remembered_slice){part_of(track), track->since, now, own->parts};
}

static NEVER_INLINE void end_track(struct aggregator *aggregator, struct track *track) {
  struct latency_track *own = latency_of(track);
  if (latency_is_victim(aggregator, track)) aggregator->latency.service.lock_time += own->parts.time[PART_LOCK];
  free(own->slices);
  buffer_free(&own->leases);
}

void latency_observe_state(struct aggregator *aggregator, struct track *track, const struct event *event) {
  struct latency_track *own = latency_of(track);
  const struct latency *latency = &aggregator->latency;
  if (latency->contended_locks && latency->latest_lock_since >= track->since) remember_slice(track, event->time);
  own->parts.time[part_of(track)] += event->time - track->since;

  if (own->contention) lock_blame_end_wait(aggregator, track);
  if (own->is_worker && !own->occupant) queue_blame_observe_state(aggregator, track, event->state.to);
  if (aggregator->summary->slowest) slowest_observe_state(aggregator, track, event->state.to);
  if (histories_wanted(aggregator->summary)) histories_observe_state(aggregator, track);
  if (state_ends_thread(event->state.to)) end_track(aggregator, track);
}

static void open_span(struct aggregator *aggregator, struct track *track, struct span *span) {
  struct latency_span *own = latency_of_span(span);
  const struct aggregator_options *options = &aggregator->options;
  own->chosen = options->span_filter && span_filter_has(options->span_filter, options->filter_number, span->id);
  latency_of(track)->chosen_spans += own->chosen;
  own->track_at_open = latency_parts_now(aggregator, track);
  queue_blame_open_span(aggregator, track, span);
}

void latency_observe_span(struct aggregator *aggregator, struct track *track, const struct event *event) {
  struct span *span = track->span;
  if (aggregator->summary->slowest) slowest_observe_span(aggregator, track, event);
  lock_blame_observe_span(aggregator, track, event);
  if (event->type == EVENT_SPAN_OPEN) open_span(aggregator, track, span);
  if (histories_wanted(aggregator->summary)) histories_observe_span(aggregator, track, event);
  if (event->type == EVENT_SPAN_OPEN) return;

  struct latency_span *own = latency_of_span(span);
  parts_add_growth(&own->parts, &own->track_at_open, latency_parts_now(aggregator, track));
  if (latency_of(track)->occupant == span) queue_blame_close_occupant(aggregator, track);
  latency_of(track)->chosen_spans -= own->chosen;
}

void latency_observe_sample(struct aggregator *aggregator, struct track *track, const struct event *event,
                            uint32_t site) {
  const struct sample *sample = &event->sample;
  if (aggregator->summary->slowest) slowest_observe_sample(aggregator, track, sample, site);
  if (sample->kind == KIND_GC || sample->kind == KIND_DESCHEDULED) return;

  // The first such sample of a run stands for the run so far.
  bool is_first = !latency_of(track)->blocked_loop && sample->stall < LONG_FOR_A_FIBER;
  latency_of(track)->blocked_loop = sample->blocks_event_loop;
  if (!sample->blocks_event_loop || !latency_is_victim(aggregator, track)) return;

  struct wait_key key = {LOCK_EVENT_LOOP, .role = ROLE_HOLDER, .site = site};
  struct wait_row row = {sample->interval + (is_first ? LONG_FOR_A_FIBER - sample->stall : 0),
                         .longest = sample->stall};
  bool is_early = !track->span && !aggregator->latency.workers;
  if (is_early && add_pending(&aggregator->latency.early_charges, MOST_EARLY_CHARGES, key, &row)) return;

  latency_charge(aggregator, track->span, key, &row);
}

// What no other part explains is PART_OTHER, which includes the time for which the span was paused.
static void complete_parts(struct parts *parts, int64_t duration) {
  parts->time[PART_OTHER] = duration;
  for (int part = 0; part < PART_COUNT; part++) {
    if (part != PART_OTHER) parts->time[PART_OTHER] -= parts->time[part];
  }
}

void latency_flush_span(struct aggregator *aggregator, struct track *track, struct span *span, uint32_t name,
                        const struct event *closing, struct span_row *row) {
  struct latency_span *own = latency_of_span(span);
  flush_charges(aggregator, &own->charges, name);
  if (!closing) return;

  complete_parts(&own->parts, row->total);
  row->parts = own->parts;
  row->chosen = own->chosen || !aggregator->options.span_filter;
  if (row->count) {
    row->queued = own->queued;
    row->queued_count = own->has_queue_time;
    row->queued_squares = squared(own->queued);
    row->lock_squares = squared(own->parts.time[PART_LOCK] + own->parts.time[PART_POOL]);
  }
  if (aggregator->summary->slowest) slowest_end_span(aggregator, track, span, row);
}

// Falcon loads the application inside its event loop, which delays no request. So blocking outside any span, before the
// first request or job, counts only if none has come by the cut.
static void flush_early_charges(struct aggregator *aggregator) {
  struct latency *latency = &aggregator->latency;
  if (latency->workers) buffer_free(&latency->early_charges);
  flush_charges(aggregator, &latency->early_charges, NO_SPAN);
}

void latency_cut(struct aggregator *aggregator) {
  flush_early_charges(aggregator);
  lock_blame_cut(aggregator);
  queue_blame_cut(aggregator);
}

void latency_free(struct latency *latency) {
  map_free(&latency->contentions);
  buffer_free(&latency->waiters);
  buffer_free(&latency->early_charges);
  workers_free(latency->workers);
}
