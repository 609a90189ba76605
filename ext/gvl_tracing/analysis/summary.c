#include "analysis/summary.h"

#include <stdlib.h>

enum { KIB = 1024, MIB = 1024 * KIB, INSTANCE_ATTRIBUTE_BYTES = KIB };

const struct summary_limits report_limits = {.threads = 25000,
                                             .strips = 256,
                                             .spans = 50000,
                                             .sites = 50000,
                                             .profile_rows = 100000,
                                             .wait_rows = 20000,
                                             .links = 4096,
                                             .groups = 10000,
                                             .text_bytes = 8 * MIB};

const struct summary_limits monitor_limits = {.threads = 500,
                                              .strips = 32,
                                              .spans = 1000,
                                              .sites = 2000,
                                              .profile_rows = 5000,
                                              .wait_rows = 1000,
                                              .links = 256,
                                              .text_bytes = 512 * KIB};

struct summary *summary_new(const struct summary_limits *limits, unsigned by) {
  struct summary *summary = calloc(1, sizeof *summary);
  if (!summary) return NULL;

  *summary = (struct summary){limits, by, .strings.byte_limit = limits->text_bytes};
  symbols_init(&summary->symbols, limits->text_bytes);
  symbols_init(&summary->native_symbols, limits->text_bytes);
  if (table_init(&summary->threads, sizeof(struct thread_row), limits->threads, SIZE_MAX / 2) &&
      table_init(&summary->spans, sizeof(struct span_row), limits->spans, limits->text_bytes) &&
      table_init(&summary->sites, 0, limits->sites, SIZE_MAX / 2) &&
      table_init(&summary->profile, sizeof(struct profile_row), limits->profile_rows, SIZE_MAX / 2) &&
      table_init(&summary->waits, sizeof(struct wait_row), limits->wait_rows, SIZE_MAX / 2) &&
      table_init(&summary->natives, sizeof(struct native_row), limits->profile_rows, SIZE_MAX / 2) &&
      table_init(&summary->links, 0, limits->links, limits->text_bytes) &&
      table_init(&summary->groups, sizeof(struct distribution), limits->groups, SIZE_MAX / 2)) {
    return summary;
  }
  summary_free(summary);
  return NULL;
}

static void free_process(void *row) {
  text_free(&((struct process_row *)row)->name);
  text_free(&((struct process_row *)row)->metadata);
}

static void free_thread(void *row) {
  struct thread_row *thread = row;
  text_free(&thread->name);
  free(thread->strip);
  history_free(&thread->history);
  thread_stats_free(&thread->stats);
}

static void free_span(void *row) {
  text_free(&((struct span_row *)row)->longest.attributes);
  text_free(&((struct span_row *)row)->most_caused.attributes);
  distribution_free(&((struct span_row *)row)->latencies);
}

static void free_group(void *row) { distribution_free(row); }

static void free_rows(const struct buffer *rows, size_t row_size, void (*free_row)(void *)) {
  for (size_t at = 0; at < rows->size; at += row_size) free_row(rows->bytes + at);
}

static void free_slowest(struct slowest *slowest) {
  if (!slowest) return;
  FOR_EACH(struct slow_instance, instance, &slowest->instances) slow_instance_free(instance);
  buffer_free(&slowest->instances);
  text_free(&slowest->id);
  free(slowest->glob);
  free(slowest);
}

void summary_free(struct summary *summary) {
  if (!summary) return;

  free_rows(&summary->processes, sizeof(struct process_row), free_process);
  free_rows(&summary->threads.rows, sizeof(struct thread_row), free_thread);
  free_rows(&summary->spans.rows, sizeof(struct span_row), free_span);
  free_rows(&summary->groups.rows, sizeof(struct distribution), free_group);
  buffer_free(&summary->processes);
  table_free(&summary->threads);
  table_free(&summary->spans);
  table_free(&summary->sites);
  table_free(&summary->profile);
  table_free(&summary->waits);
  free_slowest(summary->slowest);
  table_free(&summary->links);
  table_free(&summary->groups);
  table_free(&summary->natives);
  symbols_clear(&summary->symbols);
  symbols_clear(&summary->native_symbols);
  intern_clear(&summary->strings);
  free(summary);
}

void summary_add_process(struct summary *summary, const struct process_row *process) {
  if (!buffer_reserve(&summary->processes, sizeof *process)) {
    summary->failed = true;
    return;
  }
  struct process_row copy = *process;
  copy.name = copy.metadata = (struct text){0};
  text_assign(&copy.name, process->name);
  text_assign(&copy.metadata, process->metadata);
  buffer_append(&summary->processes, &copy, sizeof copy);
}

const struct process_row *summary_processes(const struct summary *summary, size_t *count) {
  *count = summary->processes.size / sizeof(struct process_row);
  return (const struct process_row *)(const void *)summary->processes.bytes;
}

// Living threads may yet become notable, so they get strips up to twice the limit. A thread that dies keeps its strip
// only while the count is within the limit or, if the thread is notable, within 1.5 times the limit.
void summary_open_strip(struct summary *summary, struct thread_row *thread, struct grid grid) {
  if (thread->strip || summary->strips >= summary->limits->strips * 2) return;

  thread->strip = calloc(1, sizeof *thread->strip);
  if (!thread->strip) return;
  thread->strip->grid = grid;
  summary->strips++;
}

void summary_retire_strip(struct summary *summary, struct thread_row *thread) {
  bool notable = priority_of(thread->stats.caused, thread->stats.time[STATE_WANTS_GVL]) == PRIORITY_NOTABLE;
  if (!thread->strip || summary->strips <= summary->limits->strips * (notable ? 3 : 2) / 2) return;

  free(thread->strip);
  thread->strip = NULL;
  summary->strips--;
}

void thread_stats_merge(struct thread_stats *into, const struct thread_stats *from) {
  into->caused += from->caused;
  into->preemptions += from->preemptions;
  if (from->open_wait > into->open_wait) into->open_wait = from->open_wait;
  for (int state = 0; state < STATE_COUNT; state++) {
    into->time[state] += from->time[state];
    distribution_merge(&into->slices[state], &from->slices[state]);
  }
}

void thread_stats_free(struct thread_stats *stats) {
  for (int state = 0; state < STATE_COUNT; state++) distribution_free(&stats->slices[state]);
  *stats = (struct thread_stats){0};
}

// Packed attributes may be cut anywhere: a reader stops at the first that is not whole.
static void keep_instance(struct summary *summary, struct instance *kept, const struct instance *instance) {
  struct text attributes = instance->attributes, owned = kept->attributes;
  summary->attribute_bytes -= owned.size;
  if (attributes.size > INSTANCE_ATTRIBUTE_BYTES) attributes.size = INSTANCE_ATTRIBUTE_BYTES;
  if (summary->attribute_bytes + attributes.size > summary->limits->text_bytes) attributes.size = 0;

  text_assign(&owned, attributes);
  summary->attribute_bytes += owned.size;
  *kept = *instance;
  kept->attributes = owned;
}

void summary_add_span(struct summary *summary, uint32_t span, const struct span_row *from) {
  struct span_row *row = table_row(&summary->spans, span);
  if (from->stall.duration > row->stall.duration) row->stall = from->stall;
  row->total += from->total;
  totals_add_growth(&row->totals, (struct totals){0}, from->totals);
  parts_add(&row->parts, from->parts);
  row->chosen |= from->chosen;
  if (!from->count) return;

  if (from->latencies.count) distribution_merge(&row->latencies, &from->latencies);
  if (!from->latencies.count) distribution_add(&row->latencies, from->queued + from->total);
  row->queued += from->queued;
  row->queued_count += from->queued_count;
  row->queued_squares += from->queued_squares;
  row->lock_squares += from->lock_squares;
  if (!row->count || from->longest.duration > row->longest.duration)
    keep_instance(summary, &row->longest, &from->longest);
  if (from->most_caused.caused > row->most_caused.caused) keep_instance(summary, &row->most_caused, &from->most_caused);
  row->count += from->count;
  row->raised += from->raised;
  row->cut += from->cut;
  row->total_squares += from->total_squares;
  row->waited_squares += from->waited_squares;
  row->caused_squares += from->caused_squares;
}

uint32_t summary_add_string(struct summary *summary, struct text string) {
  if (!string.size) return 0;

  uint32_t id = intern_add(&summary->strings, string);
  if (!id) summary->stacks_overflowed = true;
  return id;
}

uint32_t summary_add_stack(struct summary *summary, struct stack stack) {
  uint32_t id = symbols_add_stack(&summary->symbols, stack);
  if (!id) summary->stacks_overflowed = true;
  return id;
}

uint32_t summary_add_site(struct summary *summary, struct site_key site) {
  uint32_t id = table_add(&summary->sites, TABLE_KEY(site), PRIORITY_ORDINARY);
  site.stack = site.callee = site.noticed_at = 0;
  return id ? id : table_add(&summary->sites, TABLE_KEY(site), PRIORITY_NOTABLE);
}

// As the table fills, a key loses its thread and link, and then its site. Only spans times kinds such keys can exist.
static uint32_t add_profile_key(struct table *profile, struct profile_key key) {
  uint32_t id = table_add(profile, TABLE_KEY(key), PRIORITY_ORDINARY);
  key.thread = key.link = 0;
  if (!id && key.site) id = table_add(profile, TABLE_KEY(key), PRIORITY_NOTABLE);
  key.site = 0;
  return id ? id : table_add(profile, TABLE_KEY(key), PRIORITY_REQUIRED);
}

void summary_charge(struct summary *summary, struct profile_key key, const struct profile_row *charge) {
  uint32_t last = table_last(&summary->profile);
  uint32_t id = add_profile_key(&summary->profile, key);
  if (!id) {
    summary->failed = true;
    return;
  }
  struct profile_row *row = table_row(&summary->profile, id);

  if (id > last || charge->at < row->at) row->at = charge->at;
  row->waited += charge->waited;
  row->carried += charge->carried;
  cost_add(&row->exact, charge->exact);
  cost_add(&row->unclaimed, charge->unclaimed);
  cost_add(&row->sampled, charge->sampled);
  row->caused_weight += charge->caused_weight;
  row->held_weight += charge->held_weight;
}

// As the table fills, a key loses its site and thread, and then its lock's name and its span.
void summary_add_wait(struct summary *summary, struct wait_key key, const struct wait_row *row) {
  uint32_t id = table_add(&summary->waits, TABLE_KEY(key), PRIORITY_ORDINARY);
  key.site = key.thread = 0;
  if (!id) id = table_add(&summary->waits, TABLE_KEY(key), PRIORITY_NOTABLE);
  key.name = key.span = 0;
  if (!id) id = table_add(&summary->waits, TABLE_KEY(key), PRIORITY_REQUIRED);
  if (id) wait_row_add(table_row(&summary->waits, id), row);
  summary->failed |= !id;
}

void summary_add_native(struct summary *summary, struct native_key key, struct stack stack, int64_t count,
                        int64_t time) {
  bool is_branches = key.role == NATIVE_BRANCHES;
  key.stack = is_branches ? 0 : symbols_add_stack(&summary->native_symbols, stack);
  uint32_t id = key.stack || is_branches ? table_add(&summary->natives, TABLE_KEY(key), PRIORITY_ORDINARY) : 0;
  struct native_row *row = table_row(&summary->natives, id);
  if (id && !row->stack) row->stack = key.stack ? key.stack : symbols_add_stack(&summary->native_symbols, stack);
  summary->natives.overflowed |= !row->stack;
  row->count += count;
  if (time < INT64_MAX - row->time) row->time += time;
}
