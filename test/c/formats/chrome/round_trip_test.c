// Whatever events the writer is given, a timeline sees the same when it is given the file instead.
#include "formats/chrome/write/chrome_writer.h"
#include "reading.h"

enum { THREADS = 6, ORIGIN = 5000, KNOWN_SPANS = 8 };

// Events of one instant on different threads have no order, so each thread has a log of its own. Log 0 is the
// process's.
struct witness {
  struct timeline timeline;
  struct buffer logs[THREADS + 1];
  int64_t origin;
};

static void say_totals(struct buffer *log, struct totals totals) {
  say(log, " (%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 ")", totals.running, totals.waited, totals.caused,
      totals.gc);
}

static void observe(void *context, struct track *track, const struct event *event) {
  struct witness *witness = context;
  struct buffer *log = &witness->logs[track ? track->tid % THREADS + 1 : 0];
  struct event seen = *event;
  bool about_a_span = track && (event->type == EVENT_SPAN_OPEN || event->type == EVENT_SPAN_CLOSE);
  if (about_a_span) seen.span.name = track->span->name;

  // A name's JSON event has no time.
  if (event->type != EVENT_NAME) say(log, "%" PRId64 " ", event->time - witness->origin);
  say(log, "t%" PRIu32 " ", event->tid);
  say_event(log, &seen);
  if (event->type == EVENT_STATE) say_totals(log, timeline_track_totals(&witness->timeline, track));
  if (about_a_span) say_totals(log, timeline_span_totals(&witness->timeline, track, track->span));
  if (event->type == EVENT_END) {
    say(log, " %" PRId64 " %" PRId64, witness->timeline.waited, witness->timeline.unattributed);
  }
  say(log, "\n");
}

static void witness_init(struct witness *witness, int64_t origin) {
  *witness = (struct witness){.origin = origin};
  timeline_init(&witness->timeline, &(struct timeline_observer){observe, witness});
  for (int i = 0; i <= THREADS; i++) say(&witness->logs[i], "%s", "");
}

static void witness_free(struct witness *witness) {
  timeline_free(&witness->timeline);
  for (int i = 0; i <= THREADS; i++) buffer_free(&witness->logs[i]);
}

static void apply(void *timeline, const struct event *event) { timeline_apply(timeline, event); }

static struct event_consumer open_timeline(void *timeline, const struct trace_process *process) {
  return (struct event_consumer){apply, timeline};
}

struct run {
  struct witness live;
  struct buffer file;
  struct writer *writer;
  int64_t now;
};

static void happen(struct run *run, struct event event) {
  event.time = run->now;
  timeline_apply(&run->live.timeline, &event);
  writer_take(run->writer, &event);
}

static void begin_run(struct run *run, bool os_threads_view) {
  *run = (struct run){.now = ORIGIN};
  witness_init(&run->live, ORIGIN);
  run->writer = writer_new(&run->file, &(struct writer_options){&chrome_format, 77, ORIGIN, TEXT("process"),
                                                                .os_threads_view = os_threads_view});
  happen(run, (struct event){EVENT_BEGIN, THREADS});
  happen(run, (struct event){EVENT_STATE, THREADS, .state.to = STATE_RUNNING});
}

// Reports the first line that differs, rather than both logs whole.
static void check_same_lines(char *read, char *live) {
  char *read_rest, *live_rest;
  read = strtok_r(read, "\n", &read_rest);
  live = strtok_r(live, "\n", &live_rest);
  while ((read || live) && CHECK_STR_EQ(read, live)) {
    read = strtok_r(NULL, "\n", &read_rest);
    live = strtok_r(NULL, "\n", &live_rest);
  }
}

static void end_run_and_compare(struct run *run, size_t piece, uint32_t lookahead) {
  happen(run, (struct event){EVENT_END, THREADS});
  struct witness read;
  witness_init(&read, 0);
  struct trace_outcome outcome = read_in_pieces(buffer_text(&run->file), piece, lookahead,
                                                &(struct trace_listener){open_timeline, &read.timeline});

  CHECK_STR_EQ(outcome.error, "");
  CHECK(outcome.complete);
  CHECK_EQ(outcome.warning_count, 0);
  for (int i = 0; i <= THREADS; i++) check_same_lines(read.logs[i].bytes, run->live.logs[i].bytes);
  witness_free(&read);
  witness_free(&run->live);
  writer_free(run->writer);
  buffer_free(&run->file);
}

static struct text random_text(void) {
  const struct text texts[] = {TEXT("plain"),       TEXT("running"),    TEXT("GET /a?b={\"c\":[1]}"),
                               TEXT("back\\slash"), TEXT("two\nlines"), TEXT("nul\0nul"),
                               TEXT("żółć 🐢"),      TEXT("},\n{")};
  return texts[check_random(sizeof texts / sizeof *texts)];
}

static struct text random_attributes(struct buffer *room) {
  const struct text keys[] = {TEXT("tid"), TEXT("ключ"), TEXT("a\"b"), TEXT("name")};
  const int64_t integers[] = {0, -7, 123456789012345678, INT64_MAX, INT64_MIN};
  const double reals[] = {0.1, -2.5, 3, 1e-9, 1e300, 1234.56789012345, -0.0};
  room->size = 0;
  for (size_t key = 0; key < sizeof keys / sizeof *keys; key++) {
    if (check_random(4)) continue;
    struct attribute attribute = {keys[key], (enum attribute_type)check_random(ATTRIBUTE_STRING + 1)};
    if (attribute.type == ATTRIBUTE_BOOLEAN) attribute.integer = (int64_t)check_random(2);
    if (attribute.type == ATTRIBUTE_INTEGER) attribute.integer = integers[check_random(5)];
    if (attribute.type == ATTRIBUTE_REAL) attribute.real = reals[check_random(7)];
    if (attribute.type == ATTRIBUTE_STRING) attribute.string = random_text();
    attributes_append(room, &attribute);
  }
  return buffer_text(room);
}

static struct state_change random_change(enum state from) {
  struct state_change change = {(enum state)(STATE_UNKNOWN + check_random(STATE_DIED - STATE_UNKNOWN))};
  change.reason = (enum reason)(check_random(2) * check_random(REASON_COUNT));
  if (from == STATE_GC) change.ended_gc.trigger = (enum gc_trigger)check_random(GC_TRIGGER_COUNT);
  if (change.ended_gc.trigger) change.ended_gc.major = (enum gc_major)check_random(GC_MAJOR_COUNT);
  return change;
}

static struct sample random_sample(struct frame frames[3]) {
  struct sample sample = {.stack = {frames, 1 + (uint32_t)check_random(3)}};
  sample.kind = (enum kind)check_random(KIND_COUNT);
  sample.late = check_random(2);
  sample.partial = check_random(2);
  sample.blocks_event_loop = check_random(2);
  sample.interval = (int64_t)check_random(SECOND);
  sample.stall = (int64_t)check_random(SECOND);
  for (int i = 0; i < 3; i++) {
    frames[i].method = random_text();
    frames[i].path = check_random(2) ? random_text() : TEXT("");
    frames[i].line = (uint32_t)check_random(3);
  }
  return sample;
}

static void act_randomly(struct run *run, struct track *track, struct buffer *room) {
  struct frame frames[3] = {0};
  struct event event = {.tid = track->tid};
  uint64_t thread_filter = check_random(100);
  if (thread_filter < 55) {
    event.type = EVENT_STATE;
    event.state = random_change(track->state);
    if (thread_filter < 2 && track->tid != THREADS)
      event.state = (struct state_change){STATE_DIED, .ended_gc = event.state.ended_gc};
  } else if (thread_filter < 80) {
    event.type = thread_filter < 68 ? EVENT_SPAN_OPEN : EVENT_SPAN_CLOSE;
    event.span.id = track->tid * KNOWN_SPANS + check_random(KNOWN_SPANS);
    for (const struct span *open = track->span; open && event.type == EVENT_SPAN_OPEN; open = open->outer) {
      if (open->id == event.span.id) return;
    }
    if (check_random(2)) event.span.name = random_text();
    event.span.attributes = random_attributes(room);
    if (event.type == EVENT_SPAN_CLOSE) event.span.end = (enum span_end)check_random(SPAN_END_COUNT);
  } else if (thread_filter < 86) {
    event =
        (struct event){EVENT_LOCK, track->tid, .lock = {(enum lock_action)(1 + check_random(LOCK_ACTION_COUNT - 1))}};
    event.lock.kind = check_random(2) ? LOCK_POOL : (enum lock_kind)check_random(LOCK_POOL);
    event.lock.id = 1 + check_random(2);
    event.lock.name = random_text();
    event.lock.location = random_text();
    event.lock.size = (uint32_t)check_random(3);
    event.lock.used = (int64_t)check_random(3) - 1;
  } else if (thread_filter < 90) {
    event = (struct event){EVENT_SAMPLE, track->tid, .sample = random_sample(frames)};
  } else if (thread_filter < 92) {
    struct sample sample = random_sample(frames);
    event =
        (struct event){EVENT_NATIVE, track->tid,
                       .native = {sample.kind, 1 + check_random(NATIVE_ROLE_COUNT - 1), sample.stall, sample.stack}};
  } else if (thread_filter < 94) {
    event = (struct event){EVENT_MARK, track->tid, .mark.name = random_text()};
    event.mark.attributes = random_attributes(room);
  } else if (thread_filter < 96) {
    event = (struct event){EVENT_NAME, track->tid, .name = random_text()};
  } else if (thread_filter < 99) {
    event = (struct event){EVENT_RACTOR, track->tid, .other_ractor = check_random(2)};
  } else {
    event = (struct event){EVENT_LOSS, .lost = 1 + check_random(1000)};
  }
  happen(run, event);
}

static void test_random_runs(void) {
  struct buffer room = {0};
  for (int round = 0; round < 150; round++) {
    struct run run;
    begin_run(&run, round % 2);
    uint32_t tids[THREADS] = {THREADS};
    for (uint32_t slot = 1; slot < THREADS; slot++) tids[slot] = slot;

    for (uint64_t left = check_random(500); left; left--) {
      if (check_random(3)) run.now += (int64_t)check_random(check_random(2) ? 50 : 3 * MILLISECOND);
      uint32_t *tid = &tids[check_random(THREADS)];
      struct track *track = timeline_track(&run.live.timeline, *tid);
      if (track) {
        act_randomly(&run, track, &room);
        continue;
      }
      *tid += THREADS;
      happen(&run, (struct event){EVENT_STATE, *tid, .state.to = STATE_STARTED});
      writer_take(run.writer, &(struct event){EVENT_OS_THREAD, *tid, run.now, .os_thread_id = *tid % 3 + 1});
    }
    size_t piece = 1 + check_random(round % 3 ? 100000 : 40);
    end_run_and_compare(&run, piece, round % 5 ? TRACE_READER_LOOKAHEAD : (uint32_t)check_random(9));
  }
  buffer_free(&room);
}

// The writer's tables fill up and start afresh several times, and the reader's must forget nothing that is in use.
static void test_more_stacks_than_either_side_remembers(void) {
  enum { SAMPLES = 9000, NAME_SIZE = 1000 };
  static char method[NAME_SIZE];
  struct frame frames[STACK_MAX_DEPTH];
  memset(method, 'm', sizeof method);
  for (int i = 0; i < STACK_MAX_DEPTH; i++) frames[i] = (struct frame){0};

  struct run run;
  begin_run(&run, false);
  for (uint32_t i = 0; i < SAMPLES; i++) {
    uint32_t variant = i % 8 ? i : (uint32_t)check_random(i + 1);
    method[snprintf(method, sizeof method, "%" PRIu32, variant)] = ' ';
    frames[0] = (struct frame){{method, sizeof method}, .line = variant};
    struct sample sample = {KIND_RUBY, .stack = {frames, variant % 2 ? STACK_MAX_DEPTH : 1}};
    happen(&run, (struct event){EVENT_SAMPLE, THREADS, .sample = sample});
    run.now += MILLISECOND;
  }
  end_run_and_compare(&run, 1 << 20, TRACE_READER_LOOKAHEAD);
}

int main(void) {
  RUN(test_random_runs);
  RUN(test_more_stacks_than_either_side_remembers);
  return check_summary();
}
