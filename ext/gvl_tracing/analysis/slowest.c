#include "analysis/slowest.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/aggregator_private.h"
#include "analysis/histories.h"
#include "model/attributes.h"

enum { MOST_CAUSES = 128, DIGITS_ROOM = 24 };

// Giving out a holder's time costs a step for each waiter. So among more than CROWD waiters, a stretch that is shorter
// than BRIEF_FOR_EACH times their number is left without a cause, and the work is bounded by the trace's duration.
enum { CROWD = 32, BRIEF_FOR_EACH = 10000 };

static bool differ_only_in_thread(const struct cause *a, const struct cause *b) {
  return a->span == b->span && a->location == b->location && a->part == b->part && a->lock == b->lock &&
         a->kind == b->kind;
}

static void grow_cause(struct cause *known, const struct cause *more) {
  known->time += more->time;
  if (more->at > known->at) known->at = more->at;
}

// The cause joins that of another thread, or else replaces a smaller one. What is left out shows as time without a
// known cause.
static NEVER_INLINE void add_to_full_list(struct buffer *causes, const struct cause *cause) {
  struct cause *similar = NULL, *smallest = NULL;
  FOR_EACH(struct cause, known, causes) {
    if (!smallest || known->time < smallest->time) smallest = known;
    if (differ_only_in_thread(known, cause)) similar = known;
  }
  if (similar) {
    grow_cause(similar, cause);
  } else if (smallest && smallest->time < cause->time) {
    *smallest = *cause;
  }
}

static FORCE_INLINE void add_cause(struct buffer *causes, struct cause cause) {
  FOR_EACH(struct cause, known, causes) {
    if (known->tid != cause.tid || !differ_only_in_thread(known, &cause)) continue;
    grow_cause(known, &cause);
    return;
  }
  if (causes->size < MOST_CAUSES * sizeof cause) {
    buffer_append(causes, &cause, sizeof cause);
  } else {
    add_to_full_list(causes, &cause);
  }
}

static uint32_t name_in_causes(struct aggregator *aggregator, struct span *span) {
  struct latency_span *own = latency_of_span(span);
  if (!own->name_in_causes) {
    own->name_in_causes = summary_add_string(aggregator->summary, span->name);
    own->named_at = aggregator->timeline.now;
  }
  return own->name_in_causes;
}

void slowest_add_cause(struct aggregator *aggregator, struct track *waiter, struct cause cause, struct track *from,
                       struct span *its_span) {
  if (!waiter->span || cause.time <= 0) return;
  if (cause.part != PART_QUEUE) histories_locate(waiter, cause.location, cause.time);
  if (from) cause.tid = from->tid;
  if (its_span) cause.span = name_in_causes(aggregator, its_span);
  cause.at = aggregator->timeline.now;
  add_cause(&latency_of_span(waiter->span)->causes, cause);
}

// ---- Corrections

// For the causes that thread `tid` has given since `since`: those in the span `old_span` get `new_span`, and a pool's
// without a line get `location`.
struct correction {
  uint32_t tid;
  int64_t since;
  uint32_t old_span, new_span, location;
};

static void correct_list(struct buffer *causes, const struct correction *correction) {
  FOR_EACH(struct cause, cause, causes) {
    if (cause->tid != correction->tid || cause->at < correction->since) continue;
    if (cause->span == correction->old_span) cause->span = correction->new_span;
    if (cause->part == PART_POOL && !cause->location) cause->location = correction->location;
  }
}

static void correct(struct aggregator *aggregator, const struct correction *correction) {
  for (struct track *track = aggregator->timeline.first_track; track; track = track->next) {
    for (struct span *span = track->span; span; span = span->outer)
      correct_list(&latency_of_span(span)->causes, correction);
  }
  FOR_EACH(struct slow_instance, instance, &aggregator->summary->slowest->instances) {
    bool may_have_it =
        instance->process == aggregator->options.number && instance->at + instance->duration >= correction->since;
    if (may_have_it) correct_list(&instance->causes, correction);
  }
}

void slowest_locate_lease(struct aggregator *aggregator, const struct track *borrower, int64_t began,
                          uint32_t location) {
  if (location) correct(aggregator, &(struct correction){borrower->tid, began, .location = location});
}

static void follow_renaming(struct aggregator *aggregator, const struct track *track, struct span *span) {
  struct latency_span *own = latency_of_span(span);
  uint32_t name = own->name_in_causes ? summary_add_string(aggregator->summary, span->name) : 0;
  if (name != own->name_in_causes)
    correct(aggregator, &(struct correction){track->tid, own->named_at, own->name_in_causes, name});
  own->name_in_causes = name;
}

// ---- Waits for the GVL. The holder's time is given out at each sample, change of span and end of hold.

static void explain_gvl_waits(struct aggregator *aggregator, struct span *holders_span, uint32_t location,
                              int64_t until) {
  struct latency *latency = &aggregator->latency;
  struct track *holder = aggregator->timeline.holder;
  int64_t waiters = (int64_t)(latency->waiters.size / sizeof(struct track *));
  if (!holder || (waiters > CROWD && until - latency->gvl_explained_until < waiters * BRIEF_FOR_EACH)) {
    latency->gvl_explained_until = until;
    return;
  }
  FOR_EACH(struct track *, waiter, &latency->waiters) {
    int64_t since = (*waiter)->since > latency->gvl_explained_until ? (*waiter)->since : latency->gvl_explained_until;
    struct cause cause = {PART_GVL, .location = location, .time = until - since};
    if (!(*waiter)->other_ractor) slowest_add_cause(aggregator, *waiter, cause, holder, holders_span);
  }
  latency->gvl_explained_until = until;
}

static void remove_waiter(struct buffer *waiters, struct track *track) {
  struct track **tracks = (struct track **)(void *)waiters->bytes;
  waiters->size -= sizeof(struct track *);
  struct track *last = tracks[waiters->size / sizeof(struct track *)];
  tracks[latency_of(track)->waiter_number - 1] = last;
  latency_of(last)->waiter_number = latency_of(track)->waiter_number;
  latency_of(track)->waiter_number = 0;
}

void slowest_observe_state(struct aggregator *aggregator, struct track *track, enum state to) {
  const struct track *holder = aggregator->timeline.holder;
  if (state_holds_gvl(track->state) != state_holds_gvl(to) && !track->other_ractor) {
    explain_gvl_waits(aggregator, holder ? holder->span : NULL, 0, aggregator->timeline.now);
  }
  struct buffer *waiters = &aggregator->latency.waiters;
  if (latency_of(track)->waiter_number) remove_waiter(waiters, track);
  if (to != STATE_WANTS_GVL || !track->span || !buffer_reserve(waiters, sizeof(struct track *))) return;

  buffer_append(waiters, (void *)&track, sizeof(struct track *));
  latency_of(track)->waiter_number = waiters->size / sizeof(struct track *);
}

// A late sample has no location, and a descheduled holder's code is not at fault.
void slowest_observe_sample(struct aggregator *aggregator, struct track *track, const struct sample *sample,
                            uint32_t site) {
  if (track != aggregator->timeline.holder) return;
  int64_t until = aggregator->timeline.now, since = aggregator->latency.gvl_explained_until;
  if (sample->partial && sample->interval < until - since) until = since + sample->interval;
  uint32_t location = ((const struct site_key *)table_key(&aggregator->summary->sites, site))->location;
  explain_gvl_waits(aggregator, track->span, location, until);
  if (sample->kind != KIND_GC) histories_locate(track, location, sample->interval);
}

void slowest_observe_span(struct aggregator *aggregator, struct track *track, const struct event *event) {
  struct span *span = track->span;
  if (track == aggregator->timeline.holder) {
    explain_gvl_waits(aggregator, event->type == EVENT_SPAN_OPEN ? span->outer : span, 0, event->time);
  }
  if (event->span.name.size) follow_renaming(aggregator, track, span);
}

// ---- Instances

// Returns the id to show, and tells whether any of the span's ids is the one wanted. A number's text is in `digits`.
static struct text find_id(const struct span *span, struct text wanted, bool *found, char digits[DIGITS_ROOM]) {
  static const char *const keys[] = {"request_id", "job_id", "active_job_id", "trace_id"}; // The first to show.
  struct text packed = buffer_text(&span->attributes), shown = {0};
  size_t shown_rank = sizeof keys / sizeof *keys - 1;
  for (struct attribute attribute; attributes_next(&packed, &attribute);) {
    for (size_t rank = 0; rank < sizeof keys / sizeof *keys; rank++) {
      if (!text_equal(attribute.key, text_of(keys[rank]))) continue;
      char own_digits[DIGITS_ROOM] = "";
      if (attribute.type == ATTRIBUTE_INTEGER) (void)snprintf(own_digits, DIGITS_ROOM, "%" PRId64, attribute.integer);
      *found |= text_equal(own_digits[0] ? text_of(own_digits) : attribute.string, wanted);
      if (rank >= shown_rank) continue;
      memcpy(digits, own_digits, DIGITS_ROOM);
      shown = digits[0] ? text_of(digits) : attribute.string;
      shown_rank = rank;
    }
  }
  return shown;
}

static bool ranks_below(const struct slow_instance *a, const struct slow_instance *b) {
  if (a->preferred != b->preferred) return b->preferred;
  return a->parts.time[PART_QUEUE] + a->duration < b->parts.time[PART_QUEUE] + b->duration;
}

// Returns the place for the instance, emptied, or NULL if it is not among the slowest.
static struct slow_instance *make_room(struct slowest *slowest, const struct slow_instance *instance) {
  if (slowest->instances.size < slowest->limit * sizeof *instance) {
    char *room = buffer_reserve(&slowest->instances, sizeof *instance);
    if (room) slowest->instances.size += sizeof *instance;
    return (struct slow_instance *)(void *)room;
  }
  struct slow_instance *least = (struct slow_instance *)(void *)slowest->instances.bytes;
  FOR_EACH(struct slow_instance, kept, &slowest->instances) {
    if (ranks_below(kept, least)) least = kept;
  }
  if (!ranks_below(least, instance)) return NULL;
  slow_instance_free(least);
  return least;
}

static void keep_if_slow(struct aggregator *aggregator, struct track *track, struct span *span,
                         const struct span_row *row) {
  struct slowest *slowest = aggregator->summary->slowest;
  struct latency_span *own = latency_of_span(span);
  bool is_unit_of_work = own->role || !span->outer || slowest->id.size, has_id = false;
  if (slowest->glob ? !text_matches_glob(span->name, slowest->glob) : !is_unit_of_work) return;
  char digits[DIGITS_ROOM];
  struct text id = find_id(span, slowest->id, &has_id, digits);
  if (slowest->id.size && !has_id) return;

  struct slow_instance instance = {.preferred = own->role || slowest->glob,
                                   .process = aggregator->options.number,
                                   .pid = aggregator->options.pid,
                                   .tid = track->tid,
                                   .at = span->began,
                                   .duration = row->total,
                                   .has_queue_time = own->has_queue_time,
                                   .is_request = own->role == SPAN_REQUEST,
                                   .unfinished = row->cut,
                                   .began_earlier = span->began == aggregator->timeline.began,
                                   .parts = row->parts};
  instance.parts.time[PART_QUEUE] = own->queued;
  slowest->matched[instance.preferred]++;
  struct slow_instance *room = make_room(slowest, &instance);
  if (!room) return;

  text_assign(&instance.name, span->name);
  text_assign(&instance.id, id);
  buffer_append_text(&instance.causes, buffer_text(&own->causes));
  instance.history = own->history;
  own->history = (struct history){0};
  *room = instance;
}

// An inner span's queue time is no part of its outer span.
void slowest_end_span(struct aggregator *aggregator, struct track *track, struct span *span,
                      const struct span_row *row) {
  struct buffer *causes = &latency_of_span(span)->causes;
  if (row->count && !track_data(track)->hidden) keep_if_slow(aggregator, track, span, row);
  FOR_EACH(struct cause, cause, causes) {
    if (span->outer && cause->part != PART_QUEUE) add_cause(&latency_of_span(span->outer)->causes, *cause);
  }
  buffer_free(causes);
  history_free(&latency_of_span(span)->history);
}
