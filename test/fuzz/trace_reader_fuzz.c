// A libFuzzer target: `bin/rake test:fuzz`. Besides what the sanitizers see, it checks that the reader keeps the
// promises of model/event.h, and that the fast path reads a JSON event as jansson does. It also replays
// whatever requests it finds.
#include <stdlib.h>

#include "formats/chrome/read/fields.h"
#include "prediction/replay.h"
#include "prediction/workload_collector.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

static int open_streams;
static struct workload *workload;

static void require_valid(struct text text) {
  char *copy = malloc(text.size + 1);
  REQUIRE(text_equal(text, (struct text){copy, text_copy_valid(copy, text.size, text)}));
  free(copy);
}

static void require_valid_attributes(struct text packed) {
  for (struct attribute attribute; attributes_next(&packed, &attribute);) {
    require_valid(attribute.key);
    require_valid(attribute.string);
  }
  REQUIRE(!packed.size);
}

static void take(void *context, const struct event *event) {
  struct workload_collector *collector = context;
  REQUIRE(event->time >= collector->timeline.now);
  if (event->type == EVENT_NAME) require_valid(event->name);
  if (event->type == EVENT_MARK) require_valid_attributes(event->mark.attributes);
  if (event->type == EVENT_SPAN_OPEN || event->type == EVENT_SPAN_CLOSE) {
    require_valid(event->span.name);
    require_valid_attributes(event->span.attributes);
  }
  for (uint32_t i = 0; event->type == EVENT_SAMPLE && i < event->sample.stack.depth; i++) {
    require_valid(event->sample.stack.frames[i].method);
    require_valid(event->sample.stack.frames[i].path);
  }
  workload_collector_take(collector, event);
  if (event->type != EVENT_END) return;

  workload_collector_free(collector);
  free(collector);
  open_streams--;
}

static struct event_consumer open_stream(void *context, const struct trace_process *process) {
  require_valid_attributes(process->metadata);
  struct workload_collector *collector = malloc(sizeof *collector);
  workload_collector_init(collector, workload);
  open_streams++;
  return (struct event_consumer){take, collector};
}

static void read_in_pieces(struct text file) {
  size_t piece = file.size % 2 ? file.size : 1 + file.size % 61;
  struct trace_reader *reader = trace_reader_new(&(struct trace_listener){open_stream}, file.size % 13);
  for (size_t at = 0; at < file.size; at += piece) {
    if (!trace_reader_feed(reader, file.bytes + at, file.size - at < piece ? file.size - at : piece)) break;
  }
  const struct trace_outcome *outcome = trace_reader_finish(reader);
  REQUIRE(!open_streams);
  REQUIRE(outcome->error[0] || outcome->complete || outcome->warning_count);
  for (const char *at = outcome->error; *at; at++) REQUIRE(*at >= ' ' && *at <= '~');
  trace_reader_free(reader);
}

static void require_same_value(enum field field, const struct attribute *scanned, const struct attribute *parsed) {
  if (field == FIELD_TS || field == FIELD_DUR) { // jansson rounds them to a double.
    REQUIRE(llabs(scanned->integer - parsed->integer) <= 1 + (scanned->integer >> 51));
    return;
  }
  REQUIRE(scanned->type == parsed->type);
  if (scanned->type == ATTRIBUTE_STRING) REQUIRE(text_equal(scanned->string, parsed->string));
  if (scanned->type != ATTRIBUTE_STRING && scanned->type != ATTRIBUTE_NULL)
    REQUIRE(scanned->integer == parsed->integer);
}

static void compare_with_jansson(struct text file) {
  char *text = calloc(1, file.size + FIELDS_PADDING);
  memcpy(text, file.bytes, file.size);
  struct fields scanned = {0}, parsed = {0};
  for (const char *json = text; (json = strchr(json, '{')); json++) {
    const char *end = fields_scan(&scanned, json);
    if (!end) continue;

    REQUIRE(fields_parse(&parsed, (struct text){json, (size_t)(end - json)}, &(struct syntax_error){0}));
    REQUIRE(text_equal(buffer_text(&scanned.frames), buffer_text(&parsed.frames)));
    for (enum field field = 0; field < FIELD_COUNT; field++) {
      if (!fields_have(&scanned, field)) continue;
      REQUIRE(fields_have(&parsed, field));
      require_same_value(field, &scanned.values[field], &parsed.values[field]);
    }
  }
  fields_free(&scanned);
  fields_free(&parsed);
  free(text);
}

static void replay_workload(void) {
  double *speeds = calloc(workload->span_names.count + 1, sizeof *speeds);
  for (uint32_t id = 0; id <= workload->span_names.count; id++) speeds[id] = 1 + id % 2;
  struct replay_result result;
  workload_finish(workload);
  (void)workload_arrival_pattern(workload);
  REQUIRE(replay(workload, &(struct setting){2, 2, INT64_MAX / 2, INT64_MAX / 2, 1, 1, speeds}, &result));
  REQUIRE(!result.finished || result.answered == workload_count(workload));
  buffer_free(&result.rows);
  buffer_free(&result.waits);
  free(speeds);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct text file = {(const char *)bytes, size};
  workload = workload_new(SIZE_MAX);
  read_in_pieces(file);
  replay_workload();
  workload_free(workload);
  compare_with_jansson(file);
  return 0;
}
