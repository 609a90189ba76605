#include "analysis/history.h"

#include "check.h"

enum { LIMIT = 64, SLICES = 20000, STALL_AT = 12345, STALL = 2000000000, LINE = 7 };

static void test_a_stall_stays_exact_among_many_brief_slices_and_no_time_is_lost(void) {
  struct history history = {0};
  int64_t now = 0, stall_began = 0, times[SEGMENT_TIMES] = {0};
  for (int i = 0; i < SLICES; i++) {
    struct history_slice slice = {(int)check_random(SEGMENT_TIMES), 0, now, now + 1 + (int64_t)check_random(1000000)};
    if (i == STALL_AT) slice = (struct history_slice){PART_RUNNING, LINE, stall_began = now, now + STALL};
    history_add(&history, slice, LIMIT);
    times[slice.activity] += slice.to - slice.from;
    now = slice.to;
    CHECK(history_count(&history) <= LIMIT);
  }

  int64_t end = 0, slices = 0, stalls = 0;
  FOR_EACH(const struct segment, segment, &history.segments) {
    CHECK_EQ(end, segment->from);
    end = segment->to;
    slices += segment->slices;
    stalls += segment->from == stall_began && segment->to == stall_began + STALL && segment->location == LINE;
    for (int i = 0; i < SEGMENT_TIMES; i++) times[i] -= segment->time[i];
  }
  for (int i = 0; i < SEGMENT_TIMES; i++) CHECK_EQ(0, times[i]);
  CHECK(end == now && slices == SLICES && stalls == 1);
  CHECK(history_count(&history) > LIMIT / 2);
  history_free(&history);
}

static void test_a_sum_of_two_spans_has_neither_name(void) {
  struct history history = {0};
  for (int64_t i = 0; i < 4; i++) {
    history_add(&history, (struct history_slice){PART_IO, 0, i * 1000, i * 1000 + 500}, LIMIT);
    history_label(&history, i * 1000, 0, i < 3 ? 1 : 2);
  }
  history_shrink(&history, 2);

  const struct segment *segments = (const struct segment *)(const void *)history.segments.bytes;
  CHECK_EQ(2, history_count(&history));
  CHECK_EQ(1, segments[0].span);
  history_shrink(&history, 1);
  CHECK_EQ(0, segments[0].span);
  history_free(&history);
}

static void test_the_longest_times_still_shrink(void) {
  struct history history = {0};
  for (int64_t i = 0; i < 9; i++)
    history_add(&history, (struct history_slice){PART_IO, 0, i * (INT64_MAX / 9), (i + 1) * (INT64_MAX / 9)}, 4);
  history_shrink(&history, 1);
  CHECK_EQ(1, history_count(&history));
  history_free(&history);
}

int main(void) {
  RUN(test_a_stall_stays_exact_among_many_brief_slices_and_no_time_is_lost);
  RUN(test_a_sum_of_two_spans_has_neither_name);
  RUN(test_the_longest_times_still_shrink);
  return check_summary();
}
