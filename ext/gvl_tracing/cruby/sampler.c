#include "cruby/sampler.h"

#include <ruby/fiber/scheduler.h>

#include "cruby/descheduling.h"
#include "cruby/locks.h"
#include "cruby/native_sampler.h"
#include "cruby/sample_records.h"
#include "cruby/sample_requests.h"
#include "cruby/spans.h"

#define LONGEST_INTERVAL (20 * MILLISECOND) // After a longer silence, a sample does not stand for all of it.
#define READABLE_STALL (100 * MICROSECOND)  // A helper process takes about this long to start.
#define LONG_BLOCK (4 * MILLISECOND)        // A shorter one can fall between two samples, so it stands for others too.

// A stack costs about a microsecond a frame, since it is out of the cache, and Rails' have some 170. So each frame has
// to stand for this much time in brief holds, or in pauses.
#define BRIEF_HOLDS_PER_FRAME (200 * MICROSECOND)
#define PAUSES_PER_FRAME (30 * MICROSECOND)
#define FEWEST_PAUSES_PER_SAMPLE (200 * MICROSECOND)

enum { REMEMBERED_SAMPLES = 16 };

// Taken where nothing may be allocated, and kept until a job of the same hold can name its frames.
struct kept_stack {
  hold_id hold;
  struct captured_stack stack;
};

// The holder's.
static struct {
  bool following_ticks;
  hold_id last_sampled_hold;
  int64_t unsampled_brief_holds, unsampled_pauses;
  struct kept_stack at_pause, at_fork;
  int64_t fork_began, fork_began_by_wall; // The first is on the holder's CPU clock.
  struct stall fork;
  _Atomic uint64_t found_free_at; // In cycles. Any thread writes it, in sampler_note_ready.
} sampler;

// ---- Taking samples.

// A stall, or a part of one, and where the holder was meanwhile.
struct observation {
  const struct captured_stack *stack;
  struct stall stall;
  int64_t before; // The time before the request that it stands for too.
  bool at_tick, late, was_read, more_follow, blocks_event_loop;
};

static bool is_noticeable(const struct stall *stall) {
  return stall->computing == STALL_UNKNOWN || stall->computing > NOTICEABLE_STALL || stall->call != NOT_BLOCKED;
}

// Skips most first samples of a hold, and adds their intervals to the next one that is taken. On average each line
// still gets its share of the time. A stall, and every later sample of the same hold, is always taken.
static bool is_worth_a_stack(int64_t *interval, const struct stall *stall) {
  bool is_first_of_hold = sampler.last_sampled_hold != holder_current();
  sampler.last_sampled_hold = holder_current();
  if (!is_first_of_hold || stall->computing == STALL_UNKNOWN) return true;
  if (stall_length(stall) >= STALL_WORTH_A_STACK) return true;

  sampler.unsampled_brief_holds += *interval;
  if (sampler.unsampled_brief_holds < sample_requests.usual_depth * BRIEF_HOLDS_PER_FRAME) return false;
  *interval = sampler.unsampled_brief_holds;
  sampler.unsampled_brief_holds = 0;
  return true;
}

void sampler_note_ready(uint64_t now) {
  if (!holder_of(holder_current())) atomic_store_explicit(&sampler.found_free_at, now, memory_order_relaxed);
}

// Such a tick would blame a hold's first code for all the time that ticks stand for. To skip the start of every hold
// instead would give that code's time to the rest.
static bool is_early_tick(void) {
  if (!TICKS_COME_EARLY) return false;
  return recorder_time_between(&tracer.recorder, sampler.found_free_at, cycles_now()) < SCHEDULER_TICK * 9 / 10;
}

static void take_stack(struct captured_stack *stack) {
  stack_take(stack);
  sample_requests.usual_depth = stack->depth;
}

// Out of line, so that the usual sample needs less of a fiber's stack.
static NEVER_INLINE void record_blocking(const struct traced_thread *thread, const struct observation *seen,
                                         int64_t before) {
  const struct captured_stack *stack = seen->stack;
  int first = seen->was_read || seen->late ? 0 : stack_blocking_frame(stack), kept = stack->depth - first;
  struct captured_stack in_call = {.depth = kept + 1, .frames = {INT2FIX(seen->stall.call)}};
  memcpy(in_call.frames + 1, stack->frames + first, (size_t)kept * sizeof *stack->frames);
  memcpy(in_call.lines + 1, stack->lines + first, (size_t)kept * sizeof *stack->lines);
  int64_t blocked = seen->stall.blocked;
  struct sample sample = {KIND_BLOCKED, seen->late, before + blocked, blocked};
  sample.blocks_event_loop = seen->blocks_event_loop;
  sample.partial = seen->more_follow || blocked >= LONG_BLOCK;
  sample_record(thread, &in_call, &sample);
}

// Otherwise the time would go to the samples of other code. It is safe in a thread hook.
static void record_blocking_alone(const struct traced_thread *thread, const struct stall *stall, uint64_t now) {
  struct blocked_payload payload = {stall->blocked, stall->call};
  if (payload.time < LONG_BLOCK) return;
  tracer_record_payload(thread, RECORD_BLOCKED, 0, now, (struct text){(const char *)&payload, sizeof payload});
}

// A job runs at the first check after the request, so its delay is the stall. A tick comes in its own time, so
// its delay is only an upper bound, and the stack must agree before a C call is blamed.
static void record_computing(const struct traced_thread *thread, const struct observation *seen, int64_t before) {
  struct sample sample = {KIND_RUBY, seen->late, before, .partial = seen->more_follow, seen->blocks_event_loop};
  int64_t delay = seen->stall.computing;
  bool may_be_c_call = seen->late || stack_ends_in_c_method(seen->stack);
  if (delay > 2 * SCHEDULER_TICK && (may_be_c_call || !seen->at_tick)) {
    sample.kind = KIND_C_CALL;
  } else if (may_be_c_call && (delay == STALL_UNKNOWN || SCHEDULER_TICK > LONGEST_INTERVAL)) {
    sample.kind = KIND_UNKNOWN;
  }
  if (delay != STALL_UNKNOWN && (sample.kind == KIND_C_CALL || !seen->at_tick)) {
    sample.stall = delay;
    sample.interval = delay + (seen->at_tick ? 0 : before);
  }
  sample_record(thread, seen->stack, &sample);
}

// The time before the request goes to whatever the holder was found doing then: blocking, or computing.
static void record_observation(const struct traced_thread *thread, const struct observation *seen) {
  const struct stall *stall = &seen->stall;
  bool blocked = stall->blocked || stall->began_blocked;
  if (seen->at_tick) blocked = stall->blocked && stall->ended_blocked && stack_ends_in_c_method(seen->stack);
  if (blocked && stall->began_blocked) {
    int64_t whole_round = sample_requests.requested_interval;
    record_blocking(thread, seen, stall->blocked && whole_round > seen->before ? whole_round : seen->before);
    if (stall->computing > REQUEST_SPACING && !seen->at_tick) record_computing(thread, seen, 0);
    return;
  }
  if (blocked) record_blocking(thread, seen, 0);
  if (!blocked) record_blocking_alone(thread, stall, cycles_now());
  record_computing(thread, seen, seen->before);
}

// The same observation, with the stack that was read for one of the stall's parts.
static struct observation as_read(struct observation seen, int part) {
  seen.stack = &sample_requests.reader.parts[part].stack;
  seen.was_read = true;
  seen.late = false;
  return seen;
}

static void record_parts(const struct traced_thread *thread, const struct observation *whole, int count) {
  for (int i = 0; i < count; i++) {
    struct observation part = as_read(*whole, i);
    part.stall = stack_reader_share(&sample_requests.reader, i, count, &whole->stall);
    part.before = i ? 0 : whole->before;
    part.more_follow = i + 1 < count;
    record_observation(thread, &part);
  }
}

// A tick finds a request that was lost, so the holder may have run any code between two readings that differ. Then only
// the last part can be trusted, and it stands for the stall if that is nearly all of it.
static bool is_nearly_last_part(const struct stall *stall, int count) {
  return 10 * stall_length(&sample_requests.reader.parts[count - 1].before) <= stall_length(stall);
}

static void record_last_part(const struct traced_thread *thread, struct observation seen, int count) {
  seen = as_read(seen, count - 1);
  record_observation(thread, &seen);
}

static NEVER_INLINE void record_own_stack(const struct traced_thread *thread, struct observation seen) {
  struct captured_stack stack;
  take_stack(&stack);
  stack_add_top_line(&stack);
  // A tick from before a blocking call belongs to an earlier hold, and would blame that call.
  bool has_just_woken = seen.stall.on_cpu + seen.stall.blocked < CPU_TO_WAKE;
  if (TICKS_OUTLAST_BLOCKING_CALLS && has_just_woken && stack_ends_in_c_method(&stack)) return;

  if (native_sampler_is_on()) native_sampler_note_sample(stack_ends_in_c_method(&stack));
  seen.stack = &stack;
  record_observation(thread, &seen);
}

// Whether a scheduler's other fibers have been kept from running for long. It goes by CPU time, so that a busy machine
// does not count. Switches are followed from the first call on.
static bool blocks_event_loop(struct traced_thread *thread, const struct stall *stall) {
  if (NIL_P(rb_fiber_scheduler_current())) return false;

  spans_follow_fibers();
  bool is_same_run = thread->fiber_since && sampler.last_sampled_hold == holder_current();
  if (!is_same_run) thread->fiber_since = thread->accounted.on_cpu - stall->computing;
  return thread->accounted.on_cpu - thread->fiber_since >= LONG_FOR_A_FIBER || stall_length(stall) >= LONG_FOR_A_FIBER;
}

static void take_sample(struct traced_thread *thread, bool at_tick) {
  struct observation seen = {.stall = {STALL_UNKNOWN, .call = NOT_BLOCKED}, SCHEDULER_TICK, at_tick};
  int64_t round = sample_requests.requested_interval;
  if (!at_tick) seen.before = round < LONGEST_INTERVAL ? round : LONGEST_INTERVAL;
  int parts = stack_reader_take(&sample_requests.reader);
  if (stall_meter_is_pending(&sample_requests.meter)) seen.stall = stall_meter_finish(&sample_requests.meter, thread);
  descheduling_account_at_sample(thread, &seen.stall);

  if (stall_length(&seen.stall) >= STALL_WORTH_A_STACK) sample_requests.last_stall = monotonic_now();

  seen.blocks_event_loop = blocks_event_loop(thread, &seen.stall);
  bool may_have_moved_on = at_tick || is_noticeable(&seen.stall);
  seen.late = may_have_moved_on && jit_is_enabled();
  bool was_readable = !at_tick && seen.stall.computing > READABLE_STALL;
  sample_requests.stalled_share +=
      ((was_readable ? ALL_SAMPLES : 0) - sample_requests.stalled_share) / REMEMBERED_SAMPLES;
  bool was_read = may_have_moved_on && parts && seen.stall.computing != STALL_UNKNOWN &&
                  (!at_tick || is_nearly_last_part(&seen.stall, parts));
  if (at_tick ? !is_early_tick() : is_worth_a_stack(&seen.before, &seen.stall)) {
    if (was_read && !at_tick) record_parts(thread, &seen, parts);
    if (was_read && at_tick) record_last_part(thread, seen, parts);
    if (!was_read) record_own_stack(thread, seen);
  }
  stack_reader_release(&sample_requests.reader);
}

void sampler_note_release(const struct traced_thread *holder, uint64_t now) {
  if (!stall_meters_saw_blocking() || !stall_meter_is_pending(&sample_requests.meter)) return;
  struct stall stall = stall_meter_finish(&sample_requests.meter, holder);
  record_blocking_alone(holder, &stall, now);
}

// ---- GC pauses and forks, whose stacks are taken on the spot.

static void keep_stack(struct kept_stack *kept) {
  if (kept->hold != holder_current()) take_stack(&kept->stack);
  kept->hold = holder_current();
}

// Naming its frames may collect, and so take the next pause's stack. Hence the copy.
static NEVER_INLINE void record_kept(const struct traced_thread *thread, struct kept_stack *kept,
                                     struct sample sample) {
  struct captured_stack stack = kept->stack;
  bool same_hold = kept->hold == holder_current();
  *kept = (struct kept_stack){0};
  if (same_hold) sample_record(thread, &stack, &sample);
}

void sampler_note_pause(int64_t pause) {
  if (!tracer_is_armed() || !tracer_needs(FEATURE_STACKS)) return;
  sampler.unsampled_pauses += pause;
  if (sampler.unsampled_pauses < FEWEST_PAUSES_PER_SAMPLE) return;
  if (sampler.unsampled_pauses < sample_requests.usual_depth * PAUSES_PER_FRAME) return;

  keep_stack(&sampler.at_pause);
  postponed_job_request(&sample_requests.meter.job);
}

static void record_pause(const struct traced_thread *thread) {
  struct sample sample = {KIND_GC, .interval = sampler.unsampled_pauses};
  sampler.unsampled_pauses = 0;
  record_kept(thread, &sampler.at_pause, sample);
}

// NULL unless the caller is a holder that is being sampled. Any OS thread may fork.
static const struct traced_thread *forking_holder(void) {
  const struct traced_thread *holder = tracer_is_armed() ? holder_of(holder_current()) : NULL;
  bool is_caller = holder && holder->has_run && pthread_equal(holder->last_ran_on, pthread_self());
  return is_caller && tracer_needs(FEATURE_STACKS) && ruby_thread_has_gvl_p() && !rb_during_gc() ? holder : NULL;
}

// While the kernel copies the page tables, any thread that writes to memory may stop, the drain thread too.
static void before_fork(void) {
  if (!forking_holder()) return;
  sampler.fork_began = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
  sampler.fork_began_by_wall = monotonic_now();
}

static void after_fork_in_parent(void) {
  if (!forking_holder() || !sampler.fork_began) return;
  int64_t time = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - sampler.fork_began;
  sampler.fork_began = 0;
  if (time < STALL_WORTH_A_STACK) return;

  sampler.fork = (struct stall){time, .off_cpu = monotonic_now() - sampler.fork_began_by_wall - time, NOT_BLOCKED};
  sample_requests.meter.hold = 0; // A pending request would measure the same time again.
  keep_stack(&sampler.at_fork);
  postponed_job_request(&sample_requests.meter.job);
}

static void record_fork(struct traced_thread *thread) {
  descheduling_account_at_sample(thread, &sampler.fork);
  struct sample sample = {KIND_C_CALL, .interval = sampler.fork.computing, sampler.fork.computing};
  record_kept(thread, &sampler.at_fork, sample);
}

// ---- Ruby's calls.

// Jobs belong to the whole VM, so any thread may run this, and long after it was requested.
static void run_job(void *unused) {
  struct traced_thread *thread = tracer_is_armed() ? holder_confirm() : NULL;
  if (!thread || thread->ractor_kind != RACTOR_MAIN) return;

  spans_restate_after_loss(thread);
  if (sampler.at_pause.hold) record_pause(thread);
  if (sampler.at_fork.hold) record_fork(thread);
  if (stall_meter_is_pending(&sample_requests.meter) && stall_meters_can_send()) take_sample(thread, false);
}

// Ruby calls this where it checks for interrupts, so it may allocate.
static void on_tick(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE klass) {
  struct traced_thread *thread = tracer_is_armed() ? holder_confirm() : NULL;
  if (!thread) return;
  spans_restate_after_loss(thread);

  // Jobs run before ticks, so a request that is still pending was lost: from Thread.new to the next switch, Ruby
  // delivers requests to the new thread.
  bool no_job_comes =
      !stall_meters_can_send() || tracer.recorder.in_long_sleep || stall_meter_is_pending(&sample_requests.meter);
  if (tracer_needs(FEATURE_STACKS) && no_job_comes) take_sample(thread, true);
  recorder_wake(&tracer.recorder);
  locks_test_sleepers(thread);
  tracer_record(thread, RECORD_TICK, 0, cycles_now());
}

void sampler_switch(bool recording) {
  if (recording == sampler.following_ticks) return;
  sample_requests.usual_depth = sample_requests.stalled_share = 0;
  sampler.unsampled_brief_holds = 0;
  sampler.at_pause = sampler.at_fork = (struct kept_stack){0};
  jit_is_enabled();
  tick_hook_switch(on_tick, &sampler.following_ticks, recording);
}

// Another Ractor may have taken the job. A stack is of no use after its hold, and must not keep its frames alive.
static void mark_kept(void *pointer) {
  struct kept_stack *kept = pointer;
  if (kept->hold != holder_current()) kept->stack.depth = 0;
  stack_mark(&kept->stack);
}

void sampler_init(void) {
  // Without write barriers, because a stack may be taken during a collection.
  static const rb_data_type_t type = {"GvlTracing kept stack", {.dmark = mark_kept}};
  pinned(rb_data_typed_object_wrap(0, &sampler.at_pause, &type));
  pinned(rb_data_typed_object_wrap(0, &sampler.at_fork, &type));
  sample_requests.meter.job = postponed_job_new(run_job);
  stack_reader_init(&sample_requests.reader, &sample_requests.meter);
  native_sampler_init(&sample_requests.meter);
  pthread_atfork(before_fork, after_fork_in_parent, NULL);
}
