#include "model/time_range_filter.h"

void time_range_filter_init(struct time_range_filter *range_filter, int64_t from, int64_t to, event_handler *handler,
                            void *context) {
  *range_filter = (struct time_range_filter){from, to, handler, context};
  timeline_init(&range_filter->before, NULL);
}

void time_range_filter_enter(struct time_range_filter *range_filter) {
  if (range_filter->begun) return;
  timeline_advance(&range_filter->before, range_filter->from);
  timeline_replay(&range_filter->before, 0, range_filter->handler, range_filter->context);
  range_filter->begun = true;
}

static void begin(struct time_range_filter *range_filter, const struct event *event) {
  if (event->type != EVENT_BEGIN) {
    time_range_filter_enter(range_filter);
  } else if (event->time < range_filter->to) {
    range_filter->begun = true;
  } else {
    range_filter->from = INT64_MAX;
  }
}

void time_range_filter_take(void *context, const struct event *event) {
  struct time_range_filter *range_filter = context;
  if (!range_filter->begun && event->time > range_filter->from) begin(range_filter, event);

  if (!range_filter->begun) {
    timeline_apply(&range_filter->before, event);
  } else if (event->time <= range_filter->to) {
    range_filter->handler(range_filter->context, event);
  } else if (event->type == EVENT_NAME || event->type == EVENT_END) {
    struct event last = *event;
    last.time = range_filter->to;
    range_filter->handler(range_filter->context, &last);
  }
}

void time_range_filter_free(struct time_range_filter *range_filter) { timeline_free(&range_filter->before); }
