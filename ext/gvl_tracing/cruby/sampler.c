#include "cruby/sampler.h"

#include "cruby/spans.h"
#include "cruby/stall_meter.h"
#include "model/symbols.h"

#define REQUEST_SPACING (3 * MILLISECOND)
#define LONGEST_INTERVAL (20 * MILLISECOND) // After a longer silence, a sample does not stand for all of it.
#define NOTICEABLE_STALL (100 * MICROSECOND)
#define STALL_WORTH_A_STACK MILLISECOND
#define DESCHEDULING_WORTH_A_SAMPLE MILLISECOND

// A stack costs about a microsecond a frame, since it is out of the cache, and Rails' have some 170. So each frame has
// to stand for this much time in brief holds, or in pauses.
#define BRIEF_HOLDS_PER_FRAME (200 * MICROSECOND)
#define PAUSES_PER_FRAME (30 * MICROSECOND)
#define FEWEST_PAUSES_PER_SAMPLE (200 * MICROSECOND)

#define LONG_HOLD (10 * MILLISECOND)
#define RECENT SECOND

enum {
  DEEP_STACK = 80,
  METHOD_LIMIT = 512,
  PATH_LIMIT = 1024,
  REST_FACTOR = 20,
  DEFINITION_BYTES = 2 * 1024 * 1024, // The drain thread keeps a copy of each definition until the ids start again.
};

// The frames are Ruby objects: keep this on the machine stack, or mark them. A Fixnum is a frame of KERNEL_PATH, and
// holds a value of os_thread_blocking_call.
struct captured_stack {
  int depth;
  VALUE frames[STACK_MAX_DEPTH];
  int lines[STACK_MAX_DEPTH];
};

static struct {
  struct stall_meter meter;
  _Atomic int64_t requested_interval; // From the round before the pending request's.
  bool following_ticks;

  // The drain thread's.
  int64_t last_round, last_contention, last_long_hold;
  hold_id hold_at_last_round;

  // The holder's.
  atomic_int usual_depth; // The last stack's. The drain thread reads it too.
  hold_id last_sampled_hold;
  int64_t unsampled_brief_holds, unsampled_pauses;

  // The holder's: its clocks at its last sample.
  struct {
    hold_id hold;
    int64_t off_cpu, sleeps;
  } last;

  // The holder's: the stack of a GC pause, kept until a job can name its frames.
  hold_id paused_hold;
  struct captured_stack paused_stack;
} sampler;

// ---- Requesting samples, on the drain thread.

static void request_sample(const struct timeline *timeline, bool undecided, int64_t now) {
  int64_t interval = now - sampler.last_round;
  if (interval < REQUEST_SPACING || !tracer_is_armed()) return;

  hold_id hold = holder_current();
  bool has_lasted = hold == sampler.hold_at_last_round;
  sampler.last_round = now;
  sampler.hold_at_last_round = hold;

  const struct traced_thread *holder = holder_of(hold);
  if (!holder && undecided) stall_meter_send(&sampler.meter); // If the last holder still runs, the job records that.
  if (!holder || !tracer_needs(FEATURE_STACKS)) return;
  bool only_ticks_sample = !stall_meters_can_send();
  if (!timeline->waiters && (!has_lasted || only_ticks_sample)) return;

  if (sampler.meter.hold != hold) {
    sampler.requested_interval = interval;
    stall_meter_request(&sampler.meter, hold);
  }
  if (!only_ticks_sample && !stall_meter_send(&sampler.meter)) return;
  stall_meter_start(&sampler.meter, holder);
  if (sampler.meter.hold == hold && !tracer.gc_pausing) stall_meter_look(&sampler.meter, holder);
}

bool sampler_poll(const struct timeline *timeline, bool undecided) {
  int64_t now = monotonic_now();
  request_sample(timeline, undecided, now);

  const struct track *holder = timeline->holder;
  if (timeline->waiters) sampler.last_contention = now;
  if (holder && holder->state == STATE_RUNNING && now - holder->since >= LONG_HOLD) sampler.last_long_hold = now;
  bool holds_are_brief = now - sampler.last_contention < RECENT && now - sampler.last_long_hold > RECENT;
  bool skips_most_samples = holds_are_brief && sampler.usual_depth >= DEEP_STACK;
  return !undecided && (skips_most_samples || !tracer_needs(FEATURE_STACKS));
}

// ---- Recording a stack. A frame's text goes through the ring once, under an id that later samples use.
//
// Naming a frame costs far more than finding its id, so ids are cached by the frame's address. The cache marks no
// frame: that would keep its class alive, and a singleton class's object. So an entry is dropped once the collector may
// have freed or moved its frame, and given the address to another:
//
//  - Any collection may free a young frame. Only a major one frees an old frame, or moves any. An application's frames
//    are nearly all old, so they are named again only after a major collection.
//  - A collection is counted as it begins, but incremental marking lets the program run on. A frame that is cached
//    meanwhile can still die in that collection, so the end of marking counts as another one.
//  - Lazy sweeping frees only what was dead when marking ended, and such a frame is on no stack.
//
// The collector's own counters are read for each sample, so none of this depends on the GC hooks.

struct id_cache {
  struct map ids; // By address.
  size_t epoch;   // Of the collector, when the entries were last known to be valid.
};

static struct {
  struct id_cache young, old;
  uint32_t last_id;
  size_t defined_bytes;
  int64_t resume_at;
  VALUE major_gc_count, state, marking; // Static symbols.
} frames;

void sampler_forget_frames(void) {
  map_free(&frames.young.ids);
  map_free(&frames.old.ids);
  frames.last_id = 0;
  frames.defined_bytes = 0;
}

static void expire(struct id_cache *cache, size_t collections_begun, bool marking) {
  size_t epoch = 2 * collections_begun - marking;
  if (cache->epoch != epoch) map_free(&cache->ids);
  cache->epoch = epoch;
}

// Once for a stack is enough, although naming its frames may collect: they are all pinned until it is recorded.
static void drop_stale_ids(void) {
  bool marking = rb_gc_latest_gc_info(frames.state) == frames.marking;
  expire(&frames.young, rb_gc_count(), marking);
  expire(&frames.old, rb_gc_stat(frames.major_gc_count), marking);
}

static size_t copy_string(char *destination, size_t room, VALUE string) {
  if (!RB_TYPE_P(string, T_STRING)) return 0;
  size_t size = text_copy_valid(destination, room, (struct text){RSTRING_PTR(string), (size_t)RSTRING_LEN(string)});
  RB_GC_GUARD(string);
  return size;
}

// Nil for a method written in C. Evaluated code has no absolute path.
static VALUE path_of(VALUE frame) {
  VALUE path = rb_profile_frame_path(frame);
  VALUE absolute = NIL_P(path) ? Qnil : rb_profile_frame_absolute_path(frame);
  return NIL_P(absolute) ? path : absolute;
}

static struct text kernel_frame_name(int call) {
  struct text name = call == NOT_BLOCKED ? kind_names[KIND_DESCHEDULED] : system_call_name(call);
  return name.size ? name : kind_names[KIND_BLOCKED];
}

// Returns the frame's new id, or 0 when the definition could not be recorded.
static NEVER_INLINE uint32_t define(const struct traced_thread *thread, VALUE frame) {
  struct {
    struct named_payload head;
    char text[METHOD_LIMIT + PATH_LIMIT];
  } definition;
  size_t method_size, path_size;
  if (FIXNUM_P(frame)) {
    method_size = text_copy_valid(definition.text, METHOD_LIMIT, kernel_frame_name(FIX2INT(frame)));
    path_size = text_copy_valid(definition.text + method_size, PATH_LIMIT, KERNEL_PATH);
  } else {
    method_size = copy_string(definition.text, METHOD_LIMIT, rb_profile_frame_full_label(frame));
    path_size = copy_string(definition.text + method_size, PATH_LIMIT, path_of(frame));
  }
  definition.head = (struct named_payload){frames.last_id + 1, method_size};

  struct text payload = {(const char *)&definition, sizeof definition.head + method_size + path_size};
  if (!tracer_record_payload(thread, RECORD_FRAME, 0, cycles_now(), payload)) return 0;
  frames.defined_bytes += payload.size;
  return ++frames.last_id;
}

// Returns 0 when the frame needed a definition, and that could not be recorded.
static uint32_t id_of(const struct traced_thread *thread, VALUE frame) {
  void *cached = map_get(&frames.old.ids, frame);
  if (!cached) cached = map_get(&frames.young.ids, frame);
  if (cached) return (uint32_t)(uintptr_t)cached;

  struct id_cache *cache = FIXNUM_P(frame) || object_is_old(frame) ? &frames.old : &frames.young;
  uint32_t id = define(thread, frame);
  if (id) map_put(&cache->ids, frame, (void *)(uintptr_t)id); // Without memory, it is defined again next time.
  return id;
}

// Allocates strings for new frames, so it is not for thread or GC hooks. Calls no Ruby method.
static void push_sample(const struct traced_thread *thread, const struct captured_stack *stack,
                        const struct sample *sample) {
  bool is_full = frames.last_id + STACK_MAX_DEPTH >= FRAME_IDS || frames.defined_bytes >= DEFINITION_BYTES;
  if (is_full) sampler_forget_frames();
  drop_stale_ids();

  struct {
    struct sample_payload head;
    struct stack_entry entries[STACK_MAX_DEPTH];
  } payload;
  payload.head = (struct sample_payload){sample->interval, sample->stall};
  for (int i = 0; i < stack->depth; i++) {
    uint32_t line = stack->lines[i] > 0 ? (uint32_t)stack->lines[i] : 0;
    payload.entries[i] = (struct stack_entry){id_of(thread, stack->frames[i]), line};
    if (!payload.entries[i].frame_id) return;
  }
  size_t size = sizeof payload.head + (size_t)stack->depth * sizeof *payload.entries;
  tracer_record_payload(thread, RECORD_SAMPLE, sample->kind | (sample->late ? SAMPLE_IS_LATE : 0), cycles_now(),
                        (struct text){(const char *)&payload, size});
}

// Under GC.stress every name that is made collects, which expires the cache and asks for another sample. So sampling
// rests after such a sample, or it would never end.
static void record_sample(const struct traced_thread *thread, const struct captured_stack *stack,
                          const struct sample *sample) {
  int64_t began = monotonic_now();
  if (stack->depth <= 0 || began < frames.resume_at) return;

  size_t collections = rb_gc_count();
  push_sample(thread, stack, sample);
  if (rb_gc_count() - collections > 1) frames.resume_at = began + REST_FACTOR * (monotonic_now() - began);
}

// ---- Taking samples, on the holder.

static bool ends_in_c_method(const struct captured_stack *stack) {
  return stack->depth > 0 && NIL_P(rb_profile_frame_path(stack->frames[0]));
}

// A JIT can be enabled at any time. Calling its `enabled?` would check for interrupts, and a job swallows exceptions.
static bool jit_is_enabled(void) { return description_mentions("JIT"); }

// Skips most first samples of a hold, and adds their intervals to the next one that is taken. On average each line
// still gets its share of the time. A stall, and every later sample of the same hold, is always taken.
static bool is_worth_a_stack(int64_t *interval, const struct stall *stall) {
  bool is_first_of_hold = sampler.last_sampled_hold != holder_current();
  sampler.last_sampled_hold = holder_current();
  if (!is_first_of_hold || stall->computing == STALL_UNKNOWN) return true;
  if (stall->computing + stall->blocked >= STALL_WORTH_A_STACK) return true;

  sampler.unsampled_brief_holds += *interval;
  if (sampler.unsampled_brief_holds < sampler.usual_depth * BRIEF_HOLDS_PER_FRAME) return false;
  *interval = sampler.unsampled_brief_holds;
  sampler.unsampled_brief_holds = 0;
  return true;
}

static void take_stack(struct captured_stack *stack) {
  stack->depth = rb_profile_frames(0, STACK_MAX_DEPTH, stack->frames, stack->lines);
  sampler.usual_depth = stack->depth;
}

// The time off the CPU that was not blocked. A holder that is descheduled in Ruby code has mostly no request pending,
// so this counts from its last sample where it can. That is ruled out by a sleep which may have fitted between two
// looks.
static int64_t measure_descheduling(const struct traced_thread *thread, const struct stall *stall, bool at_tick) {
  if (!thread->has_cpu_clock) return 0;
  int64_t off_cpu = stall_off_cpu_clock(nanoseconds_on(thread->cpu_clock)), sleeps = os_thread_own_sleeps();
  bool same_hold = sampler.last.hold == holder_current();
  bool slept = same_hold ? sleeps != sampler.last.sleeps : stall->call != NOT_BLOCKED;
  int64_t descheduled = (same_hold ? off_cpu - sampler.last.off_cpu : stall->off_cpu) - stall->blocked;
  sampler.last.hold = holder_current();
  sampler.last.off_cpu = off_cpu;
  sampler.last.sleeps = sleeps;
  bool was_stopped = !at_tick && stall->call == NOT_BLOCKED && descheduled > LONGEST_INTERVAL; // With the drain thread.
  return sleeps >= 0 && (!slept || was_stopped) ? descheduled : 0;
}

// This and the next are out of line, so that the usual sample needs less of a fiber's stack.
static NEVER_INLINE void record_descheduling(const struct traced_thread *thread, int64_t time) {
  struct captured_stack stack = {.depth = 1, .frames = {INT2FIX(NOT_BLOCKED)}};
  record_sample(thread, &stack, &(struct sample){KIND_DESCHEDULED, .interval = time});
}

static NEVER_INLINE void record_blocking(const struct traced_thread *thread, const struct captured_stack *stack,
                                         const struct stall *stall, int64_t before_request) {
  int kept = stack->depth < STACK_MAX_DEPTH ? stack->depth : STACK_MAX_DEPTH - 1;
  struct captured_stack in_call = {.depth = kept + 1, .frames = {INT2FIX(stall->call)}};
  memcpy(in_call.frames + 1, stack->frames, (size_t)kept * sizeof *stack->frames);
  memcpy(in_call.lines + 1, stack->lines, (size_t)kept * sizeof *stack->lines);
  struct sample sample = {KIND_BLOCKED, jit_is_enabled(), before_request + stall->blocked, stall->blocked};
  record_sample(thread, &in_call, &sample);
}

// A job runs at the first check after the request, so its delay is the stall. A tick comes in its own time, so
// its delay is only an upper bound, and the stack must agree before a C call is blamed.
static void record_computing(const struct traced_thread *thread, const struct captured_stack *stack, int64_t delay,
                             int64_t interval, bool at_tick) {
  struct sample sample = {KIND_RUBY, .interval = interval};
  sample.late = (at_tick || delay == STALL_UNKNOWN || delay > NOTICEABLE_STALL) && jit_is_enabled();
  bool may_be_c_call = sample.late || ends_in_c_method(stack);
  if (delay > 2 * SCHEDULER_TICK && (may_be_c_call || !at_tick)) {
    sample.kind = KIND_C_CALL;
  } else if (may_be_c_call && (delay == STALL_UNKNOWN || SCHEDULER_TICK > LONGEST_INTERVAL)) {
    sample.kind = KIND_UNKNOWN;
  }
  if (delay != STALL_UNKNOWN && (sample.kind == KIND_C_CALL || !at_tick)) {
    sample.stall = delay;
    sample.interval = delay + (at_tick ? 0 : sample.interval);
  }
  record_sample(thread, stack, &sample);
}

// The time before the request goes to whatever the holder was found doing then: blocking, or computing.
static void take_sample(const struct traced_thread *thread, bool at_tick) {
  int64_t since_last_round = sampler.requested_interval;
  int64_t interval = at_tick                               ? SCHEDULER_TICK
                     : since_last_round < LONGEST_INTERVAL ? since_last_round
                                                           : LONGEST_INTERVAL;
  bool was_requested = stall_meter_is_pending(&sampler.meter);
  struct stall stall = {STALL_UNKNOWN, .call = NOT_BLOCKED};
  if (was_requested) stall = stall_meter_finish(&sampler.meter, thread);
  if (!thread->has_cpu_clock) stall.computing = STALL_UNKNOWN; // By wall time, a pause by the OS looks like a stall.
  int64_t descheduled = measure_descheduling(thread, &stall, at_tick);
  if (descheduled >= DESCHEDULING_WORTH_A_SAMPLE) record_descheduling(thread, descheduled);
  if (!at_tick && !is_worth_a_stack(&interval, &stall)) return;

  struct captured_stack stack;
  take_stack(&stack);
  // A tick from before a blocking call belongs to an earlier hold, and would blame that call.
  if (TICKS_OUTLAST_BLOCKING_CALLS && !was_requested && ends_in_c_method(&stack)) return;

  bool blocked = stall.blocked || stall.began_blocked;
  if (at_tick) blocked = stall.blocked && stall.ended_blocked && ends_in_c_method(&stack);
  if (blocked && stall.began_blocked) {
    record_blocking(thread, &stack, &stall, stall.blocked && since_last_round > interval ? since_last_round : interval);
    if (stall.computing > REQUEST_SPACING && !at_tick) record_computing(thread, &stack, stall.computing, 0, at_tick);
    return;
  }
  if (blocked) record_blocking(thread, &stack, &stall, 0);
  record_computing(thread, &stack, stall.computing, interval, at_tick);
}

void sampler_note_pause(int64_t pause) {
  if (!tracer_is_armed() || !tracer_needs(FEATURE_STACKS)) return;
  sampler.unsampled_pauses += pause;
  if (sampler.unsampled_pauses < FEWEST_PAUSES_PER_SAMPLE) return;
  if (sampler.unsampled_pauses < sampler.usual_depth * PAUSES_PER_FRAME) return;

  if (sampler.paused_hold != holder_current()) take_stack(&sampler.paused_stack);
  sampler.paused_hold = holder_current();
  postponed_job_request(&sampler.meter.job);
}

static void record_pause(const struct traced_thread *thread) {
  // Naming its frames may collect, and take the next pause's stack.
  struct captured_stack stack = sampler.paused_stack;
  struct sample sample = {KIND_GC, .interval = sampler.unsampled_pauses};
  bool same_hold = sampler.paused_hold == holder_current();
  sampler.paused_hold = 0;
  sampler.paused_stack.depth = 0;
  sampler.unsampled_pauses = 0;
  if (same_hold) record_sample(thread, &stack, &sample);
}

// Jobs belong to the whole VM, so any thread may run this, and long after it was requested.
static void run_job(void *unused) {
  struct traced_thread *thread = tracer_is_armed() ? holder_confirm() : NULL;
  if (!thread || thread->ractor_kind != RACTOR_MAIN) return;

  spans_restate_after_loss(thread);
  if (sampler.paused_hold) record_pause(thread);
  if (stall_meter_is_pending(&sampler.meter) && stall_meters_can_send()) take_sample(thread, false);
}

// Ruby calls this where it checks for interrupts, so it may allocate.
static void on_tick(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE klass) {
  struct traced_thread *thread = tracer_is_armed() ? holder_confirm() : NULL;
  if (!thread) return;
  spans_restate_after_loss(thread);

  // Jobs run before ticks, so a request that is still pending was lost: from Thread.new to the next switch, Ruby
  // delivers requests to the new thread.
  bool no_job_comes =
      !stall_meters_can_send() || tracer.recorder.in_long_sleep || stall_meter_is_pending(&sampler.meter);
  if (tracer_needs(FEATURE_STACKS) && no_job_comes) take_sample(thread, true);
  recorder_wake(&tracer.recorder);
  tracer_record(thread, RECORD_TICK, 0, cycles_now());
}

void sampler_switch(bool recording) {
  if (recording == sampler.following_ticks) return;
  sampler.following_ticks = recording;
  sampler.usual_depth = 0;
  sampler.unsampled_brief_holds = 0;
  sampler.last.hold = 0;
  sampler.paused_hold = 0;
  sampler.paused_stack.depth = 0;
  if (recording) rb_add_event_hook(on_tick, RUBY_INTERNAL_EVENT_SWITCH, Qnil);
  if (!recording) rb_remove_event_hook(on_tick);
}

// Another Ractor may have taken the job. A stack is of no use after its hold, and must not keep its frames alive.
static void mark_paused_stack(void *unused) {
  if (sampler.paused_hold != holder_current()) sampler.paused_stack.depth = 0;
  for (int i = 0; i < sampler.paused_stack.depth; i++) rb_gc_mark(sampler.paused_stack.frames[i]);
}

void sampler_init(void) {
  // Without write barriers, because the stack is taken during a collection.
  static const rb_data_type_t type = {"GvlTracing paused stack", {.dmark = mark_paused_stack}};
  pinned(rb_data_typed_object_wrap(0, &sampler.paused_stack, &type));
  sampler.meter.job = postponed_job_new(run_job);
  frames.major_gc_count = ID2SYM(rb_intern("major_gc_count"));
  frames.state = ID2SYM(rb_intern("state"));
  frames.marking = ID2SYM(rb_intern("marking"));
}
