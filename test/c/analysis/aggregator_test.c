// The rules of blame, each on a small story. Times are in milliseconds.
#include "analysis/aggregator.h"

#include "check.h"
#include "model/attributes.h"
#include "model/time_range_filter.h"

enum { HOG = 1, WAITER = 2, SECOND_WAITER = 3 };

static struct summary *summary;
static struct aggregator aggregator;

static void take(int64_t ms, struct event event) {
  event.time = ms * MILLISECOND;
  aggregator_take(&aggregator, &event);
}

static void state(int64_t ms, uint32_t tid, enum state to) {
  take(ms, (struct event){EVENT_STATE, tid, .state.to = to});
}

static void open_span(int64_t ms, uint64_t id, const char *name) {
  take(ms, (struct event){EVENT_SPAN_OPEN, HOG, .span = {id, text_of(name)}});
}

static void close_span(int64_t ms, uint64_t id, const char *name, enum span_end end) {
  take(ms, (struct event){EVENT_SPAN_CLOSE, HOG, .span = {id, text_of(name), .end = end}});
}

static void sample(int64_t ms, enum kind kind, uint32_t line, int64_t interval) {
  struct frame frame = {TEXT("work"), TEXT("/app/x.rb"), line};
  int64_t length = interval * MILLISECOND;
  take(ms, (struct event){EVENT_SAMPLE, HOG,
                          .sample = {kind, false, length, kind == KIND_C_CALL ? length : 0, {&frame, 1}}});
}

static void start(const struct summary_limits *limits, unsigned by) {
  struct buffer metadata = {0};
  attributes_append(&metadata, &(struct attribute){TEXT("root"), ATTRIBUTE_STRING, .string = TEXT("/app")});
  attributes_append(&metadata, &(struct attribute){TEXT("stdlib"), ATTRIBUTE_STRING, .string = TEXT("/ruby")});
  summary_free(summary);
  summary = summary_new(limits, by);
  aggregator_init(&aggregator, summary, &(struct aggregator_options){.pid = 7, .metadata = buffer_text(&metadata)});
  buffer_free(&metadata);
}

// The hog runs from 0, and one thread waits.
static void begin_with(const struct summary_limits *limits, unsigned by) {
  start(limits, by);
  take(0, (struct event){EVENT_BEGIN});
  state(0, HOG, STATE_RUNNING);
  state(0, WAITER, STATE_WANTS_GVL);
}

static void begin(void) { begin_with(&report_limits, 0); }

static void end(int64_t ms) {
  take(ms, (struct event){EVENT_END});
  aggregator_free(&aggregator);
  summary_finish(summary);
}

static bool is_string(uint32_t string, const char *expected) {
  return text_equal(string ? intern_key(&summary->strings, string) : TEXT(""), text_of(expected));
}

static uint32_t span_named(const char *name) {
  return name ? table_add(&summary->spans, text_of(name), PRIORITY_NONE) : NO_SPAN;
}
static const struct span_row *span_row(const char *name) { return table_row(&summary->spans, span_named(name)); }

// Negative if it is an estimate.
static int64_t caused_ms(const char *span, enum kind kind, const char *location) {
  int64_t sum = 0;
  for (uint32_t id = 0; id <= table_last(&summary->profile); id++) {
    const struct profile_key *key = table_key(&summary->profile, id);
    const struct profile_row *row = table_row(&summary->profile, id);
    const struct site_key *site = table_key(&summary->sites, key->site);
    if (key->span != span_named(span) || key->kind != kind || !is_string(site->location, location)) continue;
    sum += row->estimated ? -row->total.caused : row->total.caused;
  }
  return (sum + (sum < 0 ? -1 : 1)) / MILLISECOND; // A share may be a nanosecond short.
}

static void test_without_a_sample_the_kind_is_unknown(void) {
  begin();
  end(50);
  CHECK_EQ(50, caused_ms(NULL, KIND_UNKNOWN, ""));
}

static void test_a_c_call_takes_the_running_time_since_the_last_sample(void) {
  begin();
  sample(10, KIND_RUBY, 1, 5);
  state(30, HOG, STATE_GC);
  state(37, HOG, STATE_RUNNING);
  sample(117, KIND_GC, 3, 7);
  sample(117, KIND_C_CALL, 2, 1);
  end(117);
  CHECK_EQ(10, caused_ms(NULL, KIND_RUBY, "x.rb:1"));
  CHECK_EQ(100, caused_ms(NULL, KIND_C_CALL, "x.rb:2"));
  CHECK_EQ(7, caused_ms(NULL, KIND_GC, "x.rb:3"));
}

static void test_no_sample_takes_exact_time_from_an_earlier_hold_or_span(void) {
  begin();
  state(10, HOG, STATE_GC);
  state(14, HOG, STATE_WAITING);
  state(20, HOG, STATE_RUNNING);
  sample(25, KIND_GC, 3, 4);
  open_span(30, 1, "inner");
  close_span(31, 1, "", SPAN_RETURNED);
  sample(71, KIND_C_CALL, 2, 40);
  end(71);
  CHECK_EQ(4, caused_ms(NULL, KIND_GC, ""));
  CHECK_EQ(0, caused_ms(NULL, KIND_GC, "x.rb:3"));
  CHECK_EQ(40, caused_ms(NULL, KIND_C_CALL, "x.rb:2"));
  CHECK_EQ(20, caused_ms(NULL, KIND_UNKNOWN, ""));
}

static void test_the_rest_is_shared_by_interval_times_waiters(void) {
  begin();
  sample(10, KIND_RUBY, 1, 5);
  state(10, SECOND_WAITER, STATE_WANTS_GVL);
  sample(30, KIND_RUBY, 2, 10);
  end(30);
  CHECK_EQ(10, caused_ms(NULL, KIND_RUBY, "x.rb:1"));
  CHECK_EQ(40, caused_ms(NULL, KIND_RUBY, "x.rb:2"));
}

static void test_unsampled_instances_of_a_span_make_an_estimate(void) {
  begin();
  for (int i = 0; i < 5; i++) {
    open_span(i * 4, 1 + i, "request");
    if (i == 2) sample(11, KIND_RUBY, 1, 5);
    close_span(i * 4 + 4, 1 + i, "", SPAN_RETURNED);
  }
  end(25);
  CHECK_EQ(-20, caused_ms("request", KIND_RUBY, "x.rb:1"));
  CHECK_EQ(5, caused_ms(NULL, KIND_UNKNOWN, ""));
}

static void test_a_span_is_charged_under_its_last_name_for_the_times_it_was_open(void) {
  begin();
  open_span(0, 1, "request");
  close_span(10, 1, "", SPAN_PAUSED);
  open_span(15, 1, "");
  open_span(20, 2, "sql");
  sample(50, KIND_C_CALL, 2, 30);
  close_span(50, 2, "", SPAN_RETURNED);
  close_span(52, 1, "Orders#index", SPAN_RAISED);
  end(52);

  CHECK_EQ(0, span_named("request"));
  CHECK_EQ(17, caused_ms("Orders#index", KIND_UNKNOWN, ""));
  CHECK_EQ(30, caused_ms("sql", KIND_C_CALL, "x.rb:2"));
  const struct span_row *outer = span_row("Orders#index");
  CHECK_EQ(1, outer->count);
  CHECK_EQ(1, outer->raised);
  CHECK_EQ(52 * MILLISECOND, outer->total);
  CHECK_EQ(47 * MILLISECOND, outer->totals.caused);
  CHECK(outer->caused_squares == 47e6 * 47e6);
  CHECK_EQ(30 * MILLISECOND, outer->stall.duration);
  CHECK_EQ(50 * MILLISECOND, outer->stall.at);
}

static const struct site_key *site_of(bool late, const struct frame *frames, uint32_t depth) {
  uint32_t id = sites_add(summary, &aggregator.roots, &(struct sample){.late = late, .stack = {frames, depth}});
  return table_key(&summary->sites, id);
}

static void test_the_location_is_the_innermost_line_of_the_application(void) {
  const struct frame frames[] = {{TEXT("Array#sort")},
                                 {TEXT("Integer#times"), TEXT("<internal:numeric>"), 1},
                                 {TEXT("Set#each"), TEXT("/ruby/set.rb"), 2},
                                 {TEXT("Gem#hog"), TEXT("/app/vendor/gems/hog/hog.rb"), 3},
                                 {TEXT("Order#total"), TEXT("/application/order.rb"), 4}};
  begin();
  CHECK(is_string(site_of(false, frames, 5)->method, "Array#sort"));
  CHECK(is_string(site_of(false, frames, 5)->location, "/application/order.rb:4"));
  CHECK(is_string(site_of(false, frames + 3, 1)->location, "vendor/gems/hog/hog.rb:3"));
  CHECK(is_string(site_of(false, frames, 1)->location, ""));
  end(0);
}

static void test_a_late_sample_names_only_where_it_was_noticed(void) {
  const struct frame frames[] = {{TEXT("Array#sort")}, {TEXT("Order#total"), TEXT("/app/order.rb"), 12}};
  begin();
  const struct site_key *site = site_of(true, frames, 2);
  CHECK(is_string(site->method, ""));
  CHECK(is_string(site->location, ""));
  CHECK(is_string(site->noticed_at, "order.rb:12"));
  CHECK(is_string(site_of(true, frames, 1)->method, ""));
  end(0);
}

static void test_a_late_culprit_keeps_its_name_among_a_crowd(void) {
  struct summary_limits limits = report_limits;
  limits.spans = 4;
  begin_with(&limits, 0);
  for (int i = 0; i < 9; i++) {
    open_span(i, 1, (char[]){(char)('a' + i), 0});
    close_span(i + 1, 1, "", SPAN_RETURNED);
  }
  open_span(9, 1, "hog");
  end(109);
  CHECK_EQ(100, caused_ms("hog", KIND_UNKNOWN, ""));
  CHECK_EQ(5, span_row("e")->count);
  CHECK(summary->spans.overflowed);
}

static int64_t grouped_ms(enum state of_state, const char *span, const char *location) {
  for (uint32_t id = 1; id <= table_last(&summary->groups); id++) {
    const struct group_key *key = table_key(&summary->groups, id);
    if (key->state != of_state || key->span != span_named(span) || !is_string(key->location, location)) continue;
    return ((const struct distribution *)table_row(&summary->groups, id))->sum / MILLISECOND;
  }
  return -1;
}

static void test_groups_take_the_leading_sample_and_the_final_name(void) {
  begin_with(&report_limits, BY_STATE | BY_SPAN | BY_LINE);
  open_span(2, 1, "request");
  sample(5, KIND_RUBY, 1, 3);
  sample(20, KIND_RUBY, 2, 15);
  state(22, HOG, STATE_GC);
  state(29, HOG, STATE_RUNNING);
  sample(30, KIND_GC, 3, 7);
  close_span(30, 1, "route", SPAN_RETURNED);
  end(33);
  CHECK_EQ(5, grouped_ms(STATE_RUNNING, NULL, ""));
  CHECK_EQ(20, grouped_ms(STATE_RUNNING, "route", "x.rb:2"));
  CHECK_EQ(7, grouped_ms(STATE_GC, "route", "x.rb:3"));
  CHECK_EQ(33, grouped_ms(STATE_WANTS_GVL, NULL, ""));
}

// Adds up an interval as the metrics do.
static void count_interval(int64_t counters[KIND_COUNT]) {
  for (uint32_t id = 1; id <= table_last(&summary->profile); id++) {
    const struct profile_row *row = table_row(&summary->profile, id);
    CHECK(row->total.caused + row->carried >= 0);
    counters[((const struct profile_key *)table_key(&summary->profile, id))->kind] += row->total.caused + row->carried;
  }
}

static void cut_and_count(int64_t ms, int64_t counters[KIND_COUNT]) {
  struct summary *next = summary_new(&report_limits, 0);
  aggregator_cut(&aggregator, ms * MILLISECOND, next);
  summary_finish(summary);
  count_interval(counters);
  summary_free(summary);
  summary = next;
}

static void test_counters_get_all_of_a_call_that_outlasts_cuts_under_its_kind(void) {
  for (int is_sampled = 0; is_sampled <= 1; is_sampled++) {
    int64_t counters[KIND_COUNT] = {0};
    begin();
    open_span(0, 1, "hog");
    cut_and_count(100, counters);
    cut_and_count(200, counters);
    if (is_sampled) sample(250, KIND_C_CALL, 2, 250);
    state(250, HOG, STATE_WAITING);
    cut_and_count(300, counters);
    end(300);
    count_interval(counters);
    CHECK_EQ(is_sampled ? 250 * MILLISECOND : 0, counters[KIND_C_CALL]);
    CHECK_EQ(is_sampled ? 0 : 250 * MILLISECOND, counters[KIND_UNKNOWN]);
  }
}

static void test_a_call_that_outlasts_a_cut_is_not_blamed_on_earlier_code(void) {
  begin();
  sample(10, KIND_RUBY, 1, 5);
  struct summary *next = summary_new(&report_limits, 0);
  aggregator_cut(&aggregator, 110 * MILLISECOND, next);
  summary_finish(summary);
  CHECK_EQ(10, caused_ms(NULL, KIND_RUBY, "x.rb:1"));
  CHECK_EQ(100, caused_ms(NULL, KIND_UNKNOWN, ""));

  summary_free(summary);
  summary = next;
  sample(150, KIND_C_CALL, 2, 140);
  end(150);
  CHECK_EQ(40, caused_ms(NULL, KIND_C_CALL, "x.rb:2"));
}

static void test_an_excerpt_clips_slices_and_keeps_late_names(void) {
  const struct event events[] = {{EVENT_BEGIN},
                                 {EVENT_STATE, HOG, 0, .state.to = STATE_RUNNING},
                                 {EVENT_STATE, WAITER, 5 * MILLISECOND, .state.to = STATE_WANTS_GVL},
                                 {EVENT_STATE, HOG, 90 * MILLISECOND, .state.to = STATE_DIED},
                                 {EVENT_NAME, HOG, 95 * MILLISECOND, .name = TEXT("hog")},
                                 {EVENT_END, 0, 100 * MILLISECOND}};
  struct time_range_filter range_filter;
  start(&report_limits, 0);
  time_range_filter_init(&range_filter, 20 * MILLISECOND, 50 * MILLISECOND, aggregator_take, &aggregator);
  for (size_t i = 0; i < sizeof events / sizeof *events; i++) time_range_filter_take(&range_filter, &events[i]);
  time_range_filter_free(&range_filter);
  end(100);

  CHECK_EQ(30 * MILLISECOND, summary->ended - summary->began);
  CHECK_EQ(30, caused_ms(NULL, KIND_UNKNOWN, ""));
  CHECK(text_equal(TEXT("hog"), ((const struct thread_row *)table_row(&summary->threads, 1))->name));
}

int main(void) {
  RUN(test_without_a_sample_the_kind_is_unknown);
  RUN(test_a_c_call_takes_the_running_time_since_the_last_sample);
  RUN(test_no_sample_takes_exact_time_from_an_earlier_hold_or_span);
  RUN(test_the_rest_is_shared_by_interval_times_waiters);
  RUN(test_unsampled_instances_of_a_span_make_an_estimate);
  RUN(test_a_span_is_charged_under_its_last_name_for_the_times_it_was_open);
  RUN(test_the_location_is_the_innermost_line_of_the_application);
  RUN(test_a_late_sample_names_only_where_it_was_noticed);
  RUN(test_a_late_culprit_keeps_its_name_among_a_crowd);
  RUN(test_groups_take_the_leading_sample_and_the_final_name);
  RUN(test_counters_get_all_of_a_call_that_outlasts_cuts_under_its_kind);
  RUN(test_a_call_that_outlasts_a_cut_is_not_blamed_on_earlier_code);
  RUN(test_an_excerpt_clips_slices_and_keeps_late_names);
  summary_free(summary);
  return check_summary();
}
