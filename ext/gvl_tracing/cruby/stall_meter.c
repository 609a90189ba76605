#include "cruby/stall_meter.h"

#include <sched.h>

#define NOTABLE_BLOCKING (5 * MILLISECOND)

static struct {
  atomic_uint holding_off_gc; // Threads between stall_meters_hold_off_gc and stall_meters_allow_gc.
  atomic_bool vm_ending;
  _Atomic hold_id blocked_hold;        // The last in which the holder was blocked for NOTABLE_BLOCKING.
  _Atomic int64_t blocked_at;          // When a look last found a holder blocked.
  _Atomic int64_t gc_time, gc_off_cpu; // The main Ractor's pauses, on the CPU and off it.
  int64_t pause_began;                 // STALL_UNKNOWN for another Ractor's pause.
  int64_t pause_began_by_wall;
  VALUE time_symbol;
} meters;

void stall_meter_request(struct stall_meter *meter, hold_id hold) {
  meter->at_start.cpu = STALL_UNKNOWN;
  meter->looks.any = false;
  meter->requests++;
  meter->hold = hold;
}

// The caller counts itself and then reads `gc_pausing`, while a pause sets that flag and then waits for the count. Both
// are sequentially consistent, so at least one side sees the other.
bool stall_meters_hold_off_gc(void) {
  meters.holding_off_gc++;
  bool held_off = tracer.gc_hooks_on && !tracer.gc_pausing && !meters.vm_ending && stall_meters_can_send();
  if (!held_off) meters.holding_off_gc--;
  return held_off;
}

void stall_meters_allow_gc(void) { meters.holding_off_gc--; }

static void wait_until_gc_is_allowed(void) {
  while (meters.holding_off_gc) sched_yield();
}

// Ruby sets the request on its last running fiber, without a lock, and a collection could free that fiber meanwhile.
bool stall_meter_send(const struct stall_meter *meter) {
  if (!stall_meters_hold_off_gc()) return false;
  postponed_job_request(&meter->job);
  stall_meters_allow_gc();
  return true;
}

int64_t stall_off_cpu_clock(int64_t cpu) { return monotonic_now() - cpu - meters.gc_off_cpu; }

// rb_gc_stat only reads a field, once a first call has made its symbols.
static void read_clocks(const struct stall_meter *meter, const struct traced_thread *holder,
                        struct stall_clocks *clocks) {
  bool reads_gc_stat = GC_HOOKS_CRASH_NEW_RACTORS && meter->may_read_gc_stat;
  clocks->gc_stat = reads_gc_stat ? (int64_t)rb_gc_stat(meters.time_symbol) * MILLISECOND : STALL_UNKNOWN;
  clocks->gc = tracer.gc_hooks_on ? meters.gc_time : STALL_UNKNOWN;
  int64_t cpu = cpu_clock_read(holder->cpu_clock);
  clocks->off_cpu = stall_off_cpu_clock(cpu);
  clocks->cpu = cpu;
}

void stall_meter_start(struct stall_meter *meter, const struct traced_thread *holder) {
  if (meter->at_start.cpu == STALL_UNKNOWN) read_clocks(meter, holder, &meter->at_start);
}

// Two readings of a CPU clock that differ spare the question whether its thread is blocked. The wall clock is read
// in between, so that a pause of the requester cannot count as the holder's.
void stall_meter_look(struct stall_meter *meter, const struct traced_thread *holder) {
  int64_t cpu = cpu_clock_read(holder->cpu_clock), off_cpu = stall_off_cpu_clock(cpu);
  bool may_be_blocked = cpu_clock_read(holder->cpu_clock) == cpu;
  int call = may_be_blocked ? os_thread_blocking_call(holder->os_thread_id, holder->cpu_clock) : NOT_BLOCKED;

  struct stall_looks *looks = &meter->looks;
  if (!looks->any) {
    looks->blocked = 0;
    looks->last_call = looks->call = NOT_BLOCKED;
    looks->first_call = call;
  }
  looks->last_step = call != NOT_BLOCKED && looks->last_call != NOT_BLOCKED ? off_cpu - looks->off_cpu : 0;
  looks->blocked += looks->last_step;
  looks->off_cpu = off_cpu;
  looks->last_call = call;
  if (call != NOT_BLOCKED) {
    looks->call = call;
    looks->cpu_when_blocked = cpu;
    meters.blocked_at = monotonic_now();
  }
  if (looks->blocked >= NOTABLE_BLOCKING) meters.blocked_hold = meter->hold;
  looks->any = true;
}

bool stall_meters_saw_blocking(void) { return meters.blocked_hold && meters.blocked_hold == holder_current(); }

int64_t stall_meters_time_without_blocking(void) { return monotonic_now() - meters.blocked_at; }

static int64_t elapsed(int64_t from, int64_t to) {
  return from == STALL_UNKNOWN || to == STALL_UNKNOWN ? STALL_UNKNOWN : to - from;
}

static int64_t within(int64_t value, int64_t most) { return value < 0 || most < 0 ? 0 : value < most ? value : most; }

// The time since the last look may include a wait for a CPU, so it adds no more than the step before it did. On a busy
// machine the last look may find the holder awake, though it has not yet run.
static void add_looks(struct stall *stall, const struct stall_looks *looks, const struct stall_clocks *now) {
  if (!looks->any) return;
  stall->blocked = within(looks->blocked + within(now->off_cpu - looks->off_cpu, looks->last_step), stall->off_cpu);
  stall->call = looks->call;
  stall->began_blocked = looks->first_call != NOT_BLOCKED;
  stall->ended_blocked = looks->last_call != NOT_BLOCKED ||
                         (looks->call != NOT_BLOCKED && now->cpu - looks->cpu_when_blocked < CPU_TO_WAKE);
}

struct stall stall_meter_peek(const struct stall_meter *meter, const struct traced_thread *holder) {
  struct stall stall = {.call = NOT_BLOCKED};
  int64_t cpu_at_start = meter->at_start.cpu, off_cpu_at_start = meter->at_start.off_cpu;
  int64_t gc_at_start = meter->at_start.gc, gc_stat_at_start = meter->at_start.gc_stat;
  if (cpu_at_start == STALL_UNKNOWN) return stall;

  struct stall_clocks now;
  read_clocks(meter, holder, &now);
  int64_t gc = elapsed(gc_at_start, now.gc);
  if (gc == STALL_UNKNOWN) gc = elapsed(gc_stat_at_start, now.gc_stat);
  // The first reading may have been behind (util/cpu_clock.h), but a thread computes no faster than time passes.
  int64_t cpu = now.cpu - cpu_at_start, wall = cpu + now.off_cpu - off_cpu_at_start;
  stall.computing = gc == STALL_UNKNOWN ? STALL_UNKNOWN : within(cpu - gc, wall - gc);
  stall.on_cpu = cpu;
  stall.off_cpu = within(wall - cpu, INT64_MAX);
  add_looks(&stall, &meter->looks, &now);
  return stall;
}

struct stall stall_meter_finish(struct stall_meter *meter, const struct traced_thread *holder) {
  struct stall stall = stall_meter_peek(meter, holder);
  meter->hold = 0;
  return stall;
}

void stall_meters_begin_pause(const struct traced_thread *collector) {
  wait_until_gc_is_allowed();
  meters.pause_began = STALL_UNKNOWN;
  if (!collector || collector->ractor_kind != RACTOR_MAIN) return;
  meters.pause_began = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
  meters.pause_began_by_wall = monotonic_now();
}

void stall_meters_end_pause(void) {
  int64_t pause = elapsed(meters.pause_began, nanoseconds_on(CLOCK_THREAD_CPUTIME_ID));
  if (pause <= 0) return;
  meters.gc_time += pause;
  meters.gc_off_cpu += monotonic_now() - meters.pause_began_by_wall - pause;
}

// The last collection fires no hook, and the VM itself is freed after it, while a recording may still be running.
static void on_last_collection(void *unused) {
  meters.vm_ending = true;
  wait_until_gc_is_allowed();
}

// Another thread may have been holding off GC at the fork.
static void on_fork_in_child(void) { meters.holding_off_gc = 0; }

void stall_meters_init(void) {
  static const rb_data_type_t type = {
      "GvlTracing exit", {.dfree = on_last_collection}, .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};
  pinned(rb_data_typed_object_wrap(0, &meters, &type));
  meters.time_symbol = ID2SYM(rb_intern("time"));
  if (GC_HOOKS_CRASH_NEW_RACTORS) rb_gc_stat(meters.time_symbol);
  pthread_atfork(NULL, NULL, on_fork_in_child);
}
