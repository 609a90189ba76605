#include "offline/summarizer.h"

#include "check.h"
#include "reading.h"

enum { ROUNDS = 500, CUT_COPIES = 4 };

static struct buffer trace;

static void read_copy(struct summarizer *summarizer, size_t size, int64_t offset) {
  struct trace_outcome outcome;
  CHECK(summarizer_open(summarizer, PASS_EVENTS, offset));
  summarizer_feed(summarizer, trace.bytes, size);
  summarizer_close(summarizer, &outcome);
}

// Reads some copies that were cut short, each placed anywhere as if the wall clock had stepped, and then the whole.
static int64_t duration_after(int cut_copies) {
  struct summarizer *summarizer = summarizer_new(&(struct summarizer_options){.from = INT64_MIN, .to = INT64_MAX});
  for (int i = 0; i < cut_copies; i++)
    read_copy(summarizer, check_random(trace.size), (int64_t)check_random(50 * MILLISECOND));
  read_copy(summarizer, trace.size, (int64_t)check_random(50 * MILLISECOND));

  size_t count;
  const struct process_row *processes = summary_processes(summarizer_finish(summarizer), &count);
  int64_t duration = 0;
  for (size_t i = 0; i < count; i++) duration += processes[i].ended - processes[i].began;
  summarizer_free(summarizer);
  return duration;
}

static void test_each_moment_counts_once_wherever_its_copies_are_placed(void) {
  int64_t whole = duration_after(0);
  CHECK(whole > 0);
  for (int round = 0; round < ROUNDS; round++) CHECK_EQ(whole, duration_after(CUT_COPIES));
}

int main(void) {
  trace = fixture("test/fixtures/format_1.json");
  RUN(test_each_moment_counts_once_wherever_its_copies_are_placed);
  buffer_free(&trace);
  return check_summary();
}
