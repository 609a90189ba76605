// What the JSON events of a trace mean.
#include "reading.h"

#define BEGINS(tid, ts, name) "{'ph':'B','pid':1,'tid':" #tid ",'ts':" #ts ",'name':'" name "'},"
#define ENDS(tid, ts) "{'ph':'E','pid':1,'tid':" #tid ",'ts':" #ts "},"
#define LASTS(tid, ts, dur, name) "{'name':'" name "','ph':'X','pid':1,'tid':" #tid ",'ts':" #ts ",'dur':" #dur "},"

// The fixture is frozen: files of format 1 must open for ever.
static void test_every_event_of_format_1(void) {
  struct buffer file = fixture("test/fixtures/format_1.json");
  CHECK_STR_EQ(read_text(buffer_text(&file)),
               "pid 100 Ruby threads view (3.4.8) format=1 gem_version='0.1.0 ruby_version='3.4.8 timeslice_ms=100 "
               "backend='hook origin_monotonic_ns=5000000000 origin_unix_ns=1700000000000000000 host='web-1 "
               "boot_id='00000000-0000-4000-8000-000000000001 root='/app stdlib='/usr/lib/ruby "
               "tracer='/gems/gvl-timeline/lib\n"
               "0 t100 begin\n"
               "0 t100 running\n"
               "0 t100 name Main Thread\n"
               "500000 t100 open 1 request order=42 paid=true\n"
               "900000 t101 started\n"
               "1000000 t101 wants_gvl\n"
               "20000000 t100 sample c_call 19000000 18000000 < Array#sort:0 < Order#total /app/order.rb:12\n"
               "21000000 t100 sample ruby 1000000 0 late < Array#sort:0 < Order#total /app/order.rb:12\n"
               "21000000 t100 gc\n"
               "23000000 t100 running after newobj oldgen\n"
               "23500001 t100 mark cache \"flushed\" share=0.5r by=null\n"
               "24000000 t100 close 1 paused\n"
               "25000000 t100 sleeping sleep\n"
               "25100000 t101 running\n"
               "25500000 t102 started\n"
               "25500000 t102 other_ractor\n"
               "25600000 t102 waiting ractor\n"
               "26000000 t101 died\n"
               "27000000 t0 lost 3\n"
               "27000000 t100 unknown\n"
               "27000000 t102 unknown\n"
               "28000000 t100 running\n"
               "28000000 t100 open 1 request\n"
               "29000000 t100 close 1 raised GET /orders status='500\n"
               "29500000 t100 open 2 job\n"
               "30000000 t100 close 2 cut\n"
               "30000000 t100 end\n");
  CHECK_WHOLE();
  buffer_free(&file);
}

static void test_a_file_of_the_gvl_tracing_gem(void) {
  struct buffer file = fixture("test/fixtures/gvl_tracing_gem.json");
  CHECK_STR_EQ(read_text(buffer_text(&file)), "pid 200 Ruby threads view (3.3.0)\n"
                                              "2000 t0 begin\n"
                                              "2000 t0 name ruby\n"
                                              "2000 t0 running\n"
                                              "1000000 t1 started\n"
                                              "2970000 t1 wants_gvl\n"
                                              "3000000 t0 waiting\n"
                                              "3100000 t1 running\n"
                                              "4000000 t2 wants_gvl\n"
                                              "5000000 t1 died\n"
                                              "6000000 t0 running\n"
                                              "7000000 t0 running\n"
                                              "7000000 t0 name Main Thread\n"
                                              "7000000 t1 name worker from pool\n"
                                              "7000000 t0 end\n");
  CHECK_WHOLE();
  buffer_free(&file);
}

static void test_the_words_of_that_gems_first_releases(void) {
  CHECK_STR_EQ(
      read_json("[" BEGINS(1, 1, "ready") ENDS(1, 2) BEGINS(1, 2, "resumed") ENDS(1, 3) BEGINS(1, 3, "suspended")
                    ENDS(1, 4) BEGINS(1, 4, "exited") "]"),
      "pid 1\n1000 t0 begin\n1000 t1 wants_gvl\n2000 t1 running\n3000 t1 waiting\n4000 t1 died\n4000 t0 end\n");
  CHECK_WHOLE();
}

static void test_whole_slices_in_any_order(void) {
  CHECK_STR_EQ(read_json("[" LASTS(1, 5, 2, "waiting") LASTS(1, 1, 4.001, "running") LASTS(1, 7, 0, "gc")
                             LASTS(2, 1, -1, "sleeping") LASTS(1, 8, 1, "running") "]"),
               "pid 1\n1000 t0 begin\n1000 t1 running\n1000 t2 sleeping\n5000 t1 waiting\n7000 t1 gc\n"
               "7000 t1 unknown\n8000 t1 running\n9000 t0 end\n");
  CHECK_WHOLE();
}

static void test_slices_that_are_no_states_are_left_out_with_a_warning(void) {
  CHECK_STR_EQ(read_json("[" BEGINS(1, 1, "running") BEGINS(1, 2, "render") ENDS(1, 3) LASTS(1, 4, 1, "query")
                             ENDS(1, 6) BEGINS(1, 6, "waiting") "]"),
               "pid 1\n1000 t0 begin\n1000 t1 running\n6000 t1 waiting\n6000 t0 end\n");
  CHECK_STR_EQ(reading.outcome.warnings[0], "slices left out because they are not thread states: 2");
}

static void test_overlapping_states_give_a_warning(void) {
  read_json("[" BEGINS(1, 1, "running") BEGINS(1, 2, "gc") LASTS(2, 1, 9, "running") LASTS(2, 2, 1, "gc") "]");
  CHECK_STR_EQ(reading.outcome.warnings[0],
               "states that were ended early because their thread's next state overlaps them: 2");
}

static void test_a_sample_without_its_stack_gives_a_warning(void) {
  CHECK_STR_EQ(read_json("[{'ph':'n','pid':1,'ts':1,'cat':'sample','args':{'tid':1,'stack':9,'interval_ns':1,"
                         "'stall_ns':0}}]"),
               "pid 1\n1000 t0 begin\n1000 t0 end\n");
  CHECK_STR_EQ(reading.outcome.warnings[0], "samples left out because their stack is not defined: 1");
}

static void test_each_process_has_its_own_stream(void) {
  CHECK_STR_EQ(read_json("[" BEGINS(1, 1, "running") "{'ph':'B','pid':2,'ts':2,'name':'gc'},"
                                                     "{'ph':'M','pid':2,'ts':3,'name':'trace_end'}," ENDS(1, 4) "]"),
               "pid 1\n1000 t0 begin\n1000 t1 running\npid 2\n2000 t0 begin\n2000 t2 gc\n3000 t0 end\n4000 t0 end\n");
  CHECK_WHOLE();
}

static void test_times_since_1970_keep_their_nanoseconds(void) {
  CHECK(strstr(read_json("[" BEGINS(1, 1700000000000000.001, "running") "]"), "1700000000000000001 t1 running"));
}

static void test_invalid_utf8_is_replaced(void) {
  CHECK(strstr(read_json("[" BEGINS(1, 1, "gc") "{'ph':'M','pid':1,'name':'thread_name','args':{'name':'a\xFF'}}]"),
               "name a\xEF\xBF\xBD\n"));
  CHECK_WHOLE();
}

static void test_events_are_sorted_within_the_lookahead_and_refused_beyond_it(void) {
  struct buffer file = {0};
  say(&file, "[\n");
  for (int ts = 10; ts < 20; ts++)
    say(&file, "{\"ph\":\"B\",\"pid\":1,\"tid\":%d,\"ts\":%d,\"name\":\"gc\"},\n", ts, ts);
  say(&file, "{\"ph\":\"B\",\"pid\":1,\"tid\":5,\"ts\":5,\"name\":\"gc\"}]");

  CHECK(strstr(read_with(buffer_text(&file), file.size, 10), "5000 t5 gc\n10000 t10 gc\n"));
  CHECK_WHOLE();
  CHECK(strstr(read_with(buffer_text(&file), file.size, 9), "10000 t0 end\n"));
  CHECK_STR_EQ(
      reading.outcome.error,
      "line 12, byte 493: the event is too far out of order to be sorted (5 us behind); sort the events by `ts`");
  buffer_free(&file);
}

static void test_any_order_within_the_lookahead_gives_the_same_events(void) {
  enum { ROWS = 2000, LOOKAHEAD = 16 };
  int times[ROWS];
  char *logs[2];
  for (int i = 0; i < ROWS; i++) times[i] = i;
  for (int pass = 0; pass < 2; pass++) {
    struct buffer file = {0};
    say(&file, "[");
    for (int i = 0; i < ROWS; i++) {
      say(&file, "{\"ph\":\"B\",\"pid\":1,\"tid\":%d,\"ts\":%d,\"name\":\"gc\"},", times[i], times[i]);
    }
    logs[pass] = strdup(read_with(buffer_text(&file), file.size, LOOKAHEAD));
    CHECK_STR_EQ(reading.outcome.error, "");
    buffer_free(&file);

    for (int i = 0; i < ROWS; i++) {
      int other = i - i % LOOKAHEAD + (int)check_random(LOOKAHEAD), time = times[i];
      times[i] = times[other];
      times[other] = time;
    }
  }
  CHECK(strcmp(logs[0], logs[1]) == 0);
  free(logs[0]);
  free(logs[1]);
}

int main(void) {
  RUN(test_every_event_of_format_1);
  RUN(test_a_file_of_the_gvl_tracing_gem);
  RUN(test_the_words_of_that_gems_first_releases);
  RUN(test_whole_slices_in_any_order);
  RUN(test_slices_that_are_no_states_are_left_out_with_a_warning);
  RUN(test_overlapping_states_give_a_warning);
  RUN(test_a_sample_without_its_stack_gives_a_warning);
  RUN(test_each_process_has_its_own_stream);
  RUN(test_times_since_1970_keep_their_nanoseconds);
  RUN(test_invalid_utf8_is_replaced);
  RUN(test_events_are_sorted_within_the_lookahead_and_refused_beyond_it);
  RUN(test_any_order_within_the_lookahead_gives_the_same_events);
  return check_summary();
}
