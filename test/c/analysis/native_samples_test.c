// Which Ruby sample each native one goes to. Times are in milliseconds.
#include "analysis/native_samples.h"

#include "check.h"

enum { HOLDER = 1, NO_SITE = 0 };

static struct summary *summary;
static struct native_samples samples;

static void begin(void) {
  native_samples_free(&samples);
  summary_free(summary);
  summary = summary_new(&report_limits, 0);
}

static void add(enum kind kind, enum native_role role, int64_t stall, uint32_t address) {
  struct frame frame = {TEXT("ab12"), TEXT("/lib/x.so"), address};
  native_samples_add(&samples, summary,
                     &(struct event){EVENT_NATIVE, HOLDER, .native = {kind, role, stall * MILLISECOND, {&frame, 1}}});
}

static void native(enum kind kind, int64_t stall) { add(kind, NATIVE_STACK, stall, 7); }

static void ruby(enum kind kind, int64_t stall, bool partial, uint32_t site) {
  struct sample sample = {kind, false, stall * MILLISECOND, kind == KIND_GC ? 0 : stall * MILLISECOND,
                          .partial = partial};
  native_samples_claim(&samples, summary, &(struct event){EVENT_SAMPLE, HOLDER, .sample = sample}, site);
}

static int64_t count_in(const struct summary *whole, uint32_t site) {
  int64_t count = 0;
  for (uint32_t id = 1; id <= table_last(&whole->natives); id++) {
    const struct native_key *key = table_key(&whole->natives, id);
    if (key->site == site) count += ((const struct native_row *)table_row(&whole->natives, id))->count;
  }
  return count;
}

static int64_t count_at(uint32_t site) { return count_in(summary, site); }

static void test_each_kind_goes_to_the_next_sample_of_that_kind(void) {
  begin();
  native(KIND_C_CALL, 4);
  native(KIND_GC, 0);
  native(KIND_GC, 0);
  for (int i = 1; i <= 3; i++) native(KIND_BLOCKED, i);
  ruby(KIND_DESCHEDULED, 0, true, 4);
  ruby(KIND_GC, 8, false, 2);
  ruby(KIND_BLOCKED, 10, true, 3);
  ruby(KIND_C_CALL, 30, false, 1);
  for (uint32_t site = 1; site <= 3; site++) CHECK_EQ(count_at(site), site);
  CHECK_EQ(samples.waiting.size, 0);
}

static void test_none_goes_to_a_sample_that_met_no_such_stall_or_to_a_later_one(void) {
  begin();
  native(KIND_C_CALL, 4);
  native(KIND_BLOCKED, 4);
  ruby(KIND_RUBY, 0, false, 1);
  ruby(KIND_BLOCKED, 50, true, 2);
  ruby(KIND_C_CALL, 50, false, 2);
  native_samples_flush(&samples, summary);
  CHECK_EQ(count_at(1) + count_at(2), 0);
  CHECK_EQ(count_at(NO_SITE), 2);
}

static void test_those_near_the_boundary_between_two_calls_go_to_neither(void) {
  begin();
  for (int stall = 1; stall <= 200; stall++) native(KIND_C_CALL, stall);
  ruby(KIND_C_CALL, 80, true, 1);
  ruby(KIND_C_CALL, 120, false, 2);
  CHECK_EQ(count_at(1), 65);
  CHECK_EQ(count_at(2), 106);
  CHECK_EQ(count_at(NO_SITE), 29);
}

static void test_a_call_that_has_not_returned_has_no_site(void) {
  begin();
  native(KIND_C_CALL, 4);
  native_samples_flush(&samples, summary);
  CHECK_EQ(count_at(NO_SITE), 1);
}

static void test_nearby_stacks_count_only_with_an_anchor(void) {
  begin();
  for (uint32_t site = 1; site <= 2; site++) {
    add(KIND_C_CALL, NATIVE_NEARBY, 0, 7);
    if (site == 2) add(KIND_C_CALL, NATIVE_ANCHOR, 0, 8);
    ruby(KIND_RUBY, 0, false, site);
  }
  add(KIND_C_CALL, NATIVE_NEARBY, 0, 7);
  native_samples_flush(&samples, summary);
  CHECK_EQ(count_at(NO_SITE) + count_at(1), 0);
  CHECK_EQ(count_at(2), 2);
}

static void test_a_site_keeps_one_list_of_branches(void) {
  begin();
  for (uint32_t address = 1; address <= 9; address++) add(KIND_C_CALL, NATIVE_BRANCHES, address, address);
  ruby(KIND_C_CALL, 30, false, 1);
  CHECK_EQ(table_last(&summary->natives), 1);
  CHECK_EQ(summary->native_symbols.stacks.count, 1);
}

static void test_intervals_add_up_and_a_limit_spares_ruby_stacks(void) {
  struct summary *total = summary_new(&monitor_limits, 0);
  for (int interval = 0; interval < 2; interval++) {
    begin();
    for (uint32_t address = 0; address < 1000; address++) add(KIND_C_CALL, NATIVE_STACK, 1, address);
    native_samples_flush(&samples, summary);
    summary_merge(total, summary);
  }
  CHECK_EQ(count_in(total, NO_SITE), 2000);
  CHECK(!total->natives.overflowed);

  for (uint32_t address = 0; address < 20000; address++) add(KIND_C_CALL, NATIVE_STACK, 1, address);
  native_samples_flush(&samples, total);
  CHECK(total->natives.overflowed && !total->stacks_overflowed && !total->failed);
  summary_free(total);
}

int main(void) {
  RUN(test_each_kind_goes_to_the_next_sample_of_that_kind);
  RUN(test_none_goes_to_a_sample_that_met_no_such_stall_or_to_a_later_one);
  RUN(test_those_near_the_boundary_between_two_calls_go_to_neither);
  RUN(test_a_call_that_has_not_returned_has_no_site);
  RUN(test_nearby_stacks_count_only_with_an_anchor);
  RUN(test_a_site_keeps_one_list_of_branches);
  RUN(test_intervals_add_up_and_a_limit_spares_ruby_stacks);
  summary_free(summary);
  return check_summary();
}
