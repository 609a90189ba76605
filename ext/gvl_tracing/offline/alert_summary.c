#include "offline/alert_summary.h"

#include <stdlib.h>

struct alert_summary *alert_summary_new(const struct alert *alert, const struct aggregator_options *process) {
  struct alert_summary *made = calloc(1, sizeof *made);
  if (!made) return NULL;

  made->summary = summary_new(&report_limits, 0);
  if (!made->summary || !thread_filter_init_with_one(&made->victim, process->filter_number, alert->tid)) {
    alert_summary_free(made);
    return NULL;
  }
  made->alert = *alert;
  made->pid = process->pid;
  struct aggregator_options options = *process;
  if (alert->trigger != TRIGGER_HOLD) options.thread_filter = &made->victim;
  aggregator_init(&made->aggregator, made->summary, &options);
  time_range_filter_init(&made->range_filter, alert->began, alert->began + alert->duration, aggregator_take,
                         &made->aggregator);
  return made;
}

// A request may get its name as it ends, and a lease may get its line only at its return. Both may be after the stall.
static bool may_name_a_culprit(const struct event *event) {
  if (event->type == EVENT_LOCK) return event->lock.action == LOCK_RETURNS;
  return event->type == EVENT_SPAN_OPEN || event->type == EVENT_SPAN_CLOSE;
}

void alert_summary_take(struct alert_summary *alert_summary, const struct event *event) {
  time_range_filter_take(&alert_summary->range_filter, event);
  if (event->time <= alert_summary->range_filter.to || !may_name_a_culprit(event)) return;

  struct event moved = *event;
  moved.time = alert_summary->range_filter.to;
  time_range_filter_take(&alert_summary->range_filter, &moved);
}

bool alert_summary_finish(struct alert_summary *alert_summary) {
  time_range_filter_free(&alert_summary->range_filter);
  aggregator_free(&alert_summary->aggregator);
  summary_finish(alert_summary->summary);

  size_t count;
  const struct process_row *process = summary_processes(alert_summary->summary, &count);
  return count && process->ended > process->began;
}

void alert_summary_free(struct alert_summary *alert_summary) {
  summary_free(alert_summary->summary);
  thread_filter_free(&alert_summary->victim);
  free(alert_summary);
}
