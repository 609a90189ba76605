#include "analysis/aggregator_tallies.h"

static uint32_t add_thread(struct aggregator *aggregator, uint32_t tid, enum priority priority) {
  struct thread_key key = {aggregator->options.number, tid};
  return table_add(&aggregator->summary->threads, TABLE_KEY(key), priority);
}

uint32_t aggregator_thread(struct aggregator *aggregator, struct track *track) {
  struct track_tally *tally = track_tally(track);
  if (tally->thread) return tally->thread;

  enum priority priority = priority_of(tally->figures.caused, tally->figures.time[STATE_WANTS_GVL]);
  if (tally->hidden && !tally->figures.caused) priority = PRIORITY_NONE;
  return tally->thread = add_thread(aggregator, track->tid, priority);
}

// A thread claims its row at once, or one that lives long would find them all taken by those that came later.
static void enrol(struct aggregator *aggregator, struct track *track) {
  struct track_tally *tally = track_tally(track);
  tally->thread = 0;
  tally->lane = NULL;
  tally->bill.opened_at = aggregator->timeline.now;
  if (tally->hidden || !aggregator_thread(aggregator, track)) return;

  struct thread_row *row = table_row(&aggregator->summary->threads, tally->thread);
  summary_open_lane(aggregator->summary, row, grid_covering(aggregator->paid.began, aggregator->timeline.now));
  tally->lane = row->lane;
}

static bool is_hidden(const struct aggregator *aggregator, uint32_t tid) {
  const struct aggregator_options *options = &aggregator->options;
  return options->thread_filter && !thread_filter_has(options->thread_filter, options->filter_number, tid);
}

static NEVER_INLINE void meet(struct aggregator *aggregator, struct track *track) {
  struct track_tally *tally = track_tally(track);
  tally->known = true;
  tally->hidden = is_hidden(aggregator, track->tid);
  tally->settled_at = tally->piece_began = aggregator->timeline.now;
  enrol(aggregator, track);
}

static struct bill *bill_of(struct track *track, struct span *span) {
  return span ? &span_tally(span)->bill : &track_tally(track)->bill;
}

// Books the time since the track was last settled, in which its state and its innermost span have not changed.
static FORCE_INLINE void settle(struct aggregator *aggregator, struct track *track, struct span *span) {
  struct track_tally *tally = track_tally(track);
  int64_t began = tally->settled_at, now = aggregator->timeline.now;
  tally->settled_at = now;
  if (track->state == STATE_ABSENT) return;

  tally->figures.time[track->state] += now - began;
  if (tally->lane) lane_add(tally->lane, track->state, began, now);

  struct bill *bill = bill_of(track, span);
  if (track->state == STATE_WANTS_GVL) bill->waited += now - began;
  if (!state_holds_gvl(track->state)) return;

  struct cost cost = {track->closed.caused - tally->caused_when_settled, now - began};
  tally->caused_when_settled = track->closed.caused;
  tally->figures.caused += cost.caused;
  if (track->state == STATE_GC) aggregator->gc += cost.held;
  if (tally->other_ractor) return;

  bill_enter_hold(bill, tally->hold);
  if (track->state == STATE_GC) bill_add_gc(bill, cost);
  if (track->state == STATE_RUNNING) bill_add_running(bill, cost);
}

static struct thread_row *pay_track(struct aggregator *aggregator, struct track *track) {
  struct track_tally *tally = track_tally(track);
  uint32_t thread = aggregator_thread(aggregator, track);
  bill_pay(&tally->bill, aggregator->summary, (struct profile_key){NO_SPAN, thread}, &aggregator->open_entries);

  struct thread_row *row = table_row(&aggregator->summary->threads, thread);
  if (tally->hidden) row->figures.caused += tally->figures.caused;
  if (!tally->hidden) thread_figures_merge(&row->figures, &tally->figures);
  thread_figures_free(&tally->figures);
  if (!thread) return row;

  row->pid = aggregator->options.pid;
  row->other_ractor = track->other_ractor;
  if (track->name.size) text_assign(&row->name, track->name);
  return row;
}

static inline void observe_state(struct aggregator *aggregator, struct track *track, const struct event *event) {
  struct track_tally *tally = track_tally(track);
  enum state to = event->state.to;
  settle(aggregator, track, track->span);
  if (track->state != STATE_ABSENT) distribution_add(&tally->figures.slices[track->state], event->time - track->since);
  if (aggregator->summary->by) groups_observe(aggregator, track, track->span, event, 0);

  if (!state_holds_gvl(track->state)) tally->hold = ++aggregator->holds;
  tally->figures.preemptions += event->state.reason == REASON_PREEMPTED && track->state != STATE_ABSENT;
  if (!state_ends_thread(to)) return;

  struct thread_row *row = pay_track(aggregator, track);
  if (to == STATE_DIED) summary_retire_lane(aggregator->summary, row);
}

static NEVER_INLINE void observe_span(struct aggregator *aggregator, struct track *track, const struct event *event) {
  struct span *span = track->span, *before = event->type == EVENT_SPAN_OPEN ? span->outer : span;
  settle(aggregator, track, before);
  bill_of(track, before)->stretch = (struct cost){0};
  if (aggregator->summary->by) groups_observe(aggregator, track, before, event, 0);

  struct span_tally *tally = span_tally(span);
  tally->crosses_seam |= aggregator->at_seam;
  if (event->type == EVENT_SPAN_OPEN) tally->opened_at = event->time;
  if (!span->resumed || event->time > tally->opened_at) tally->last_open_at = event->time;

  if (event->type == EVENT_SPAN_OPEN && !span->resumed) bill_of(track, span)->opened_at = event->time;
  if (event->type == EVENT_SPAN_CLOSE && event->span.end != SPAN_PAUSED) {
    aggregator_pay_span(aggregator, track, span, true, event);
  }
}

// A sample without a stack never reaches a file, so it is left out of live data too.
static NEVER_INLINE void observe_sample(struct aggregator *aggregator, struct track *track, const struct event *event) {
  if (!event->sample.stack.depth || !state_holds_gvl(track->state)) return;

  settle(aggregator, track, track->span);
  uint32_t site = sites_add(aggregator->summary, &aggregator->roots, &event->sample);
  struct bill *bill = bill_of(track, track->span);
  bill_enter_hold(bill, track_tally(track)->hold);
  bill_add_sample(bill, event, site, aggregator->timeline.waiters, &aggregator->open_entries);
  if (aggregator->open_entries >= BILL_MAX_ENTRIES) aggregator->summary->stacks_overflowed = true;

  aggregator_note_stall(track, event, site);
  if (aggregator->summary->by) groups_observe(aggregator, track, track->span, event, site);
}

static void observe(void *context, struct track *track, const struct event *event) {
  struct aggregator *aggregator = context;
  if (!track) return;
  if (!track_tally(track)->known) meet(aggregator, track);

  switch (event->type) {
    case EVENT_STATE: observe_state(aggregator, track, event); break;
    case EVENT_SPAN_OPEN:
    case EVENT_SPAN_CLOSE: observe_span(aggregator, track, event); break;
    case EVENT_SAMPLE: observe_sample(aggregator, track, event); break;
    case EVENT_RACTOR:
      settle(aggregator, track, track->span);
      track_tally(track)->other_ractor = track->other_ractor;
      break;
    case EVENT_BEGIN:
    case EVENT_NAME:
    case EVENT_OS_THREAD:
    case EVENT_MARK:
    case EVENT_LOSS:
    case EVENT_CHECKPOINT:
    case EVENT_END: break;
  }
}

void aggregator_init(struct aggregator *aggregator, struct summary *summary, const struct aggregator_options *options) {
  *aggregator = (struct aggregator){.summary = summary,
                                    .options = {options->number, options->pid, .thread_filter = options->thread_filter,
                                                .filter_number = options->filter_number}};
  text_assign(&aggregator->options.name, options->name);
  text_assign(&aggregator->options.metadata, options->metadata);
  aggregator->roots = roots_of(aggregator->options.metadata);

  struct timeline_observer observer = {observe, aggregator, sizeof(struct track_tally), sizeof(struct span_tally)};
  timeline_init(&aggregator->timeline, &observer);
}

static void pay_process(struct aggregator *aggregator, uint32_t waiting_now) {
  const struct timeline *timeline = &aggregator->timeline;
  struct process_row before = aggregator->paid;
  struct process_row now = {.began = timeline->now,
                            .held = timeline->held,
                            .waited = timeline->waited,
                            .unattributed = timeline->unattributed,
                            .gc = aggregator->gc,
                            .lost = timeline->lost + aggregator->refused_events};
  aggregator->paid = now;

  const struct aggregator_options *options = &aggregator->options;
  summary_add_process(aggregator->summary,
                      &(struct process_row){options->pid, waiting_now, options->name, options->metadata, before.began,
                                            now.began, now.held - before.held, now.waited - before.waited,
                                            now.unattributed - before.unattributed, now.gc - before.gc,
                                            now.lost - before.lost, options->number});
}

// The gvl-tracing gem names threads after their death. Such a name must not bring a track to life until the end.
static bool names_the_dead(struct aggregator *aggregator, const struct event *event) {
  if (timeline_track(&aggregator->timeline, event->tid)) return false;

  uint32_t thread = add_thread(aggregator, event->tid, PRIORITY_NONE);
  if (thread) text_assign(&((struct thread_row *)table_row(&aggregator->summary->threads, thread))->name, event->name);
  return thread || aggregator->timeline.tracks.count >= AGGREGATOR_MAX_TRACKS / 2;
}

static bool is_about_a_thread(const struct event *event) {
  return event->type != EVENT_BEGIN && event->type != EVENT_LOSS && event->type != EVENT_CHECKPOINT &&
         event->type != EVENT_END;
}

static NEVER_INLINE void take_with_care(struct aggregator *aggregator, struct event event) {
  struct timeline *timeline = &aggregator->timeline;
  if (aggregator->ended || aggregator->begun == (event.type == EVENT_BEGIN)) return;
  if (event.type == EVENT_NAME && names_the_dead(aggregator, &event)) return;
  if (timeline->tracks.count >= AGGREGATOR_MAX_TRACKS && is_about_a_thread(&event) &&
      !timeline_track(timeline, event.tid)) {
    aggregator->refused_events++;
    return;
  }
  if (event.type == EVENT_STATE && event.state.to == STATE_WANTS_GVL && is_hidden(aggregator, event.tid)) {
    event.state.to = STATE_WAITING;
  }

  uint32_t waiters = timeline->waiters;
  if (event.type == EVENT_BEGIN) aggregator->paid.began = event.time;
  timeline_apply(timeline, &event);
  aggregator->begun = true;
  aggregator->ended = event.type == EVENT_END;
  if (aggregator->ended) pay_process(aggregator, waiters);
}

void aggregator_take(void *context, const struct event *event) {
  struct aggregator *aggregator = context;
  size_t tracks = aggregator->timeline.tracks.count; // There are none before the beginning or after the end.
  if (event->type == EVENT_STATE && tracks && tracks < AGGREGATOR_MAX_TRACKS && !aggregator->options.thread_filter) {
    timeline_apply(&aggregator->timeline, event);
  } else {
    take_with_care(aggregator, *event);
  }
}

static void cut_track(struct aggregator *aggregator, struct track *track) {
  if (!track_tally(track)->known) meet(aggregator, track);
  settle(aggregator, track, track->span);
  if (track->state == STATE_WANTS_GVL) track_tally(track)->figures.open_wait = aggregator->timeline.now - track->since;
  if (state_holds_gvl(track->state)) {
    bill_set_stretch_aside(bill_of(track, track->span), aggregator->timeline.now, &aggregator->open_entries);
  }
  for (struct span *span = track->span; span; span = span->outer)
    aggregator_pay_span(aggregator, track, span, true, NULL);
  pay_track(aggregator, track);
}

void aggregator_cut(struct aggregator *aggregator, int64_t time, struct summary *next) {
  struct timeline *timeline = &aggregator->timeline;
  if (aggregator->begun && !aggregator->ended) {
    timeline_advance(timeline, time);
    for (struct span *span = timeline->oldest_paused; span; span = span->newer) {
      aggregator_pay_span(aggregator, timeline_track(timeline, span->tid), span, false, NULL);
    }
    for (struct track *track = timeline->first_track; track; track = track->next) cut_track(aggregator, track);
    pay_process(aggregator, timeline->waiters);
  }
  aggregator->summary = next;
  for (struct track *track = timeline->first_track; track; track = track->next) enrol(aggregator, track);
}

void aggregator_free(struct aggregator *aggregator) {
  aggregator_take(aggregator, &(struct event){EVENT_END, 0, aggregator->timeline.now});
  timeline_free(&aggregator->timeline);
  text_free(&aggregator->options.name);
  text_free(&aggregator->options.metadata);
  buffer_free(&aggregator->pauses);
}
