#include "model/time_range_filter.h"

void excerpt_init(struct excerpt *excerpt, int64_t from, int64_t to, event_handler *handler, void *context) {
  *excerpt = (struct excerpt){from, to, handler, context};
  timeline_init(&excerpt->before, NULL);
}

void excerpt_enter(struct excerpt *excerpt) {
  if (excerpt->begun) return;
  timeline_advance(&excerpt->before, excerpt->from);
  timeline_replay(&excerpt->before, 0, excerpt->handler, excerpt->context);
  excerpt->begun = true;
}

static void begin(struct excerpt *excerpt, const struct event *event) {
  if (event->type != EVENT_BEGIN) {
    excerpt_enter(excerpt);
  } else if (event->time < excerpt->to) {
    excerpt->begun = true;
  } else {
    excerpt->from = INT64_MAX;
  }
}

void excerpt_take(void *context, const struct event *event) {
  struct excerpt *excerpt = context;
  if (!excerpt->begun && event->time > excerpt->from) begin(excerpt, event);

  if (!excerpt->begun) {
    timeline_apply(&excerpt->before, event);
  } else if (event->time <= excerpt->to) {
    excerpt->handler(excerpt->context, event);
  } else if (event->type == EVENT_NAME || event->type == EVENT_END) {
    struct event last = *event;
    last.time = excerpt->to;
    excerpt->handler(excerpt->context, &last);
  }
}

void excerpt_free(struct excerpt *excerpt) { timeline_free(&excerpt->before); }
