// How blame is computed.
//
// The timeline (model/timeline.h) charges the GVL's holder with the elapsed time multiplied by the number of waiters.
// That is the thread's `caused`. The aggregator observes the timeline, and divides `caused` by span and by call site:
//
//  1. Before a thread's state or innermost span changes, and at each sample, account_elapsed adds the new `caused` to
//     the pending costs of the innermost span, or of the thread if it has no span.
//  2. A sample of a C call or of GC, or a partial one, claims what it explains (see struct sample). Any other sample
//     only gains weight: its interval multiplied by the number of waiters.
//  3. When the span closes, its name is final, and its pending costs are flushed to the summary's profile.
//  4. summary_finish divides each span name's unclaimed time among that name's samples, by weight.
//
// For example, a thread holds the GVL for 50 ms in one span while two threads wait, and so causes 100 ms:
//
//    0 to 10 ms   Ruby sample at a.rb:1     weight 10 * 2     a.rb:1 gets 40 * 20/40 = 20 ms, in step 4
//   10 to 40 ms   C-call sample at a.rb:2   claims 30 * 2     a.rb:2 gets 60 ms, which leaves 40 ms unclaimed
//   40 to 50 ms   Ruby sample at a.rb:3     weight 10 * 2     a.rb:3 gets 40 * 20/40 = 20 ms, in step 4
#include "analysis/aggregator_private.h"
#include "analysis/lock_blame.h"
#include "model/attributes.h"

// The table of links is small, so a span gets one only if it has a sample, or caused or suffered this much waiting.
#define WORTH_A_LINK MILLISECOND
enum { LINK_ID_BYTES = 64 };

static uint32_t add_thread(struct aggregator *aggregator, uint32_t tid, enum priority priority) {
  struct thread_key key = {aggregator->options.number, tid};
  return table_add(&aggregator->summary->threads, TABLE_KEY(key), priority);
}

uint32_t aggregator_thread(struct aggregator *aggregator, struct track *track) {
  struct track_data *data = track_data(track);
  if (data->thread) return data->thread;

  enum priority priority = priority_of(data->stats.caused, data->stats.time[STATE_WANTS_GVL]);
  if (data->hidden && !data->stats.caused) priority = PRIORITY_NONE;
  return data->thread = add_thread(aggregator, track->tid, priority);
}

uint32_t aggregator_holder_thread(struct aggregator *aggregator, struct track *track) {
  struct track_data *data = track_data(track);
  if (data->hidden && !data->thread) data->thread = add_thread(aggregator, track->tid, PRIORITY_ORDINARY);
  return aggregator_thread(aggregator, track);
}

// A thread takes its row when it appears. If it waited until its end, short-lived threads could fill the table first.
static void open_thread_row(struct aggregator *aggregator, struct track *track) {
  struct track_data *data = track_data(track);
  data->thread = 0;
  data->strip = NULL;
  data->costs.opened_at = aggregator->timeline.now;
  if (data->hidden || !aggregator_thread(aggregator, track)) return;

  struct thread_row *row = table_row(&aggregator->summary->threads, data->thread);
  summary_open_strip(aggregator->summary, row, grid_covering(aggregator->flushed.began, aggregator->timeline.now));
  data->strip = row->strip;
}

static bool is_hidden(const struct aggregator *aggregator, uint32_t tid) {
  const struct aggregator_options *options = &aggregator->options;
  return options->thread_filter && !thread_filter_has(options->thread_filter, options->filter_number, tid);
}

static NEVER_INLINE void init_track(struct aggregator *aggregator, struct track *track) {
  struct track_data *data = track_data(track);
  data->initialized = true;
  data->hidden = is_hidden(aggregator, track->tid);
  data->accounted_at = data->part_began = aggregator->timeline.now;
  open_thread_row(aggregator, track);
}

static struct pending_costs *costs_of(struct track *track, struct span *span) {
  return span ? &span_data(span)->costs : &track_data(track)->costs;
}

// Accounts for the time since `accounted_at`, throughout which the track had its present state, and `span` innermost.
static FORCE_INLINE void account_elapsed(struct aggregator *aggregator, struct track *track, struct span *span) {
  struct track_data *data = track_data(track);
  int64_t began = data->accounted_at, now = aggregator->timeline.now;
  data->accounted_at = now;
  if (track->state == STATE_ABSENT) return;

  data->stats.time[track->state] += now - began;
  if (data->strip) activity_strip_add(data->strip, track->state, began, now);

  struct pending_costs *costs = costs_of(track, span);
  if (track->state == STATE_WANTS_GVL) costs->waited += now - began;
  if (!state_holds_gvl(track->state)) return;

  struct cost cost = {track->closed.caused - data->caused_accounted, now - began};
  data->caused_accounted = track->closed.caused;
  data->stats.caused += cost.caused;
  if (track->state == STATE_GC) aggregator->gc += cost.held;
  if (data->other_ractor) return;

  pending_costs_enter_hold(costs, data->hold);
  if (track->state == STATE_GC) pending_costs_add_gc(costs, cost);
  if (track->state == STATE_RUNNING) pending_costs_add_running(costs, cost);
}

static struct thread_row *flush_track(struct aggregator *aggregator, struct track *track) {
  struct track_data *data = track_data(track);
  uint32_t thread = aggregator_thread(aggregator, track);
  pending_costs_flush(&data->costs, aggregator->summary, (struct profile_key){NO_SPAN, thread},
                      &aggregator->open_entries);

  struct thread_row *row = table_row(&aggregator->summary->threads, thread);
  if (data->hidden) row->stats.caused += data->stats.caused;
  if (!data->hidden) thread_stats_merge(&row->stats, &data->stats);
  thread_stats_free(&data->stats);
  if (!thread) return row;

  row->pid = aggregator->options.pid;
  row->other_ractor = track->other_ractor;
  if (track->name.size) text_assign(&row->name, track->name);
  return row;
}

static bool is_id(struct text id) { return id.size && id.size <= LINK_ID_BYTES && !memchr(id.bytes, 0, id.size); }

static uint32_t add_own_link(struct summary *summary, const struct span *span, bool *found) {
  struct text packed = buffer_text(&span->attributes), trace_id = TEXT(""), span_id = TEXT("");
  for (struct attribute attribute; attributes_next(&packed, &attribute);) {
    if (text_equal(attribute.key, TEXT("trace_id"))) trace_id = attribute.string;
    if (text_equal(attribute.key, TEXT("span_id"))) span_id = attribute.string;
  }
  *found = is_id(trace_id) && is_id(span_id);
  if (!*found) return 0;

  char key[2 * LINK_ID_BYTES + 1] = {0};
  memcpy(key, trace_id.bytes, trace_id.size);
  memcpy(key + trace_id.size + 1, span_id.bytes, span_id.size);
  return table_add(&summary->links, (struct text){key, trace_id.size + 1 + span_id.size}, PRIORITY_ORDINARY);
}

// Adds the link of the nearest span that has one. A paused span has no valid `outer`, so only its own is tried.
static uint32_t add_link(struct summary *summary, struct span *span, bool open) {
  const struct pending_costs *costs = &span_data(span)->costs;
  if (!costs->samples.count && costs->unclaimed.caused + costs->gc.caused + costs->waited < WORTH_A_LINK) return 0;

  uint32_t link = 0;
  for (bool found = false; span && !found; span = open ? span->outer : NULL) link = add_own_link(summary, span, &found);
  return link;
}

// A span that is cut while paused may have ended unseen, in a gap. It counts for as long as it is known to have lasted.
static struct span_row row_of(struct span *span, const struct event *closing, struct totals totals, uint32_t thread) {
  int64_t ended = closing->span.end == SPAN_CUT ? span_data(span)->last_open_at : closing->time;
  struct instance instance = {thread, span->began, ended - span->began, totals.caused, buffer_text(&span->attributes)};
  return (struct span_row){.count = 1,
                           .raised = closing->span.end == SPAN_RAISED,
                           .cut = closing->span.end == SPAN_CUT,
                           .total = instance.duration,
                           .totals = totals,
                           .total_squares = squared(instance.duration),
                           .waited_squares = squared(totals.waited),
                           .caused_squares = squared(totals.caused),
                           .longest = instance,
                           .most_caused = instance};
}

// Moves what the span has gathered into the summary, under its name. `closing` is its last event, or NULL at a cut.
static void flush_span(struct aggregator *aggregator, struct track *track, struct span *span, bool open,
                       const struct event *closing) {
  struct summary *summary = aggregator->summary;
  struct span_data *data = span_data(span);
  struct totals totals = timeline_span_totals(&aggregator->timeline, open ? track : NULL, span);
  uint32_t thread = aggregator_thread(aggregator, track);
  uint32_t name =
      table_add(&summary->spans, span->name, priority_of(totals.caused + data->stall.duration, totals.waited));

  struct span_row row = closing ? row_of(span, closing, totals, thread) : (struct span_row){0};
  if (data->crosses_seam) row = (struct span_row){.total = row.total, .totals = row.totals};
  row.stall = data->stall;
  row.stall.thread = thread;
  latency_flush_span(aggregator, track, span, name, closing, &row);
  if (!track_data(track)->hidden) summary_add_span(summary, name, &row);
  if (summary->by) groups_flush_span(aggregator, span, name, thread);

  pending_costs_flush(&data->costs, summary, (struct profile_key){name, thread, add_link(summary, span, open)},
                      &aggregator->open_entries);
  data->costs.opened_at = aggregator->timeline.now;
  data->stall = (struct longest_stall){0};
}

static void note_stall(struct track *track, const struct event *event, uint32_t site) {
  for (struct span *span = track->span; span; span = span->outer) {
    struct longest_stall *longest = &span_data(span)->stall;
    if (event->sample.stall > longest->duration)
      *longest = (struct longest_stall){0, site, event->time, event->sample.stall};
  }
}

static inline void observe_state(struct aggregator *aggregator, struct track *track, const struct event *event) {
  struct track_data *data = track_data(track);
  enum state to = event->state.to;
  account_elapsed(aggregator, track, track->span);
  if (track->state != STATE_ABSENT) distribution_add(&data->stats.slices[track->state], event->time - track->since);
  if (aggregator->summary->by) groups_observe(aggregator, track, track->span, event, 0);

  latency_observe_state(aggregator, track, event);
  if (aggregator->native.tid == track->tid && !state_holds_gvl(to)) {
    native_samples_flush(&aggregator->native, aggregator->summary);
  }
  if (!state_holds_gvl(track->state)) data->hold = ++aggregator->holds;
  data->stats.preemptions +=
      event->state.reason == REASON_PREEMPTED && to == STATE_WANTS_GVL && track->state != STATE_ABSENT;
  if (!state_ends_thread(to)) return;

  struct thread_row *row = flush_track(aggregator, track);
  if (to == STATE_DIED) summary_retire_strip(aggregator->summary, row);
}

static NEVER_INLINE void observe_span(struct aggregator *aggregator, struct track *track, const struct event *event) {
  struct span *span = track->span, *before = event->type == EVENT_SPAN_OPEN ? span->outer : span;
  account_elapsed(aggregator, track, before);
  costs_of(track, before)->c_call_limit = costs_of(track, before)->before_cut = (struct cost){0};
  if (aggregator->summary->by) groups_observe(aggregator, track, before, event, 0);
  latency_observe_span(aggregator, track, event);

  struct span_data *data = span_data(span);
  data->crosses_seam |= aggregator->at_seam;
  if (event->type == EVENT_SPAN_OPEN) data->opened_at = event->time;
  if (!span->resumed || event->time > data->opened_at) data->last_open_at = event->time;

  if (event->type == EVENT_SPAN_OPEN && !span->resumed) costs_of(track, span)->opened_at = event->time;
  if (event->type == EVENT_SPAN_CLOSE && event->span.end != SPAN_PAUSED) {
    flush_span(aggregator, track, span, true, event);
  }
}

// A sample without a stack never reaches a file, so it is left out of live data too.
static NEVER_INLINE void observe_sample(struct aggregator *aggregator, struct track *track, const struct event *event) {
  if (!event->sample.stack.depth || !state_holds_gvl(track->state)) return;

  account_elapsed(aggregator, track, track->span);
  uint32_t site = sites_add(aggregator->summary, &aggregator->roots, &event->sample);
  struct pending_costs *costs = costs_of(track, track->span);
  pending_costs_enter_hold(costs, track_data(track)->hold);
  pending_costs_add_sample(costs, event, site, aggregator->timeline.waiters, &aggregator->open_entries);
  if (aggregator->open_entries >= PENDING_COSTS_MAX_ENTRIES) aggregator->summary->stacks_overflowed = true;

  note_stall(track, event, site);
  native_samples_claim(&aggregator->native, aggregator->summary, event, site);
  latency_observe_sample(aggregator, track, event, site);
  if (aggregator->summary->by) groups_observe(aggregator, track, track->span, event, site);
}

static void observe(void *context, struct track *track, const struct event *event) {
  struct aggregator *aggregator = context;
  if (!track) return;
  if (!track_data(track)->initialized) init_track(aggregator, track);

  switch (event->type) {
    case EVENT_STATE: observe_state(aggregator, track, event); break;
    case EVENT_SPAN_OPEN:
    case EVENT_SPAN_CLOSE: observe_span(aggregator, track, event); break;
    case EVENT_SAMPLE: observe_sample(aggregator, track, event); break;
    case EVENT_LOCK: lock_blame_observe(aggregator, track, &event->lock); break;
    case EVENT_NATIVE:
      if (state_holds_gvl(track->state)) native_samples_add(&aggregator->native, aggregator->summary, event);
      break;
    case EVENT_RACTOR:
      account_elapsed(aggregator, track, track->span);
      track_data(track)->other_ractor = track->other_ractor;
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
                                                .filter_number = options->filter_number, options->span_filter}};
  text_assign(&aggregator->options.name, options->name);
  text_assign(&aggregator->options.metadata, options->metadata);
  aggregator->roots = roots_of(aggregator->options.metadata);

  struct timeline_observer observer = {observe, aggregator, sizeof(struct track_data), sizeof(struct span_data)};
  timeline_init(&aggregator->timeline, &observer);
}

static void flush_process(struct aggregator *aggregator, uint32_t waiting_now) {
  const struct timeline *timeline = &aggregator->timeline;
  struct process_row before = aggregator->flushed;
  struct process_row now = {.began = timeline->now,
                            .held = timeline->held,
                            .waited = timeline->waited,
                            .unattributed = timeline->unattributed,
                            .gc = aggregator->gc,
                            .lost = timeline->lost + aggregator->refused_events};
  aggregator->flushed = now;

  const struct aggregator_options *options = &aggregator->options;
  summary_add_process(aggregator->summary,
                      &(struct process_row){options->pid, waiting_now, options->name, options->metadata, before.began,
                                            now.began, now.held - before.held, now.waited - before.waited,
                                            now.unattributed - before.unattributed, now.gc - before.gc,
                                            now.lost - before.lost, options->number, aggregator->latency.service});
  aggregator->latency.service = (struct service){0};
}

// The gvl-tracing gem names threads after their death. On the timeline, such a name would create a track that lasts
// until the end, so it goes straight to the thread's row. Returns true if the timeline must not get the event.
static bool name_trackless_thread(struct aggregator *aggregator, const struct event *event) {
  if (timeline_track(&aggregator->timeline, event->tid)) return false;

  uint32_t thread = add_thread(aggregator, event->tid, PRIORITY_NONE);
  if (thread) text_assign(&((struct thread_row *)table_row(&aggregator->summary->threads, thread))->name, event->name);
  return thread || aggregator->timeline.tracks.count >= AGGREGATOR_MAX_TRACKS / 2;
}

static bool is_victim(struct aggregator *aggregator, uint32_t tid) {
  struct track *track = timeline_track(&aggregator->timeline, tid);
  return track ? latency_is_victim(aggregator, track) : !is_hidden(aggregator, tid) && !aggregator->options.span_filter;
}

// The threads end one by one, so what they share is charged while they are all still there.
static void prepare_for_end(struct aggregator *aggregator, int64_t time) {
  timeline_advance(&aggregator->timeline, time);
  latency_cut(aggregator);
}

static NEVER_INLINE void take_checked(struct aggregator *aggregator, struct event event) {
  struct timeline *timeline = &aggregator->timeline;
  if (aggregator->ended || aggregator->begun == (event.type == EVENT_BEGIN)) return;
  if (event.type == EVENT_NAME && name_trackless_thread(aggregator, &event)) return;
  if (timeline->tracks.count >= AGGREGATOR_MAX_TRACKS && event_is_about_a_thread(&event) &&
      !timeline_track(timeline, event.tid)) {
    aggregator->refused_events++;
    return;
  }
  if (event.type == EVENT_STATE && event.state.to == STATE_WANTS_GVL && !is_victim(aggregator, event.tid)) {
    event.state = (struct state_change){STATE_WAITING, REASON_PREEMPTED, event.state.ended_gc};
  }
  if (event.type == EVENT_END) prepare_for_end(aggregator, event.time);

  uint32_t waiters = timeline->waiters;
  if (event.type == EVENT_BEGIN) aggregator->flushed.began = event.time;
  timeline_apply(timeline, &event);
  aggregator->begun = true;
  aggregator->ended = event.type == EVENT_END;
  if (aggregator->ended) flush_process(aggregator, waiters);
}

void aggregator_take(void *context, const struct event *event) {
  struct aggregator *aggregator = context;
  size_t tracks = aggregator->timeline.tracks.count; // There are none before the beginning or after the end.
  bool is_filtered = aggregator->options.thread_filter || aggregator->options.span_filter;
  if (event->type == EVENT_STATE && tracks && tracks < AGGREGATOR_MAX_TRACKS && !is_filtered) {
    timeline_apply(&aggregator->timeline, event);
  } else {
    take_checked(aggregator, *event);
  }
}

static void cut_track(struct aggregator *aggregator, struct track *track) {
  if (!track_data(track)->initialized) init_track(aggregator, track);
  account_elapsed(aggregator, track, track->span);
  if (track->state == STATE_WANTS_GVL) track_data(track)->stats.open_wait = aggregator->timeline.now - track->since;

  struct pending_costs *costs = costs_of(track, track->span);
  struct cost call = {0};
  if (state_holds_gvl(track->state)) {
    call = pending_costs_suspend_c_call(costs, aggregator->timeline.now, &aggregator->open_entries);
  }
  for (struct span *span = track->span; span; span = span->outer) flush_span(aggregator, track, span, true, NULL);
  flush_track(aggregator, track);
  pending_costs_resume_c_call(costs, track_data(track)->hold, call);
}

void aggregator_cut(struct aggregator *aggregator, int64_t time, struct summary *next) {
  struct timeline *timeline = &aggregator->timeline;
  if (aggregator->begun && !aggregator->ended) {
    timeline_advance(timeline, time);
    latency_cut(aggregator);
    for (struct span *span = timeline->oldest_paused; span; span = span->newer) {
      flush_span(aggregator, timeline_track(timeline, span->tid), span, false, NULL);
    }
    for (struct track *track = timeline->first_track; track; track = track->next) cut_track(aggregator, track);
    flush_process(aggregator, timeline->waiters);
  }
  aggregator->summary = next;
  for (struct track *track = timeline->first_track; track; track = track->next) open_thread_row(aggregator, track);
}

void aggregator_free(struct aggregator *aggregator) {
  aggregator_take(aggregator, &(struct event){EVENT_END, 0, aggregator->timeline.now});
  timeline_free(&aggregator->timeline);
  text_free(&aggregator->options.name);
  text_free(&aggregator->options.metadata);
  buffer_free(&aggregator->pauses);
  latency_free(&aggregator->latency);
  native_samples_free(&aggregator->native);
}
