// Pays a span's figures into the summary, under its name.
#include "analysis/aggregator_tallies.h"
#include "model/attributes.h"

// Links are few, so they are kept for spans that have a sample, or had a part in this much waiting.
#define WORTH_A_LINK MILLISECOND
enum { LINK_ID_BYTES = 64 };

static bool is_id(struct text id) { return id.size && id.size <= LINK_ID_BYTES && !memchr(id.bytes, 0, id.size); }

static uint32_t add_own_link(struct summary *summary, const struct span *span, bool *found) {
  struct text packed = buffer_text(&span->attributes), trace_id = {0}, span_id = {0};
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

// Only an open span knows its outer ones.
static uint32_t add_link(struct summary *summary, struct span *span, bool open) {
  const struct bill *bill = &span_tally(span)->bill;
  if (!bill->samples.count && bill->rest.caused + bill->gc.caused + bill->waited < WORTH_A_LINK) return 0;

  uint32_t link = 0;
  for (bool found = false; span && !found; span = open ? span->outer : NULL) link = add_own_link(summary, span, &found);
  return link;
}

static double squared(int64_t time) { return (double)time * (double)time; }

// A span that is cut while paused may have ended unseen, in a gap. It counts for as long as it is known to have lasted.
static struct span_row row_of(struct span *span, const struct event *closing, struct totals totals, uint32_t thread) {
  int64_t ended = closing->span.end == SPAN_CUT ? span_tally(span)->last_open_at : closing->time;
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

void aggregator_pay_span(struct aggregator *aggregator, struct track *track, struct span *span, bool open,
                         const struct event *closing) {
  struct summary *summary = aggregator->summary;
  struct span_tally *tally = span_tally(span);
  struct totals totals = timeline_span_totals(&aggregator->timeline, open ? track : NULL, span);
  uint32_t thread = aggregator_thread(aggregator, track);
  uint32_t name =
      table_add(&summary->spans, span->name, priority_of(totals.caused + tally->stall.duration, totals.waited));

  struct span_row row = closing ? row_of(span, closing, totals, thread) : (struct span_row){0};
  if (tally->crosses_seam) row = (struct span_row){.total = row.total, .totals = row.totals};
  row.stall = tally->stall;
  row.stall.thread = thread;
  if (!track_tally(track)->hidden) summary_add_span(summary, name, &row);
  if (summary->by) groups_pay_span(aggregator, span, name, thread);

  bill_pay(&tally->bill, summary, (struct profile_key){name, thread, add_link(summary, span, open)},
           &aggregator->open_entries);
  tally->bill.opened_at = aggregator->timeline.now;
  tally->stall = (struct stall){0};
}

void aggregator_note_stall(struct track *track, const struct event *event, uint32_t site) {
  for (struct span *span = track->span; span; span = span->outer) {
    struct stall *longest = &span_tally(span)->stall;
    if (event->sample.stall > longest->duration) *longest = (struct stall){0, site, event->time, event->sample.stall};
  }
}
