#include "record/ring.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum { PRODUCERS = 8, PUSHES = 10000, LONGEST_PAYLOAD = 100 };

static struct ring *ring_at(uint32_t capacity, uint32_t position) {
  struct ring *ring = ring_new(capacity);
  if (!ring) abort();
  ring->head = position;
  ring->tail = position;
  ring->reusable = position;
  ring->prepared = position;
  return ring;
}

// Releases all that can be read, and returns how many entries that was.
static int consume(struct ring *ring) {
  struct ring_cursor cursor = ring_cursor(ring);
  int count = 0;
  for (struct ring_entry entry; ring_next(&cursor, &entry);) count++;
  ring_release(ring, cursor.position);
  return count;
}

static bool is_all_zeroes(const struct ring *ring) {
  for (uint32_t i = 0; i < ring->capacity; i++) {
    if (ring->cells[i].header || ring->cells[i].stamp) return false;
  }
  return true;
}

// Bytes that depend on the stamp, so that the consumer can tell a torn entry.
static struct text payload_for(uint64_t stamp, size_t size, char room[LONGEST_PAYLOAD]) {
  for (size_t i = 0; i < size; i++) room[i] = (char)check_random_from(&stamp);
  return (struct text){room, size};
}

static void check_payload(const struct ring *ring, const struct ring_entry *entry, size_t size) {
  char expected[LONGEST_PAYLOAD], actual[LONGEST_PAYLOAD];
  if (!CHECK_EQ(size, entry->payload_size)) return;
  ring_copy_payload(ring, entry, actual);
  CHECK(text_equal(payload_for(entry->stamp, size, expected), (struct text){actual, size}));
}

static void test_capacity_is_the_largest_power_of_two_that_fits(void) {
  CHECK_EQ(1, ring_capacity_for(0));
  CHECK_EQ(2, ring_capacity_for(63));
  CHECK_EQ(4, ring_capacity_for(64));
  CHECK_EQ(1 << 30, ring_capacity_for(SIZE_MAX));
}

static void test_payloads_survive_both_kinds_of_wrap_around(void) {
  for (uint32_t before_wrap = 1; before_wrap <= 8; before_wrap++) {
    for (size_t size = 0; size <= LONGEST_PAYLOAD; size++) {
      struct ring *ring = ring_at(8, 0 - before_wrap);
      char room[LONGEST_PAYLOAD];
      CHECK(ring_push_payload(ring, 7, size, payload_for(size, size, room)));

      struct ring_cursor cursor = ring_cursor(ring);
      struct ring_entry entry = {0};
      CHECK(ring_next(&cursor, &entry));
      CHECK_EQ(7, entry.header & ~RING_HAS_PAYLOAD);
      check_payload(ring, &entry, size);
      CHECK_EQ(cursor.end, cursor.position);

      ring_release(ring, cursor.position);
      CHECK(is_all_zeroes(ring));
      CHECK(!ring_is_dropping(ring));
      ring_free(ring);
    }
  }
}

static void test_an_unfinished_entry_holds_back_those_after_it(void) {
  struct ring *ring = ring_at(4, 0);
  uint32_t position = 0;
  CHECK(ring_reserve(ring, 1, &position));
  CHECK(ring_push(ring, 2, 0));
  CHECK_EQ(0, consume(ring));
  ring_commit(ring, position, 1, 0);
  CHECK_EQ(2, consume(ring));
  ring_free(ring);
}

static void test_a_gap_lasts_until_all_before_it_is_read(void) {
  struct ring *ring = ring_at(4, UINT32_MAX - 1);
  for (int i = 0; i < 7; i++) CHECK_EQ(i < 4, ring_push(ring, 1, 0));

  ring_release(ring, 0);
  CHECK(!ring_push(ring, 1, 0));
  CHECK_EQ(0, ring_take_drops(ring));

  CHECK_EQ(2, consume(ring));
  CHECK_EQ(4, ring_take_drops(ring));
  CHECK_EQ(0, ring_take_drops(ring));
  CHECK(ring_push(ring, 1, 0));
  ring_free(ring);
}

static void test_a_payload_larger_than_the_ring_is_one_drop(void) {
  struct ring *ring = ring_at(4, 0);
  char room[LONGEST_PAYLOAD];
  CHECK(!ring_push_payload(ring, 1, 0, payload_for(0, sizeof room, room)));
  CHECK_EQ(1, ring_take_drops(ring));
  CHECK(is_all_zeroes(ring));
  ring_free(ring);
}

static void test_the_count_of_drops_stops_at_its_limit(void) {
  struct ring *ring = ring_at(4, 0);
  ring->head = (UINT32_MAX - 1) * RING_ONE_DROP;
  for (int i = 0; i < 3; i++) CHECK(!ring_push(ring, 1, 0));
  CHECK_EQ(UINT32_MAX, ring_take_drops(ring));
  ring_free(ring);
}

// An entry's header is its producer's number, from 1, and its stamp counts that producer's successful pushes.
struct producer {
  pthread_t thread;
  struct ring *ring;
  atomic_int *running;
  uint64_t number, pushed, dropped;
  uint64_t read; // The consumer's.
};

static size_t payload_size_for(uint64_t stamp) { return stamp % 3 ? 0 : stamp % LONGEST_PAYLOAD; }

static void *produce(void *argument) {
  struct producer *producer = argument;
  for (int i = 0; i < PUSHES; i++) {
    char room[LONGEST_PAYLOAD];
    struct text payload = payload_for(producer->pushed, payload_size_for(producer->pushed), room);
    if (ring_push_payload(producer->ring, producer->number, producer->pushed, payload)) {
      producer->pushed++;
    } else if (++producer->dropped % 64 == 0) {
      sched_yield();
    }
  }
  atomic_fetch_sub(producer->running, 1);
  return NULL;
}

// Returns the count of drops.
static uint64_t race(uint32_t capacity) {
  struct ring *ring = ring_at(capacity, 0 - capacity / 2);
  struct producer producers[PRODUCERS];
  atomic_int running = PRODUCERS;
  for (int i = 0; i < PRODUCERS; i++) {
    producers[i] = (struct producer){.ring = ring, .running = &running, .number = (uint64_t)i + 1};
    if (pthread_create(&producers[i].thread, NULL, produce, &producers[i])) abort();
  }

  uint64_t counted = 0, dropped = 0;
  for (bool last_round = false; !last_round;) {
    last_round = running == 0;
    struct ring_cursor cursor = ring_cursor(ring);
    CHECK(cursor.end - cursor.position <= capacity);
    for (struct ring_entry entry; ring_next(&cursor, &entry);) {
      uint64_t number = entry.header & ~RING_HAS_PAYLOAD;
      if (!CHECK(number >= 1 && number <= PRODUCERS)) continue;
      CHECK_EQ(producers[number - 1].read++, entry.stamp);
      check_payload(ring, &entry, payload_size_for(entry.stamp));
    }
    ring_release(ring, cursor.position);
    counted += ring_take_drops(ring);
  }

  for (int i = 0; i < PRODUCERS; i++) {
    pthread_join(producers[i].thread, NULL);
    CHECK_EQ(producers[i].pushed, producers[i].read);
    dropped += producers[i].dropped;
  }
  CHECK_EQ(dropped, counted);
  CHECK(is_all_zeroes(ring));
  ring_free(ring);
  return counted;
}

static void test_racing_producers_lose_nothing_while_there_is_room(void) { CHECK_EQ(0, race(1 << 19)); }

static void test_racing_producers_are_read_in_order_or_counted(void) {
  race(16);
  race(1024);
}

enum { LARGE = 128 * 1024, CHUNK = 4096 };

#ifdef __linux__ // Elsewhere the kernel takes pages back only when it needs them.
static size_t resident_cells(const struct ring *ring) {
  size_t cells_per_page = (size_t)sysconf(_SC_PAGESIZE) / sizeof(struct ring_cell), cells = 0;
  unsigned char pages[LARGE / 256];
  CHECK_EQ(0, mincore(ring->cells, LARGE * sizeof(struct ring_cell), pages));
  for (size_t i = 0; i < LARGE / cells_per_page; i++) cells += (pages[i] & 1) * cells_per_page;
  return cells;
}

static void walk_a_lap(struct ring *ring, bool heavy_load) {
  for (int i = 1; i <= LARGE; i++) {
    CHECK(ring_push(ring, 1, 1));
    if (i % 128 == 0 && heavy_load) ring_prepare_ahead(ring, CHUNK);
    if (i % 128 == 0) CHECK_EQ(128, consume(ring));
  }
}

static void test_a_large_ring_stays_resident_only_under_heavy_load(void) {
  struct ring *ring = ring_at(LARGE, UINT32_MAX - CHUNK + 1);
  madvise(ring->cells, LARGE * sizeof(struct ring_cell), MADV_NOHUGEPAGE);
  walk_a_lap(ring, false);
  CHECK(resident_cells(ring) <= CHUNK);
  walk_a_lap(ring, true);
  CHECK_EQ(LARGE, resident_cells(ring));
  walk_a_lap(ring, false);
  walk_a_lap(ring, false);
  CHECK(resident_cells(ring) <= CHUNK);
  ring_free(ring);
}
#endif

static void test_giving_memory_back_spares_the_entries_of_a_full_ring(void) {
  struct ring *ring = ring_at(LARGE, 0);
  CHECK(ring_push(ring, 1, 1));
  CHECK_EQ(1, consume(ring));

  int pushed = 0;
  while (ring_push(ring, 1, 1)) pushed++;
  CHECK(pushed >= LARGE - CHUNK);
  ring_release(ring, CHUNK);
  CHECK_EQ(pushed + 1 - CHUNK, consume(ring));
  CHECK_EQ(1, ring_take_drops(ring));
  CHECK(ring_push(ring, 1, 1));
  ring_free(ring);
}

int main(void) {
  RUN(test_capacity_is_the_largest_power_of_two_that_fits);
  RUN(test_payloads_survive_both_kinds_of_wrap_around);
  RUN(test_an_unfinished_entry_holds_back_those_after_it);
  RUN(test_a_gap_lasts_until_all_before_it_is_read);
  RUN(test_a_payload_larger_than_the_ring_is_one_drop);
  RUN(test_the_count_of_drops_stops_at_its_limit);
  RUN(test_racing_producers_lose_nothing_while_there_is_room);
  RUN(test_racing_producers_are_read_in_order_or_counted);
  RUN(test_giving_memory_back_spares_the_entries_of_a_full_ring);
#ifdef __linux__
  RUN(test_a_large_ring_stays_resident_only_under_heavy_load);
#endif
  return check_summary();
}
