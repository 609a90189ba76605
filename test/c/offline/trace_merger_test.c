// The merger's own bookkeeping, for the sanitizers to watch. test/merge_command_test.rb covers what a merge means.
#include "formats/chrome/write/chrome_writer.h"
#include "offline/id_pool.h"
#include "offline/trace_merger.h"
#include "reading.h"

enum { INPUTS = 3 };

static struct buffer ours, theirs;

// Feeds pieces of random sizes, and walks away after `steps`.
static struct buffer merge(int64_t from, int64_t to, uint64_t steps) {
  struct text files[INPUTS] = {buffer_text(&ours), buffer_text(&theirs), buffer_text(&ours)};
  struct merger_input inputs[INPUTS] = {{0, 100}, {0, 200}, {MILLISECOND, 100, TEXT(" on web-2")}};
  struct trace_merger *merger = trace_merger_new(&chrome_format, inputs, INPUTS, from, to);
  struct buffer merged = {0};
  for (int input = 0; input != TRACE_MERGER_DONE && steps; steps--) {
    input = trace_merger_advance(merger);
    buffer_append_text(&merged, buffer_text(trace_merger_output(merger)));
    trace_merger_output(merger)->size = 0;
    if (input < 0) continue;

    struct text *file = &files[input];
    if (file->size) {
      size_t size = 1 + check_random(file->size);
      CHECK(trace_merger_feed(merger, input, (struct text){file->bytes, size}));
      *file = (struct text){file->bytes + size, file->size - size};
    } else {
      struct trace_outcome outcome;
      trace_merger_finish(merger, input, &outcome);
      CHECK(outcome.complete);
    }
  }
  trace_merger_free(merger);
  return merged;
}

static void test_any_range_gives_a_whole_trace_however_the_inputs_are_fed(void) {
  for (int round = 0; round < 100; round++) {
    int64_t from = (int64_t)check_random(30 * MILLISECOND), to = from + 1 + (int64_t)check_random(30 * MILLISECOND);
    struct buffer first = merge(from, to, UINT64_MAX), second = merge(from, to, UINT64_MAX);
    struct buffer abandoned = merge(from, to, check_random(30));
    CHECK(text_equal(buffer_text(&first), buffer_text(&second)));
    CHECK(abandoned.size <= first.size &&
          text_equal(buffer_text(&abandoned), (struct text){first.bytes, abandoned.size}));

    // Without a lookahead, a JSON event that was out of order would be an error.
    CHECK(strstr(read_with(buffer_text(&first), first.size, 0), "pid 100 "));
    CHECK_WHOLE();
    buffer_free(&first);
    buffer_free(&second);
    buffer_free(&abandoned);
  }
}

static void test_no_id_is_given_twice(void) {
  const uint32_t wanted[] = {7, 7, 10000002, 0, 10000001, 10000003, 8};
  const uint32_t given[] = {7, 10000001, 10000002, 10000003, 10000004, 10000005, 8};
  struct id_pool pool = {0};
  for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) CHECK_EQ(id_pool_claim(&pool, wanted[i]), given[i]);
  id_pool_free(&pool);
}

int main(void) {
  ours = fixture("test/fixtures/format_1.json");
  theirs = fixture("test/fixtures/gvl_tracing_gem.json");
  RUN(test_any_range_gives_a_whole_trace_however_the_inputs_are_fed);
  RUN(test_no_id_is_given_twice);
  buffer_free(&ours);
  buffer_free(&theirs);
  return check_summary();
}
