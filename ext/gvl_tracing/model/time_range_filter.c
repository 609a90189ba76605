#include "model/time_range_filter.h"

void time_range_filter_init(struct time_range_filter *filter, int64_t from, int64_t to, event_handler *handler,
                            void *context) {
  *filter = (struct time_range_filter){from, to, handler, context};
  timeline_init(&filter->before, NULL);
}

void time_range_filter_enter(struct time_range_filter *filter) {
  if (filter->stage != RANGE_AHEAD) return;
  timeline_advance(&filter->before, filter->from);
  timeline_replay(&filter->before, filter->first_tid, filter->handler, filter->context);
  timeline_free(&filter->before);
  filter->stage = RANGE_ENTERED;
}

void time_range_filter_take(void *context, const struct event *event) {
  struct time_range_filter *filter = context;
  if (filter->stage != RANGE_ENTERED) {
    if (event->type == EVENT_BEGIN) filter->stage = event->time < filter->to ? RANGE_ENTERED : RANGE_MISSED;
    if (event->type == EVENT_BEGIN && event->time <= filter->from) filter->stage = RANGE_AHEAD;
    if (event->time > filter->from) time_range_filter_enter(filter);
    if (filter->stage == RANGE_AHEAD) timeline_apply(&filter->before, event);
    if (filter->stage != RANGE_ENTERED) return;
  }

  if (event->time <= filter->to) {
    filter->handler(filter->context, event);
  } else if (event->type == EVENT_NAME || event->type == EVENT_END) {
    struct event last = *event;
    last.time = filter->to;
    filter->handler(filter->context, &last);
  }
}

void time_range_filter_free(struct time_range_filter *filter) { timeline_free(&filter->before); }
