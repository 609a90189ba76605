// Adds one summary to another. Ids are local to a summary, so each row of `from` is looked up in `into` by its key.
#include "analysis/summary.h"

struct merge {
  struct summary *into;
  const struct summary *from;
};

static uint32_t thread_in(struct merge merge, uint32_t id) {
  if (!id) return 0;

  const struct thread_stats *stats = &((const struct thread_row *)table_row(&merge.from->threads, id))->stats;
  enum priority priority = priority_of(stats->caused, stats->time[STATE_WANTS_GVL]);
  return table_add(&merge.into->threads, intern_key(&merge.from->threads.keys, id), priority);
}

static uint32_t span_in(struct merge merge, uint32_t id) {
  if (!id || id == NO_SPAN) return id;

  const struct span_row *row = table_row(&merge.from->spans, id);
  enum priority priority = priority_of(row->totals.caused + row->stall.duration, row->totals.waited);
  return table_add(&merge.into->spans, intern_key(&merge.from->spans.keys, id), priority);
}

static uint32_t link_in(struct merge merge, uint32_t id) {
  return id ? table_add(&merge.into->links, intern_key(&merge.from->links.keys, id), PRIORITY_ORDINARY) : 0;
}

static uint32_t string_in(struct merge merge, uint32_t id) {
  return id ? summary_add_string(merge.into, intern_key(&merge.from->strings, id)) : 0;
}

static uint32_t stack_in(struct merge merge, uint32_t id) {
  struct frame frames[STACK_MAX_DEPTH];
  return id ? summary_add_stack(merge.into, symbols_stack(&merge.from->symbols, id, frames)) : 0;
}

static uint32_t site_in(struct merge merge, uint32_t id) {
  if (!id) return 0;

  const struct site_key *site = table_key(&merge.from->sites, id);
  struct site_key same = {stack_in(merge, site->stack)};
  same.method = string_in(merge, site->method);
  same.location = string_in(merge, site->location);
  same.callee = string_in(merge, site->callee);
  same.noticed_at = string_in(merge, site->noticed_at);
  return summary_add_site(merge.into, same);
}

static void merge_process(struct merge merge) {
  size_t count;
  const struct process_row *later = summary_processes(merge.from, &count);
  if (!count) return;
  if (!merge.into->processes.size) {
    summary_add_process(merge.into, later);
    return;
  }
  struct process_row *row = (struct process_row *)(void *)merge.into->processes.bytes;
  row->ended = later->ended;
  row->waiting_now = later->waiting_now;
  row->held += later->held;
  row->waited += later->waited;
  row->unattributed += later->unattributed;
  row->gc += later->gc;
  row->lost += later->lost;
  service_add(&row->service, &later->service);
}

static void merge_thread(struct merge merge, uint32_t id) {
  const struct thread_row *later = table_row(&merge.from->threads, id);
  uint32_t same = thread_in(merge, id);
  struct thread_row *row = table_row(&merge.into->threads, same);
  thread_stats_merge(&row->stats, &later->stats);
  if (!same) return;

  row->pid = later->pid;
  row->other_ractor = later->other_ractor;
  if (later->name.size) text_assign(&row->name, later->name);
  if (later->strip) summary_open_strip(merge.into, row, later->strip->grid);
  if (later->strip && row->strip) activity_strip_merge(row->strip, later->strip);
}

static void merge_span(struct merge merge, uint32_t id) {
  struct span_row row = *(const struct span_row *)table_row(&merge.from->spans, id);
  row.longest.thread = thread_in(merge, row.longest.thread);
  row.most_caused.thread = thread_in(merge, row.most_caused.thread);
  row.stall.thread = thread_in(merge, row.stall.thread);
  row.stall.site = site_in(merge, row.stall.site);
  summary_add_span(merge.into, span_in(merge, id), &row);
}

static void merge_profile_row(struct merge merge, uint32_t id) {
  struct profile_key key = *(const struct profile_key *)table_key(&merge.from->profile, id);
  key.span = span_in(merge, key.span);
  key.thread = thread_in(merge, key.thread);
  key.link = link_in(merge, key.link);
  key.site = site_in(merge, key.site);
  summary_charge(merge.into, key, table_row(&merge.from->profile, id));
}

// What a holder caused before its interval began counts once it joins the waiting of that time.
static void merge_wait(struct merge merge, uint32_t id) {
  struct wait_key key = *(const struct wait_key *)table_key(&merge.from->waits, id);
  struct wait_row row = *(const struct wait_row *)table_row(&merge.from->waits, id);
  key.name = string_in(merge, key.name);
  key.thread = thread_in(merge, key.thread);
  key.span = span_in(merge, key.span);
  key.site = site_in(merge, key.site);
  if (merge.into->covers_all_intervals) {
    row.time += row.earlier;
    row.earlier = 0;
  }
  summary_add_wait(merge.into, key, &row);
}

static void merge_native(struct merge merge, uint32_t id) {
  struct frame frames[STACK_MAX_DEPTH];
  struct native_key key = *(const struct native_key *)table_key(&merge.from->natives, id);
  const struct native_row *row = table_row(&merge.from->natives, id);
  if (!row->stack) return;
  key.site = site_in(merge, key.site);
  summary_add_native(merge.into, key, symbols_stack(&merge.from->native_symbols, row->stack, frames), row->count,
                     row->time);
}

void summary_merge(struct summary *into, const struct summary *from) {
  struct merge merge = {into, from};
  merge_process(merge);
  for (uint32_t id = 0; id <= table_last(&from->threads); id++) merge_thread(merge, id);
  for (uint32_t id = 0; id <= table_last(&from->spans); id++) merge_span(merge, id);
  for (uint32_t id = 1; id <= table_last(&from->profile); id++) merge_profile_row(merge, id);
  for (uint32_t id = 1; id <= table_last(&from->waits); id++) merge_wait(merge, id);
  for (uint32_t id = 1; id <= table_last(&from->natives); id++) merge_native(merge, id);

  into->threads.overflowed |= from->threads.overflowed;
  into->spans.overflowed |= from->spans.overflowed;
  into->sites.overflowed |= from->sites.overflowed;
  into->profile.overflowed |= from->profile.overflowed;
  into->waits.overflowed |= from->waits.overflowed;
  into->links.overflowed |= from->links.overflowed;
  into->natives.overflowed |= from->natives.overflowed;
  into->stacks_overflowed |= from->stacks_overflowed;
  into->failed |= from->failed;
}
