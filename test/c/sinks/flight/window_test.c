#include "sinks/flight/window.h"

#include "check.h"

enum { THREADS = 6, STEPS = 20000, NAME_ROOM = 32 };

static uint64_t mix(uint64_t hash, uint64_t value) { return check_random_from(&(uint64_t){hash * 31 + value}); }

static uint64_t mix_text(uint64_t hash, struct text text) {
  for (size_t i = 0; i < text.size; i++) hash = mix(hash, (uint8_t)text.bytes[i]);
  return mix(hash, text.size);
}

static uint64_t mix_sample(uint64_t hash, const struct sample *sample) {
  hash = mix(mix(mix(mix(hash, sample->kind), sample->late + 2 * sample->partial), (uint64_t)sample->interval),
             (uint64_t)sample->stall);
  for (uint32_t i = 0; i < sample->stack.depth; i++) {
    const struct frame *frame = &sample->stack.frames[i];
    hash = mix(mix_text(mix_text(hash, frame->method), frame->path), frame->line);
  }
  return hash;
}

// Folds every field of an event into a running hash.
static void summarizer(void *context, const struct event *event) {
  uint64_t hash = mix(mix(mix(*(uint64_t *)context, event->type), event->tid), (uint64_t)event->time);
  switch (event->type) {
    case EVENT_STATE:
      hash = mix(mix(hash, event->state.to), event->state.reason);
      hash = mix(mix(hash, event->state.ended_gc.trigger), event->state.ended_gc.major);
      break;
    case EVENT_NAME: hash = mix_text(hash, event->name); break;
    case EVENT_RACTOR: hash = mix(hash, event->other_ractor); break;
    case EVENT_OS_THREAD: hash = mix(hash, event->os_thread_id); break;
    case EVENT_SPAN_OPEN:
    case EVENT_SPAN_CLOSE:
      hash =
          mix_text(mix_text(mix(mix(hash, event->span.id), event->span.end), event->span.name), event->span.attributes);
      break;
    case EVENT_MARK: hash = mix_text(mix_text(hash, event->mark.name), event->mark.attributes); break;
    case EVENT_SAMPLE: hash = mix_sample(hash, &event->sample); break;
    case EVENT_LOSS: hash = mix(hash, event->lost); break;
    default: break;
  }
  *(uint64_t *)context = hash;
}

// Makes the same stream whenever it starts from the same seed.
struct source {
  uint64_t random, spans[THREADS];
  int64_t time;
  char name[NAME_ROOM];
  struct frame frames[3];
};

static uint32_t below(struct source *source, uint32_t limit) {
  return (uint32_t)(check_random_from(&source->random) % limit);
}

static struct state_change any_change(struct source *source) {
  struct state_change change = {(enum state)(1 + below(source, STATE_COUNT - 1))};
  change.reason = (enum reason)below(source, REASON_COUNT);
  change.ended_gc.trigger = (enum gc_trigger)below(source, GC_TRIGGER_COUNT);
  change.ended_gc.major = (enum gc_major)below(source, GC_MAJOR_COUNT);
  return change;
}

static struct sample any_sample(struct source *source, struct text method) {
  for (int i = 0; i < 3; i++) source->frames[i] = (struct frame){method, TEXT("app.rb"), below(source, 3)};
  struct sample sample = {(enum kind)below(source, KIND_COUNT), .interval = source->time, .stall = source->time / 3};
  sample.late = below(source, 2);
  sample.partial = below(source, 2);
  sample.stack = (struct stack){source->frames, below(source, 4)};
  return sample;
}

static struct event next_event(struct source *source) {
  source->time += below(source, 4) ? below(source, 100000) : 0;
  uint32_t thread = below(source, THREADS);
  struct event event = {EVENT_STATE, thread + 1, source->time};
  (void)snprintf(source->name, NAME_ROOM, "name %" PRIu32, below(source, 500));
  struct text name = text_of(source->name);

  uint32_t thread_filter = below(source, 200);
  if (thread_filter < 130) {
    event.state = any_change(source);
  } else if (thread_filter < 170) {
    uint64_t *id = &source->spans[thread];
    event.type = *id ? EVENT_SPAN_CLOSE : EVENT_SPAN_OPEN;
    event.span =
        (struct span_change){*id ? *id : source->random, name, TEXT("packed"), *id ? SPAN_RAISED : SPAN_RETURNED};
    *id = *id ? 0 : event.span.id;
  } else if (thread_filter < 185) {
    event.type = EVENT_SAMPLE;
    event.sample = any_sample(source, name);
  } else if (thread_filter < 190) {
    event = (struct event){EVENT_NAME, event.tid, event.time, .name = name};
  } else if (thread_filter < 194) {
    event = (struct event){EVENT_MARK, event.tid, event.time, .mark = {name, TEXT("packed")}};
  } else if (thread_filter < 197) {
    event = (struct event){EVENT_OS_THREAD, event.tid, event.time, .os_thread_id = UINT32_MAX - thread};
  } else if (thread_filter < 199) {
    event = (struct event){EVENT_RACTOR, event.tid, event.time, .other_ractor = thread % 2};
  } else {
    event = (struct event){EVENT_LOSS, 0, event.time, .lost = UINT64_C(1) << 40};
  }
  return event;
}

// What a sink would have taken that was attached at `from`.
static uint64_t summarize_since(struct source source, int steps, int64_t from, int64_t to) {
  uint64_t hash = 0;
  struct timeline timeline;
  timeline_init(&timeline, NULL);
  int step = 0;
  struct event event = next_event(&source);
  for (; step < steps && event.time <= from; step++, event = next_event(&source)) timeline_apply(&timeline, &event);
  timeline_advance(&timeline, from);
  timeline_replay(&timeline, 0, summarizer, &hash);
  for (; step < steps; step++, event = next_event(&source)) summarizer(&hash, &event);
  summarizer(&hash, &(struct event){EVENT_END, 0, to});
  timeline_free(&timeline);
  return hash;
}

static void check_window(int64_t length, size_t max_bytes) {
  const struct source first = {check_random(UINT64_MAX), .time = SECOND};
  struct source source = first;
  struct window window;
  window_init(&window, length, max_bytes, 0);
  window_take(&window, &(struct event){EVENT_BEGIN, 0, source.time});

  // The window goes on, and wraps, between the freezing and the replay.
  struct frozen_window frozen = {0};
  int frozen_at = STEPS / 2 + (int)check_random(STEPS / 4);
  for (int step = 0; step < STEPS; step++) {
    if (step == frozen_at) CHECK(window_freeze(&window, source.time, &frozen));
    struct event event = next_event(&source);
    if (window_take(&window, &event)) CHECK(window_trim(&window, INT64_MAX));
    CHECK(window_footprint(&window) <= max_bytes);
    if (check_random(50) == 0) window_expire(&window, source.time, source.time);
  }
  size_t footprint = window_footprint(&window);
  window_free(&window);

  CHECK(frozen.from > first.time);
  CHECK(frozen.to - frozen.from <= length);
  CHECK(frozen.to - frozen.from == length || footprint > max_bytes / 2);
  uint64_t expected = summarize_since(first, frozen_at, frozen.from, frozen.to), replayed = 0;
  frozen_window_replay(&frozen, summarizer, &replayed, &(int){0});
  CHECK_EQ(expected, replayed);
}

static void test_a_window_bounded_by_time_replays_what_a_late_sink_would_have_taken(void) {
  for (int i = 0; i < 5; i++) check_window((int64_t)(1 + check_random(200)) * MILLISECOND, 1 << 24);
}

static void test_a_window_bounded_by_memory_replays_what_a_late_sink_would_have_taken(void) {
  for (int i = 0; i < 5; i++) check_window(100 * SECOND, 16384 + check_random(65536));
}

static void test_trimming_spares_what_must_be_kept(void) {
  struct source source = {1, .time = SECOND};
  struct window window;
  window_init(&window, 100 * SECOND, 16384, 0);
  window_take(&window, &(struct event){EVENT_BEGIN, 0, source.time});
  for (int step = 0; step < STEPS; step++) {
    struct event event = next_event(&source);
    window_take(&window, &event);
  }
  int64_t halfway = (SECOND + source.time) / 2;
  CHECK(!window_trim(&window, halfway));
  CHECK(window_start(&window) > SECOND && window_start(&window) <= halfway);
  window_free(&window);
}

static void test_idle_time_takes_no_memory(void) {
  struct window window;
  window_init(&window, SECOND, 16384, 0);
  window_take(&window, &(struct event){EVENT_BEGIN, 0, SECOND});
  size_t footprint = window_footprint(&window);
  for (int64_t now = SECOND; now < 100 * SECOND; now += 100 * MILLISECOND) {
    window_expire(&window, now, now);
    CHECK_EQ(footprint, window_footprint(&window));
  }
  window_free(&window);
}

int main(void) {
  RUN(test_a_window_bounded_by_time_replays_what_a_late_sink_would_have_taken);
  RUN(test_a_window_bounded_by_memory_replays_what_a_late_sink_would_have_taken);
  RUN(test_trimming_spares_what_must_be_kept);
  RUN(test_idle_time_takes_no_memory);
  return check_summary();
}
