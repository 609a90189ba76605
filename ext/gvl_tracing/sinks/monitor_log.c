#include "sinks/monitor_log.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/standard_error.h"

enum { PAIR_ROOM = 256, LAST_LINE_TIMEOUT_MS = 1000 };

struct monitor_log {
  struct sink sink;
  struct sink *monitor;
  uint64_t log_inode;
};

struct culprit {
  uint32_t span, kind, location, method, noticed_at;
};

// As Blame.rank groups the profile: into rows, and then each row by kind and method, to find what leads it.
enum grouping { BY_ROW, BY_KIND, BY_METHOD };

static struct text string_of(const struct summary *summary, uint32_t id) {
  return id ? intern_key(&summary->strings, id) : (struct text){0};
}

static bool has_line_number(struct text location) {
  size_t end = location.size;
  while (end && location.bytes[end - 1] >= '0' && location.bytes[end - 1] <= '9') end--;
  return end && end < location.size && location.bytes[end - 1] == ':';
}

static struct culprit culprit_of(const struct summary *summary, uint32_t row, enum grouping grouping) {
  const struct profile_key *key = table_key(&summary->profile, row);
  const struct site_key *site = table_key(&summary->sites, key->site);
  struct culprit culprit = {key->span, key->kind, site->location, site->method, site->noticed_at};
  if (!has_line_number(string_of(summary, site->location))) return culprit;

  if (grouping < BY_METHOD) culprit.method = 0;
  if (grouping < BY_KIND) culprit.kind = KIND_UNKNOWN;
  return culprit;
}

// Sums the waiting that each group caused, and returns the largest sum. Past BY_ROW, it looks only within `*worst`.
static int64_t find_worst(const struct summary *summary, enum grouping grouping, struct culprit *worst) {
  const struct culprit within = *worst;
  int64_t most = 0;
  struct table sums;
  bool has_table = table_init(&sums, sizeof most, table_last(&summary->profile) + 1, SIZE_MAX / 2);
  for (uint32_t row = 0; has_table && row <= table_last(&summary->profile); row++) {
    struct culprit key = culprit_of(summary, row, grouping);
    struct culprit outer = grouping == BY_ROW ? within : culprit_of(summary, row, grouping - 1);
    if (key.kind == KIND_DESCHEDULED || memcmp(&outer, &within, sizeof outer) != 0) continue;

    int64_t *sum = table_row(&sums, table_add(&sums, TABLE_KEY(key), PRIORITY_REQUIRED));
    *sum += ((const struct profile_row *)table_row(&summary->profile, row))->total.caused;
    if (*sum <= most) continue;
    most = *sum;
    *worst = key;
  }
  table_free(&sums);
  return most;
}

// Not by "%.1f", whose decimal mark follows the program's locale.
static void append_time(struct buffer *line, const char *key, int64_t nanoseconds) {
  int64_t tenths = (nanoseconds + MILLISECOND / 20) / (MILLISECOND / 10);
  char pair[PAIR_ROOM];
  (void)snprintf(pair, sizeof pair, " %s=%" PRId64 ".%" PRId64, key, tenths / 10, tenths % 10);
  buffer_append_text(line, text_of(pair));
}

static void append_count(struct buffer *line, const char *key, uint64_t count) {
  char pair[PAIR_ROOM];
  (void)snprintf(pair, sizeof pair, " %s=%" PRIu64, key, count);
  buffer_append_text(line, text_of(pair));
}

// Appends nothing for an empty value.
static void append_quoted(struct buffer *line, const char *key, struct text value) {
  if (!value.size) return;

  struct buffer escaped = {0};
  for (size_t i = 0; i < value.size; i++) {
    if (value.bytes[i] == '"' || value.bytes[i] == '\\') buffer_append_text(&escaped, TEXT("\\"));
    buffer_append(&escaped, value.bytes + i, 1);
  }
  buffer_append_text(line, TEXT(" "));
  buffer_append_text(line, text_of(key));
  buffer_append_text(line, TEXT("=\""));
  standard_error_append_printable(line, buffer_text(&escaped));
  buffer_append_text(line, TEXT("\""));
  buffer_free(&escaped);
}

static struct text span_name(const struct summary *summary, uint32_t span) {
  if (span == NO_SPAN) return (struct text){0};
  return span ? intern_key(&summary->spans.keys, span) : TEXT("(other)");
}

static void append_worst_culprit(struct buffer *line, const struct summary *summary) {
  struct culprit worst = {0};
  int64_t caused = find_worst(summary, BY_ROW, &worst);
  if (!caused) return;

  find_worst(summary, BY_KIND, &worst);
  find_worst(summary, BY_METHOD, &worst);
  append_time(line, "top_caused_ms", caused);
  append_quoted(line, "top_kind", kind_names[worst.kind]);
  append_quoted(line, "top_location", string_of(summary, worst.location));
  append_quoted(line, "top_method", string_of(summary, worst.method));
  append_quoted(line, "top_span", span_name(summary, worst.span));
}

static void append_waiting_for(struct buffer *line, const char *key, const struct summary *summary,
                               enum lock_kind first, enum lock_kind last) {
  int64_t waited = 0;
  for (uint32_t id = 1; id <= table_last(&summary->waits); id++) {
    const struct wait_key *wait = table_key(&summary->waits, id);
    if (wait->role != ROLE_WAITER || wait->kind < first || wait->kind > last) continue;
    waited += ((const struct wait_row *)table_row(&summary->waits, id))->time;
  }
  if (waited) append_time(line, key, waited);
}

static void print_interval(const struct summary *summary) {
  size_t count;
  const struct process_row *process = summary_processes(summary, &count);
  if (!count || summary->failed) return;

  struct buffer line = {0};
  buffer_append_text(&line, TEXT("gvl-tracing:"));
  append_count(&line, "pid", process->pid);
  append_time(&line, "duration_ms", process->ended - process->began);
  append_time(&line, "held_ms", process->held);
  append_time(&line, "gc_ms", process->gc);
  append_time(&line, "waited_ms", process->waited);
  append_time(&line, "unattributed_ms", process->unattributed);
  append_count(&line, "waiting_now", process->waiting_now);
  append_count(&line, "lost_events", process->lost);
  append_worst_culprit(&line, summary);
  append_waiting_for(&line, "lock_waited_ms", summary, LOCK_MUTEX, LOCK_REQUIRE);
  append_waiting_for(&line, "pool_waited_ms", summary, LOCK_POOL, LOCK_POOL);
  append_waiting_for(&line, "queued_ms", summary, LOCK_THREADS, LOCK_THREADS);
  standard_error_write_line(&line);
  buffer_free(&line);
}

static void take(struct sink *sink, const struct event *event) {
  struct sink *monitor = ((struct monitor_log *)sink)->monitor;
  monitor->type->take(monitor, event);
}

static bool work(struct sink *sink, int64_t now) {
  const struct monitor_log *log = (struct monitor_log *)sink;
  struct sink *monitor = log->monitor;
  bool goes_on = monitor->type->work(monitor, now);
  while (monitor_sink_has_interval(monitor) && standard_error_is_ready(goes_on ? 0 : LAST_LINE_TIMEOUT_MS)) {
    struct summary *interval = monitor_sink_take_interval(monitor);
    if (!standard_error_is_captured(log->log_inode)) print_interval(interval);
    summary_free(interval);
  }
  return goes_on;
}

static bool is_idle(const struct sink *sink, int64_t until) {
  struct sink *monitor = ((const struct monitor_log *)sink)->monitor;
  return monitor->type->is_idle(monitor, until) && !monitor_sink_has_interval(monitor);
}

static void destroy(struct sink *sink) {
  sink_release(((struct monitor_log *)sink)->monitor);
  free(sink);
}

struct sink *monitor_log_new(const struct aggregator_options *options, int64_t origin, int64_t interval,
                             uint64_t log_inode) {
  static const struct sink_type type = {take, work, destroy, is_idle};

  struct monitor_log *log = calloc(1, sizeof *log);
  if (!log) return NULL;
  log->monitor = monitor_sink_new(options, origin, interval);
  if (!log->monitor) {
    free(log);
    return NULL;
  }
  sink_init(&log->sink, &type);
  log->log_inode = log_inode;
  return &log->sink;
}
