#include "analysis/summary.h"

#include <stdlib.h>

enum { KIB = 1024, MIB = 1024 * KIB, INSTANCE_ATTRIBUTE_BYTES = KIB };

const struct summary_limits report_limits = {.threads = 25000,
                                             .lanes = 256,
                                             .spans = 50000,
                                             .sites = 50000,
                                             .profile_rows = 100000,
                                             .links = 4096,
                                             .groups = 10000,
                                             .text_bytes = 8 * MIB};

const struct summary_limits monitor_limits = {.threads = 500,
                                              .lanes = 32,
                                              .spans = 1000,
                                              .sites = 2000,
                                              .profile_rows = 5000,
                                              .links = 256,
                                              .text_bytes = 512 * KIB};

struct summary *summary_new(const struct summary_limits *limits, unsigned by) {
  struct summary *summary = calloc(1, sizeof *summary);
  if (!summary) return NULL;

  *summary = (struct summary){limits, by, .words.byte_limit = limits->text_bytes};
  symbols_init(&summary->symbols, limits->text_bytes);
  if (table_init(&summary->threads, sizeof(struct thread_row), limits->threads, SIZE_MAX / 2) &&
      table_init(&summary->spans, sizeof(struct span_row), limits->spans, limits->text_bytes) &&
      table_init(&summary->sites, 0, limits->sites, SIZE_MAX / 2) &&
      table_init(&summary->profile, sizeof(struct profile_row), limits->profile_rows, SIZE_MAX / 2) &&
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
  free(thread->lane);
  thread_figures_free(&thread->figures);
}

static void free_span(void *row) {
  text_free(&((struct span_row *)row)->longest.attributes);
  text_free(&((struct span_row *)row)->most_caused.attributes);
}

static void free_group(void *row) { distribution_free(row); }

static void free_rows(const struct buffer *rows, size_t row_size, void (*free_row)(void *)) {
  for (size_t at = 0; at < rows->size; at += row_size) free_row(rows->bytes + at);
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
  table_free(&summary->links);
  table_free(&summary->groups);
  symbols_clear(&summary->symbols);
  intern_clear(&summary->words);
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

// The dead keep up to the limit, and the notable dead half as much again. What is left of twice the limit is for the
// living, who may yet become notable.
void summary_open_lane(struct summary *summary, struct thread_row *thread, struct grid grid) {
  if (thread->lane || summary->lanes >= summary->limits->lanes * 2) return;

  thread->lane = calloc(1, sizeof *thread->lane);
  if (!thread->lane) return;
  thread->lane->grid = grid;
  summary->lanes++;
}

void summary_retire_lane(struct summary *summary, struct thread_row *thread) {
  bool notable = priority_of(thread->figures.caused, thread->figures.time[STATE_WANTS_GVL]) == PRIORITY_NOTABLE;
  if (!thread->lane || summary->lanes <= summary->limits->lanes * (notable ? 3 : 2) / 2) return;

  free(thread->lane);
  thread->lane = NULL;
  summary->lanes--;
}

void thread_figures_merge(struct thread_figures *into, const struct thread_figures *from) {
  into->caused += from->caused;
  into->preemptions += from->preemptions;
  if (from->open_wait > into->open_wait) into->open_wait = from->open_wait;
  for (int state = 0; state < STATE_COUNT; state++) {
    into->time[state] += from->time[state];
    distribution_merge(&into->slices[state], &from->slices[state]);
  }
}

void thread_figures_free(struct thread_figures *figures) {
  for (int state = 0; state < STATE_COUNT; state++) distribution_free(&figures->slices[state]);
  *figures = (struct thread_figures){0};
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
  if (!from->count) return;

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

uint32_t summary_add_word(struct summary *summary, struct text word) {
  if (!word.size) return 0;

  uint32_t id = intern_add(&summary->words, word);
  if (!id) summary->stacks_overflowed = true;
  return id;
}

uint32_t summary_add_stack(struct summary *summary, struct stack stack) {
  uint32_t id = symbols_add_stack(&summary->symbols, stack);
  if (!id) summary->stacks_overflowed = true;
  return id;
}

// The coarsest keys are as many as spans times kinds.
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
  cost_add(&row->exact, charge->exact);
  cost_add(&row->rest, charge->rest);
  cost_add(&row->covered, charge->covered);
  row->caused_weight += charge->caused_weight;
  row->held_weight += charge->held_weight;
}
