// Records are built here with the kernel's own constants, as perf_event_open(2) lays them out.
#include "native/branch_records.h"

#include <linux/perf_event.h>

#include "check.h"
#include "util/buffer.h"

enum { RING_BYTES = 8192, HARDWARE_INDEX = 1 << 17 };

static void put(struct buffer *record, uint64_t word) { buffer_append(record, &word, sizeof word); }

static void put_random(struct buffer *record, uint64_t count) {
  while (count--) put(record, check_random(UINT64_MAX));
}

static void set_header(struct buffer *record, uint32_t type) {
  memcpy(record->bytes, &(struct perf_event_header){type, 0, (uint16_t)record->size}, sizeof(struct perf_event_header));
}

// Branch number N goes from `base` + N to `base` - N.
static struct text build(struct buffer *record, struct record_layout layout, uint64_t count, uint64_t base) {
  static const uint64_t words[] = {PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,   PERF_SAMPLE_TID,
                                   PERF_SAMPLE_TIME,       PERF_SAMPLE_ADDR, PERF_SAMPLE_ID,
                                   PERF_SAMPLE_STREAM_ID,  PERF_SAMPLE_CPU,  PERF_SAMPLE_PERIOD};
  record->size = 0;
  put(record, 0);
  for (size_t i = 0; i < sizeof words / sizeof *words; i++) put_random(record, (layout.sample_type & words[i]) != 0);

  uint64_t length = check_random(5);
  if (layout.sample_type & PERF_SAMPLE_CALLCHAIN) put(record, length);
  if (layout.sample_type & PERF_SAMPLE_CALLCHAIN) put_random(record, length);
  if (layout.sample_type & PERF_SAMPLE_RAW) put(record, 4 + 8 * length); // Its size, and its first four bytes.
  if (layout.sample_type & PERF_SAMPLE_RAW) put_random(record, length);

  put(record, count);
  if (layout.branch_sample_type & HARDWARE_INDEX) put_random(record, 1);
  for (uint64_t i = 0; i < count; i++) {
    put(record, base + i);
    put(record, base - i);
    put_random(record, 1);
  }
  set_header(record, PERF_RECORD_SAMPLE);
  return buffer_text(record);
}

static struct record_layout random_layout(void) {
  uint64_t fields = check_random(1 << 11) & ~(uint64_t)PERF_SAMPLE_READ;
  return (struct record_layout){fields | check_random(2) * PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_BRANCH_STACK,
                                check_random(2) * HARDWARE_INDEX};
}

static void test_finds_the_branches_after_any_earlier_fields(void) {
  struct buffer record = {0};
  for (int round = 0; round < 2000; round++) {
    struct record_layout layout = random_layout();
    struct branches branches = {0};
    uint64_t count = check_random(MOST_BRANCHES + 9), base = check_random(UINT64_MAX);
    CHECK(branches_decode(&branches, layout, build(&record, layout, count, base)));
    CHECK_EQ(branches.count, count < MOST_BRANCHES ? count : MOST_BRANCHES);
    for (uint32_t i = 0; i < branches.count; i++) {
      CHECK(branches.list[i].from == base + i && branches.list[i].to == base - i);
    }
  }
  buffer_free(&record);
}

static void test_refuses_a_record_that_is_cut_or_is_no_such_sample(void) {
  struct buffer record = {0};
  struct branches branches = {0};
  struct record_layout layout = random_layout();
  struct text whole = build(&record, layout, 4, 100);
  CHECK(!branches_decode(&branches, (struct record_layout){layout.sample_type | PERF_SAMPLE_READ}, whole));
  CHECK(!branches_decode(&branches, (struct record_layout){PERF_SAMPLE_IP}, whole));
  set_header(&record, PERF_RECORD_LOST);
  CHECK(!branches_decode(&branches, layout, whole));

  while (record.size--) {
    set_header(&record, PERF_RECORD_SAMPLE);
    CHECK(!branches_decode(&branches, layout, buffer_text(&record)));
  }
  CHECK_EQ(branches.count, 0);
  buffer_free(&record);
}

static void test_takes_the_newest_sample_of_a_ring_that_wraps(void) {
  static char ring[RING_BYTES];
  struct buffer record = {0};
  struct record_layout layout = random_layout();
  for (uint64_t round = 1, head = UINT64_MAX - 20007; round < 500; round++) {
    uint64_t tail = head, newest = 0;
    for (uint64_t left = check_random(6); left; left--) {
      build(&record, layout, 1 + check_random(32), 1000 * round + left);
      bool is_sample = check_random(3);
      if (is_sample) newest = 1000 * round + left;
      if (!is_sample) set_header(&record, PERF_RECORD_THROTTLE);
      for (size_t i = 0; i < record.size; i++) ring[head++ % RING_BYTES] = record.bytes[i];
    }
    struct branches branches = {0};
    CHECK_EQ(branches_decode_newest(&branches, layout, (struct text){ring, RING_BYTES}, tail, head), newest != 0);
    CHECK_EQ(branches.list[0].from, newest);
  }
  buffer_free(&record);
}

int main(void) {
  RUN(test_finds_the_branches_after_any_earlier_fields);
  RUN(test_refuses_a_record_that_is_cut_or_is_no_such_sample);
  RUN(test_takes_the_newest_sample_of_a_ring_that_wraps);
  return check_summary();
}
