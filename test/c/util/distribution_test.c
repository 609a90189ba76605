#include "util/distribution.h"

#include "check.h"

enum { MOST_LENGTHS = 2000 };

static int ascending(const void *left, const void *right) {
  int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

static void test_an_empty_one_is_all_zeroes(void) {
  struct distribution empty = {0};
  CHECK_EQ(0, distribution_percentile(&empty, 50));
  CHECK_EQ(0, distribution_percentile(&empty, 99));
}

static void test_octaves_begin_at_powers_of_two(void) {
  struct distribution lengths = {0};
  const int64_t values[] = {0, 1, 2, 3, 1023, 1024, 2047, INT64_C(1) << 62};
  for (size_t i = 0; i < sizeof values / sizeof *values; i++) distribution_add(&lengths, values[i]);

  uint64_t counts[DISTRIBUTION_OCTAVES];
  const uint64_t expected[DISTRIBUTION_OCTAVES] = {[0] = 1, [1] = 1, [2] = 2, [10] = 1, [11] = 2, [63] = 1};
  distribution_octaves(&lengths, counts);
  CHECK(memcmp(expected, counts, sizeof counts) == 0);
  distribution_free(&lengths);
}

static void test_merged_percentiles_are_within_a_thirty_second(void) {
  for (int round = 0; round < 200; round++) {
    static int64_t sorted[MOST_LENGTHS];
    struct distribution halves[2] = {0};
    size_t count = 1 + check_random(round % 2 ? MOST_LENGTHS : 10);
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
      sum += sorted[i] = (int64_t)check_random(UINT64_C(1) << check_random(51));
      distribution_add(&halves[check_random(2)], sorted[i]);
    }
    distribution_merge(&halves[0], &halves[1]);
    qsort(sorted, count, sizeof *sorted, ascending);

    CHECK_EQ(count, halves[0].count);
    CHECK_EQ(sum, halves[0].sum);
    CHECK_EQ(sorted[0], halves[0].min);
    CHECK_EQ(sorted[count - 1], halves[0].max);
    for (unsigned percent = 1; percent <= 100; percent += 7) {
      int64_t exact = sorted[(count * percent + 99) / 100 - 1];
      CHECK(llabs(distribution_percentile(&halves[0], percent) - exact) <= exact / 32);
    }
    distribution_free(&halves[0]);
    distribution_free(&halves[1]);
  }
}

int main(void) {
  RUN(test_an_empty_one_is_all_zeroes);
  RUN(test_octaves_begin_at_powers_of_two);
  RUN(test_merged_percentiles_are_within_a_thirty_second);
  return check_summary();
}
