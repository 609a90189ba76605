#include "util/request_age.h"

#include <math.h>

#include "check.h"
#include "util/cycles.h"

static double age_of(const char *header) { return request_age_by_header(text_of(header), 1700000002 * SECOND); }

static void test_every_unit_gives_the_same_age(void) {
  const char *headers[] = {"t=1700000000.5",   "1700000000.500",      "t=1700000000500",        "1700000000500.25",
                           "1700000000500000", "1700000000500000000", "t=1700000000500000 D=1", "1700000000500, 1"};
  for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) CHECK(age_of(headers[i]) == 1.5);
}

static void test_whole_seconds_and_other_text_give_none(void) {
  const char *headers[] = {"", "t=", "1700000000", "1700000000.", "17000000005", "170000.5", "t=1700000000.5s"};
  for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) CHECK(isnan(age_of(headers[i])));
}

static void test_what_is_no_socket_gives_none(void) { CHECK(isnan(request_age_by_socket(-1))); }

int main(void) {
  RUN(test_every_unit_gives_the_same_age);
  RUN(test_whole_seconds_and_other_text_give_none);
  RUN(test_what_is_no_socket_gives_none);
  return check_summary();
}
