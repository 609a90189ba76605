// From records to a file: whatever the hooks push, in whatever order, and whatever is dropped.
#include <jansson.h>

#include "check.h"
#include "formats/chrome/write/chrome_writer.h"
#include "model/attributes.h"
#include "model/symbols.h"
#include "normalizing.h"

enum { ROUNDS = 20, RECORDS = 800, SLOTS = 6, FRAMES = 4, PID = 7, MAX_TID = RECORDS + SLOTS };

struct run {
  struct normalizing normalizing;
  struct writer *writer;
  struct buffer file;
  uint32_t tids[SLOTS], last_tid;
  int64_t dropped, last_time;
};

static void write_event(void *context, const struct event *event) {
  struct run *run = context;
  CHECK(event->time >= run->last_time);
  run->last_time = event->time;
  writer_take(run->writer, event);
}

static struct text any_text(void) {
  const struct text texts[] = {TEXT("plain"), TEXT("\"q\"\\\n"), TEXT("語😀"), TEXT("},\n]")};
  return texts[check_random(sizeof texts / sizeof *texts)];
}

static void append_named(struct buffer *payload, uint64_t id) {
  struct text name = any_text();
  buffer_append(payload, &(struct named_payload){id, name.size}, sizeof(struct named_payload));
  buffer_append_text(payload, name);
}

static void append_sample(struct buffer *payload) {
  buffer_append(payload, &(struct sample_payload){.interval = MILLISECOND}, sizeof(struct sample_payload));
  for (uint64_t depth = check_random(4); depth > 0; depth--) {
    buffer_append(payload, &(struct stack_entry){(uint32_t)check_random(FRAMES), 1}, sizeof(struct stack_entry));
  }
}

// Fills in the payload, and returns the detail.
static uint64_t any_content(enum record_type type, struct buffer *payload) {
  switch (type) {
    case RECORD_SUSPENDED: return check_random(REASON_COUNT) | check_random(2) * SUSPENDED_IN_VM;
    case RECORD_GUESS: return check_random(2) ? STATE_WANTS_GVL : STATE_WAITING;
    case RECORD_GC_EXIT: return check_random(GC_TRIGGER_COUNT) | check_random(GC_MAJOR_COUNT) << 4;
    case RECORD_OS_THREAD: buffer_append(payload, &(uint32_t){1000 + (uint32_t)check_random(3)}, 4); return 0;
    case RECORD_NAME: buffer_append_text(payload, any_text()); return 0;
    case RECORD_SAMPLE: append_sample(payload); return check_random(KIND_COUNT);
    case RECORD_FRAME:
      append_named(payload, check_random(FRAMES));
      buffer_append_text(payload, any_text());
      return 0;
    case RECORD_SPAN_OPEN:
    case RECORD_SPAN_CLOSE:
    case RECORD_MARK:
      append_named(payload, 1 + check_random(5));
      attributes_append(payload, &(struct attribute){any_text(), ATTRIBUTE_STRING, .string = any_text()});
      return type == RECORD_SPAN_CLOSE ? check_random(SPAN_END_COUNT) : 0;
    default: return 0;
  }
}

// Half of the records are the scheduler's. The last slot's threads are in another Ractor.
static void push_any_record(struct run *run) {
  uint16_t slot = (uint16_t)check_random(SLOTS);
  if (!run->tids[slot] || check_random(20) == 0) run->tids[slot] = ++run->last_tid;
  uint64_t type = check_random(2) ? RECORD_READY + check_random(3) : RECORD_STARTED + check_random(RECORD_MARK);
  struct record record = {run->tids[slot], slot, .type = (enum record_type)type};
  if (check_random(8)) record.ractor_kind = slot == SLOTS - 1 ? RACTOR_OTHER : RACTOR_MAIN;

  struct buffer payload = {0};
  record.detail = (uint8_t)any_content(record.type, &payload);
  // Hooks read the clock before they push, so stamps can be a little out of order.
  run->normalizing.now += (int64_t)check_random(check_random(8) ? 10 * MICROSECOND : 5 * MILLISECOND) - 100;
  run->dropped += !normalizing_push(&run->normalizing, record, buffer_text(&payload));
  buffer_free(&payload);
}

// What a reader of the file knows of one thread.
struct lane {
  int slices, spans;
  double time;
  bool holds, other_ractor;
};

static bool has(const json_t *row, const char *key, const char *word) {
  const char *value = json_string_value(json_object_get(row, key));
  return value && strcmp(value, word) == 0;
}

static int64_t number_at(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

static struct lane *lane_of(struct lane *lanes, const json_t *object) {
  int64_t tid = number_at(object, "tid");
  return &lanes[CHECK(tid >= 1 && tid <= MAX_TID) ? tid : 0];
}

static void read_slice_row(struct lane *lane, const json_t *row) {
  double time = json_number_value(json_object_get(row, "ts"));
  CHECK(time >= lane->time);
  lane->time = time;
  lane->slices += has(row, "ph", "B") ? 1 : -1;
  CHECK(lane->slices >= 0);

  bool is_moment = has(row, "name", "started_tracing") || has(row, "name", "stopped_tracing");
  if (!is_moment) CHECK(lane->slices <= 1);
  lane->holds = has(row, "name", "running") || has(row, "name", "gc");
}

static void check_rows(const json_t *rows, const struct run *run) {
  struct lane lanes[MAX_TID + 1] = {0};
  int64_t lost = 0, begun = 0, unended_elsewhere = 0;
  for (size_t i = 0; i < json_array_size(rows); i++) {
    const json_t *row = json_array_get(rows, i), *args = json_object_get(row, "args");
    bool begins = has(row, "ph", "B"), ends = has(row, "ph", "E");
    if ((begins || ends) && number_at(row, "pid") == PID) {
      read_slice_row(lane_of(lanes, row), row);
      begun += begins;
    } else if (has(row, "cat", "span") && !has(row, "ph", "n")) {
      CHECK((lane_of(lanes, args)->spans += has(row, "ph", "b") ? 1 : -1) >= 0);
    } else if (has(row, "name", "thread_ractor")) {
      lane_of(lanes, row)->other_ractor = json_is_false(json_object_get(args, "main"));
    } else if (has(row, "name", "lost_events")) {
      lost += number_at(args, "count");
    } else {
      unended_elsewhere += (begins || has(row, "ph", "b")) - (ends || has(row, "ph", "e"));
      CHECK(unended_elsewhere >= 0);
    }

    int holders = 0;
    for (uint32_t tid = 1; tid <= run->last_tid; tid++) holders += lanes[tid].holds && !lanes[tid].other_ractor;
    CHECK(holders <= 1);
  }
  for (uint32_t tid = 1; tid <= run->last_tid; tid++) CHECK(lanes[tid].slices == 0 && lanes[tid].spans == 0);
  CHECK_EQ(0, unended_elsewhere);
  CHECK_EQ(run->dropped, lost);
  CHECK(begun > 0);
}

// Returns how many records were dropped.
static int64_t run_once(enum dialect dialect) {
  static struct run run;
  run = (struct run){.normalizing = normalizing_begin(dialect, 32U << check_random(4), write_event, &run)};
  struct writer_options options = {&chrome_format, PID, run.normalizing.began, TEXT("test"),
                                   .os_threads_view = check_random(2)};
  run.writer = writer_new(&run.file, &options);
  write_event(&run, &(struct event){EVENT_BEGIN, 0, run.normalizing.began});

  for (int i = 0; i < RECORDS; i++) {
    push_any_record(&run);
    if (check_random(16) == 0) normalizing_drain(&run.normalizing, true);
  }
  CHECK(normalizing_drain(&run.normalizing, false));
  write_event(&run, &(struct event){EVENT_END, 0, run.normalizing.normalizer->timeline.now});
  writer_free(run.writer);
  normalizing_end(&run.normalizing);

  json_error_t error;
  json_t *rows = json_loadb(run.file.bytes, run.file.size, JSON_REJECT_DUPLICATES, &error);
  if (CHECK_STR_EQ("", rows ? "" : error.text)) check_rows(rows, &run);
  json_decref(rows);
  buffer_free(&run.file);
  return run.dropped;
}

static void run_many(enum dialect dialect) {
  int64_t dropped = 0;
  for (int round = 0; round < ROUNDS; round++) dropped += run_once(dialect);
  CHECK(dropped > 0);
}

static void test_any_records_of_ruby_3_2_give_a_sound_file(void) { run_many(RUBY_3_2); }

static void test_any_records_of_later_rubies_give_a_sound_file(void) { run_many(RUBY_3_3); }

int main(void) {
  RUN(test_any_records_of_ruby_3_2_give_a_sound_file);
  RUN(test_any_records_of_later_rubies_give_a_sound_file);
  return check_summary();
}
