#include "cruby/stack_reader.h"

#include "util/helper_process.h"

#define READING_SPACING (5 * MICROSECOND)
#define LEAST_GROWTH MILLISECOND

enum { READINGS = 3 };

static atomic_bool has_helpers;

bool stack_readers_are_on(void) { return has_helpers && OTHER_THREADS_HAVE_FRAMES && tracer_may_use_signals(); }

static bool is_current(const struct stack_reader *reader) {
  return reader->request == reader->meter->requests && stall_meter_is_pending(reader->meter);
}

// ---- In the helper process.

struct reading {
  struct stack_reader *reader;
  VALUE thread;
  struct stall so_far;
  bool holds_off_gc;
};

// Returns a hash of what was read, or 0 if any of it is no frame.
static uint64_t read_once(VALUE thread, struct whole_stack *whole) {
  whole->depth = thread_frames(thread, WHOLE_STACK_DEPTH, whole->frames, whole->lines);
  uint64_t hash = 0;
  for (int i = 0; i < whole->depth; i++) {
    if (!RB_TYPE_P(whole->frames[i], RUBY_T_IMEMO)) return 0;
    hash = (hash ^ whole->frames[i] ^ (uint64_t)whole->lines[i] << 48) * UINT64_C(0x9E3779B97F4A7C15);
  }
  return hash;
}

static bool read_unchanging(VALUE thread, struct whole_stack *whole) {
  uint64_t first = read_once(thread, whole);
  for (int i = 1; i < READINGS && first; i++) {
    for (int64_t until = monotonic_now() + READING_SPACING; monotonic_now() < until;) continue;
    if (read_once(thread, whole) != first) return false;
  }
  return first;
}

static bool are_equal(const struct captured_stack *a, const struct captured_stack *b) {
  return a->depth == b->depth && memcmp(a->frames, b->frames, (size_t)a->depth * sizeof *a->frames) == 0 &&
         memcmp(a->lines, b->lines, (size_t)a->depth * sizeof *a->lines) == 0;
}

// Where a call ended between two readings. If only one found the holder blocked, the blocking is that call's and the
// computing the other's. Otherwise each gets half.
static struct stall between(const struct stall *last, const struct stall *next) {
  if (last->ended_blocked && !next->ended_blocked) return (struct stall){last->computing, next->blocked};
  if (next->ended_blocked && !last->ended_blocked) return (struct stall){next->computing, last->blocked};
  return (struct stall){(last->computing + next->computing) / 2, (last->blocked + next->blocked) / 2};
}

// The holder may be using the parts up to `count`, so a new one is counted only once it is complete.
static void add_reading(struct stack_reader *reader, const struct stall *so_far) {
  int count = reader->count;
  struct stall_part part = {count ? between(&reader->at_last_reading, so_far) : (struct stall){0}, so_far->call};
  stack_shorten(&reader->scratch, &part.stack);
  reader->at_last_reading = *so_far;
  if (count && are_equal(&reader->parts[count - 1].stack, &part.stack)) return;

  if (count < MOST_STALL_PARTS) reader->parts[count] = part;
  reader->count = count + 1;
}

// With no collection, the Thread and every frame that is on its stack at any moment stay alive and in place.
static void read_stack(void *pointer) {
  struct reading *reading = pointer;
  struct stack_reader *reader = reading->reader;
  reading->holds_off_gc = stall_meters_hold_off_gc();
  if (!reading->holds_off_gc) return;

  if (is_current(reader) && read_unchanging(reading->thread, &reader->scratch) && is_current(reader)) {
    add_reading(reader, &reading->so_far);
  }
  reading->holds_off_gc = false;
  stall_meters_allow_gc();
}

// ---- On the requester.

static bool is_due(const struct stack_reader *reader, const struct stall *so_far, int64_t least) {
  if (reader->count > MOST_STALL_PARTS || so_far->computing == STALL_UNKNOWN) return false;
  if (!reader->count) return stall_length(so_far) >= least || (so_far->ended_blocked && jit_was_enabled());

  int64_t before = stall_length(&reader->at_last_reading), growth = stall_length(so_far) - before;
  return growth >= LEAST_GROWTH &&
         (growth >= before / 4 || so_far->ended_blocked != reader->at_last_reading.ended_blocked);
}

bool stack_reader_follow(struct stack_reader *reader, const struct traced_thread *holder, int64_t least) {
  if (!stack_readers_are_on() || reader->taken_in == holder_current()) return false;
  if (reader->request != reader->meter->requests) {
    reader->count = 0;
    reader->request = reader->meter->requests;
  }
  struct reading reading = {reader, holder->object, stall_meter_peek(reader->meter, holder)};
  if (!reading.thread || !is_current(reader) || !is_due(reader, &reading.so_far, least)) return false;

  helper_process_run(read_stack, &reading);
  if (reading.holds_off_gc) stall_meters_allow_gc(); // It has faulted.
  return true;
}

// ---- On the holder.

int stack_reader_take(struct stack_reader *reader) {
  reader->taken_in = holder_current();
  int count = is_current(reader) ? reader->count : 0;
  return count <= MOST_STALL_PARTS ? count : 0;
}

void stack_reader_release(struct stack_reader *reader) { reader->taken_in = 0; }

static int64_t from_to(int64_t from, int64_t to) { return to > from ? to - from : 0; }

struct stall stack_reader_share(const struct stack_reader *reader, int index, int count, const struct stall *whole) {
  const struct stall_part *part = &reader->parts[index];
  const struct stall *end = index + 1 < count ? &part[1].before : whole;
  return (struct stall){.computing = from_to(part->before.computing, end->computing),
                        .blocked = from_to(part->before.blocked, end->blocked),
                        .call = index + 1 < count ? part->call : whole->call,
                        .began_blocked = index == 0 && whole->began_blocked,
                        .ended_blocked = index + 1 == count && whole->ended_blocked};
}

// Parts are of no use after their stall, and must not keep their frames alive.
static void mark_parts(void *pointer) {
  struct stack_reader *reader = pointer;
  if (!is_current(reader) && reader->taken_in != holder_current()) reader->count = 0;
  for (int i = 0; i < reader->count && i < MOST_STALL_PARTS; i++) stack_mark(&reader->parts[i].stack);
}

void stack_reader_init(struct stack_reader *reader, const struct stall_meter *meter) {
  // Without write barriers, because a helper stores the frames.
  static const rb_data_type_t type = {"GvlTracing stalled stacks", {.dmark = mark_parts}};
  has_helpers = helper_processes_can_run();
  reader->meter = meter;
  pinned(rb_data_typed_object_wrap(0, reader, &type));
}
