// The forms that a trace's bytes may take, and those that are refused.
#include <jansson.h>
#include <zlib.h>

#include "formats/chrome/read/process.h"
#include "formats/chrome/read/splitter.h"
#include "reading.h"

#define JSON_EVENT "{'ph':'B','pid':1,'tid':1,'ts':1,'name':'gc'}"
#define ONE_GC_STATE "pid 1\n1000 t0 begin\n1000 t1 gc\n1000 t0 end\n"
#define CHECK_REFUSED(json, message) (read_json(json), CHECK_STR_EQ(reading.outcome.error, message))

static struct buffer format_1;
static char *format_1_events;

static void append_gzipped(struct buffer *out, struct text text) {
  z_stream stream = {.next_in = (Bytef *)text.bytes, .avail_in = (uInt)text.size};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  stream.avail_out = (uInt)deflateBound(&stream, text.size);
  stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
  CHECK_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  out->size += stream.total_out;
  deflateEnd(&stream);
}

static void test_whole_files_of_many_shapes(void) {
  const char *files[] = {
      "[" JSON_EVENT ",]",
      "[" JSON_EVENT ",{}]",
      "[{'ph':'B','pid':1.0,'tid':1.0,'ts':1e0,'name':'gc'}]",
      "\xEF\xBB\xBF[\r\n" JSON_EVENT "\r\n]\r\n",
      "{'traceEvents':[" JSON_EVENT "]}",
      "{'a':'traceEvents','b':{'traceEvents':['}\\'']}, 'traceEvents' :\n[" JSON_EVENT "],'displayTimeUnit':'ms'}\n",
  };
  for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
    CHECK_STR_EQ(read_json(files[i]), ONE_GC_STATE);
    CHECK_WHOLE();
  }
}

// Indented JSON events all go through jansson, so this also compares the fast path with it.
static void test_reformatted_files(void) {
  json_t *events = json_loadb(format_1.bytes, format_1.size, 0, NULL);
  const size_t layouts[] = {JSON_COMPACT, 0, JSON_INDENT(2)};
  for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
    char *text = json_dumps(events, layouts[i]);
    CHECK_STR_EQ(read_text(text_of(text)), format_1_events);
    CHECK_WHOLE();
    free(text);
  }
  json_decref(events);
}

// Without this, a change to the writer's JSON events could make reading thirty times slower and fail no test.
static void test_common_events_take_the_short_cut(void) {
  const char *paths[] = {"test/fixtures/format_1.json", "test/fixtures/gvl_tracing_gem.json"};
  struct fields fields = {0};
  for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
    struct buffer file = fixture(paths[i]);
    memset(file.bytes + file.size, 0, FIELDS_PADDING);
    for (char *rest, *line = strtok_r(file.bytes, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
      bool rare =
          strstr(line, "gvl_timeline") || strstr(line, "_ractor") || strstr(line, "loss") || strstr(line, "\\\"");
      const char *json = strchr(line, '{');
      if (json && !rare && !CHECK(fields_scan(&fields, json))) fprintf(stderr, "  %s\n", json);
    }
    buffer_free(&file);
  }
  fields_free(&fields);
}

static void test_gzip_of_several_members(void) {
  struct buffer file = {0};
  append_gzipped(&file, (struct text){format_1.bytes, 1000});
  append_gzipped(&file, (struct text){format_1.bytes + 1000, format_1.size - 1000});
  buffer_append_text(&file, TEXT("\0\0"));
  CHECK_STR_EQ(read_text(buffer_text(&file)), format_1_events);
  CHECK_WHOLE();

  file.bytes[file.size - 8] ^= 1;
  read_text(buffer_text(&file));
  CHECK(strstr(reading.outcome.error, "damaged gzip data (incorrect data check)"));
  buffer_free(&file);
}

static void check_cuts(struct text file, size_t first, size_t end) {
  size_t events_size = 0;
  for (size_t size = first; size < end; size++) {
    const char *events = read_with((struct text){file.bytes, size}, size, 64);
    CHECK_STR_EQ(reading.outcome.error, "");
    CHECK(!reading.outcome.complete && strstr(reading.outcome.warnings[0], "cut short at line"));

    // All but the last line, which ends the stream, is what the whole file gives.
    const char *last_line = events + strlen(events) - 1;
    while (last_line[-1] != '\n') last_line--;
    size_t kept = (size_t)(last_line - events);
    CHECK(strstr(last_line, " end\n") && kept >= events_size && strncmp(events, format_1_events, kept) == 0);
    events_size = kept;
  }
}

static void test_a_cut_at_any_byte(void) {
  check_cuts(buffer_text(&format_1), 600, format_1.size - 1);
  struct buffer gzipped = {0};
  append_gzipped(&gzipped, buffer_text(&format_1));
  check_cuts(buffer_text(&gzipped), 500, gzipped.size);
  buffer_free(&gzipped);
}

static void test_other_cuts(void) {
  const char *files[] = {"[" JSON_EVENT ",{'ph':'E\n", "[" JSON_EVENT ",{'name':'\xC5",
                         "[" JSON_EVENT ",{'name':'\\ud83d", "{'traceEvents':[" JSON_EVENT ",",
                         "{'traceEvents':[" JSON_EVENT "]"};
  for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
    CHECK_STR_EQ(read_json(files[i]), ONE_GC_STATE);
    CHECK_STR_EQ(reading.outcome.error, "");
    CHECK(!reading.outcome.complete);
  }
}

static void test_zeroes_after_a_cut_are_what_a_crash_leaves(void) {
  const struct text files[] = {TEXT("[{\"ph\":\"B\",\"pid\":1,\"ts\":1,\"name\":\"gc\"},\n\0\0\0"),
                               TEXT("[{\"ph\":\"B\",\"pid\":1,\"ts\":1,\"name\":\"gc\"},\n{\"p\0\0\0")};
  for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
    CHECK_STR_EQ(read_text(files[i]), ONE_GC_STATE);
    CHECK(CHECK_STR_EQ(reading.outcome.error, "") && !reading.outcome.complete);
  }
  read_text(TEXT("[{\"ph\":\"B\",\"pid\":1,\"ts\":1,\"name\":\"gc\"},\n\0\0\0{}]"));
  CHECK(strstr(reading.outcome.error, "line 2, byte 43: damaged JSON"));
}

static void test_files_that_are_no_traces(void) {
  CHECK_REFUSED("", "not a trace: the file is empty");
  CHECK_REFUSED("\nhello", "line 2, byte 2: not a trace: a trace is JSON, and begins with `[` or `{`");
  CHECK_REFUSED("{'name':'x'}\n", "not a trace: it is a JSON object without a `traceEvents` array");
  CHECK_REFUSED("[1,2]", "line 1, byte 2: not a trace, or damaged: an event must begin with `{`");
  CHECK_REFUSED("[{'name':'x'}]", "line 1, byte 2: `ph` is missing; it must be a string");
  CHECK_REFUSED("[]", "not a trace of the GVL: no event gives a thread's state");
  CHECK_REFUSED("[{'ph':'X','pid':1,'ts':1,'dur':1,'name':'paint'}]",
                "not a trace of the GVL: no event gives a thread's state");
  CHECK_REFUSED("[\n", "the file was cut short before any event gave a thread's state");
}

static void test_damage_is_not_taken_for_a_cut(void) {
  CHECK_REFUSED("[" JSON_EVENT ",\n{'ph':'B','pid':1,\n" JSON_EVENT "]",
                "line 3, byte 68: damaged JSON: string or '}' expected near '{'");
  CHECK_REFUSED("[" JSON_EVENT ",\n{'ph':'\x1B" JSON_EVENT ",\n",
                "line 2, byte 55: damaged JSON: control character 0x1b near '\"'");
  CHECK_REFUSED("[" JSON_EVENT "]\n[" JSON_EVENT "]",
                "line 2, byte 49: text follows the end of the trace; to join traces, use `gvl-tracing merge`");
}

static void test_values_that_make_no_sense(void) {
  CHECK_REFUSED("[{'ph':'E','pid':1,'ts':'1'}]",
                "line 1, byte 2: `ts` must be a number of microseconds from 0 to 4e15");
  CHECK_REFUSED("[{'ph':'E','pid':1,'ts':-1}]", "line 1, byte 2: `ts` must be a number of microseconds from 0 to 4e15");
  CHECK_REFUSED("[{'ph':'E','pid':1,'tid':4294967296,'ts':1}]",
                "line 1, byte 2: `tid` must be a whole number from 0 to 4294967295");
  CHECK_REFUSED("[{'ph':'E','pid':1.5}]", "line 1, byte 2: `pid` must be a whole number from 0 to 4294967295");
  CHECK_REFUSED("[{'ph':'B','pid':1,'ts':1,'name':null}]", "line 1, byte 2: `name` must be a string");
  CHECK_REFUSED("[" JSON_EVENT ",\n{'ph':'E','pid':1,'ts':3e15}]",
                "line 2, byte 49: `ts` lies implausibly far after the events before it");
  CHECK_REFUSED("[{'ph':'M','pid':1,'name':'stack','args':{'id':1,'frames':[1]}}]",
                "line 1, byte 2: `args.frames` must be pairs of a frame's id and a line");
  CHECK_REFUSED("[{'ph':'M','pid':1,'name':'trace_end','ts':0},\n" JSON_EVENT "]",
                "line 2, byte 48: the event comes after its process's `trace_end`");
}

static void test_a_newer_format_is_refused(void) {
  CHECK_REFUSED(
      "[{'ph':'M','pid':1,'name':'gvl_timeline','args':{'format':2}}," JSON_EVENT "]",
      "line 1, byte 2: the trace is in format 2, and this gvl-timeline reads up to format 1; upgrade the gem");
  CHECK_STR_EQ(reading.log.bytes, "");
}

static void ignore(void *context, const struct event *event) {}
static struct event_consumer open_ignoring(void *context, const struct trace_process *process) {
  return (struct event_consumer){ignore};
}

// Feeds `opening`, and then `before` NUMBER `after` with ever higher numbers, until the reader refuses.
static void check_limit(const char *opening, const char *before, const char *after, int most, const char *cause) {
  struct trace_reader *reader = trace_reader_new(&(struct trace_listener){open_ignoring}, 0);
  char piece[200];
  int count = 0;
  snprintf(piece, sizeof piece, "%s", opening);
  while (trace_reader_feed(reader, piece, strlen(piece)) && count <= most) {
    snprintf(piece, sizeof piece, "%s%d%s", before, ++count, after);
  }
  CHECK(strstr(trace_reader_finish(reader)->error, cause));
  trace_reader_free(reader);
}

static void test_limits(void) {
  check_limit("[{\"a\":\"", "", "", MAX_EVENT_BYTES, "the event is longer than 1048576 bytes");
  check_limit("[{\"a\":", "[", ",", MAX_NESTING, "the event is nested more than 64 deep");
  check_limit("[", "{\"ph\":\"B\",\"pid\":1,\"tid\":", ",\"ts\":1,\"name\":\"gc\"},", MAX_LIVE_THREADS,
              "more than 100000 threads are alive at once");
  check_limit("[", "{\"ph\":\"E\",\"pid\":", ",\"ts\":1},", 16384, "more than 16384 processes");
}

int main(void) {
  format_1 = fixture("test/fixtures/format_1.json");
  format_1_events = strdup(read_text(buffer_text(&format_1)));
  RUN(test_whole_files_of_many_shapes);
  RUN(test_reformatted_files);
  RUN(test_common_events_take_the_short_cut);
  RUN(test_gzip_of_several_members);
  RUN(test_a_cut_at_any_byte);
  RUN(test_other_cuts);
  RUN(test_zeroes_after_a_cut_are_what_a_crash_leaves);
  RUN(test_files_that_are_no_traces);
  RUN(test_damage_is_not_taken_for_a_cut);
  RUN(test_values_that_make_no_sense);
  RUN(test_a_newer_format_is_refused);
  RUN(test_limits);
  free(format_1_events);
  buffer_free(&format_1);
  return check_summary();
}
