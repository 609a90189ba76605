#include "record/payloads.h"

#include <stdlib.h>

#include "check.h"

static void define(struct payloads *payloads, struct ring *ring, uint64_t id) {
  struct named_payload definition = {id};
  ring_push_payload(ring, record_header((struct record){.type = RECORD_FRAME}), 0,
                    (struct text){(const char *)&definition, sizeof definition});

  struct ring_cursor cursor = ring_cursor(ring);
  struct ring_entry entry;
  if (CHECK(ring_next(&cursor, &entry))) payloads_decode(payloads, ring, &entry, &(struct event){0});
  ring_release(ring, cursor.position);
}

static void test_definitions_are_freed_when_the_ids_start_again(void) {
  static struct payloads payloads;
  struct ring *ring = ring_new(16);
  if (!ring) abort();

  for (uint64_t id = 1; id <= 3; id++) define(&payloads, ring, id);
  CHECK(payloads.frames[3].serial > 0);
  define(&payloads, ring, 1);
  CHECK(payloads.frames[1].serial > 0);
  CHECK_EQ(0, payloads.frames[2].serial + payloads.frames[3].serial);
  payloads_free(&payloads);
  ring_free(ring);
}

int main(void) {
  RUN(test_definitions_are_freed_when_the_ids_start_again);
  return check_summary();
}
