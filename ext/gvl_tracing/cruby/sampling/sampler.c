#include "cruby/sampling/sampler.h"

#include "cruby/gc_hooks.h"
#include "cruby/holder.h"
#include "cruby/sampling/frames.h"
#include "cruby/spans.h"

#define QUESTION_SPACING (3 * MILLISECOND)
#define LONGEST_INTERVAL (20 * MILLISECOND) // After a longer silence, a sample does not stand for all of it.
#define NOTICEABLE_STALL (100 * MICROSECOND)
#define STALL_WORTH_A_STACK MILLISECOND

// A stack costs about a microsecond a frame, since it is out of the cache, and Rails' have some 170. So each frame has
// to stand for this much time in brief holds, or in pauses.
#define BRIEF_HOLDS_PER_FRAME (200 * MICROSECOND)
#define PAUSES_PER_FRAME (30 * MICROSECOND)
#define FEWEST_PAUSES_PER_SAMPLE (200 * MICROSECOND)
#define UNKNOWN (-1)

#define LONG_HOLD (10 * MILLISECOND)
#define LATELY SECOND
enum { DEEP_STACK = 80 };

// Put by the drain thread, and only while no question stands for the current hold. `hold` is written last, except that
// `cpu_time` follows the request for the job: a drain thread that is paused between them must not look like a stall.
struct question {
  _Atomic hold_id hold; // 0 once answered.
  _Atomic int64_t interval, total_pause, cpu_time;
};

static struct {
  struct postponed_job job;
  struct question question;
  bool following_ticks;

  // The drain thread's.
  int64_t last_round, last_contention, last_long_hold;
  hold_id hold_at_last_round;

  // The holder's.
  atomic_int usual_depth; // The last stack's. The drain thread reads it too.
  hold_id last_answered;
  int64_t unsampled_brief_holds, unsampled_pauses;

  // The holder's too: the stack of a pause, until a job can give its frames names.
  hold_id paused_hold;
  struct captured_stack paused_stack;
} sampler;

static int64_t cpu_time_of(const struct traced_thread *thread) {
  return thread->has_cpu_clock ? nanoseconds_on(thread->cpu_clock) : UNKNOWN;
}

static void request_job(void) { postponed_job_request(&sampler.job); }

// Ruby sets the request on its last running fiber, without a lock. Only a collection could free that fiber meanwhile.
static bool interrupt_holder(void) { return ANY_THREAD_CAN_POSTPONE && gc_hooks_outside_pause(request_job); }

static bool only_ticks_sample(void) { return !tracer_can_interrupt_holder(); }

static void question_holder(const struct timeline *timeline, bool in_doubt, int64_t now) {
  int64_t interval = now - sampler.last_round;
  if (interval < QUESTION_SPACING || !tracer_is_armed()) return;

  hold_id hold = holder_current();
  bool has_lasted = hold == sampler.hold_at_last_round;
  sampler.last_round = now;
  sampler.hold_at_last_round = hold;

  const struct traced_thread *holder = holder_of(hold);
  if (!holder && in_doubt) interrupt_holder(); // If it is running after all, the job says so.
  if (!holder || !tracer_needs(FEATURE_STACKS)) return;
  if (!timeline->waiters && (!has_lasted || only_ticks_sample())) return;

  struct question *question = &sampler.question;
  if (question->hold != hold) {
    question->cpu_time = UNKNOWN;
    question->interval = interval < LONGEST_INTERVAL ? interval : LONGEST_INTERVAL;
    question->hold = hold;
  }
  // Asked again each round, since a request is lost on a fiber that switches away before it notices.
  if ((only_ticks_sample() || interrupt_holder()) && question->cpu_time == UNKNOWN) {
    question->total_pause = gc_hooks_total_pause();
    question->cpu_time = cpu_time_of(holder);
  }
}

bool sampler_watch(const struct timeline *timeline, bool in_doubt) {
  int64_t now = monotonic_now();
  question_holder(timeline, in_doubt, now);

  const struct track *holder = timeline->holder;
  if (timeline->waiters) sampler.last_contention = now;
  if (holder && holder->state == STATE_RUNNING && now - holder->since >= LONG_HOLD) sampler.last_long_hold = now;
  bool answers_are_thinned = sampler.usual_depth >= DEEP_STACK && now - sampler.last_contention < LATELY &&
                             now - sampler.last_long_hold > LATELY;
  return !in_doubt && (answers_are_thinned || !tracer_needs(FEATURE_STACKS));
}

// Takes the question, and returns the CPU time, less GC, since it was put; 0 if the answer came before it was timed.
static int64_t take_question(const struct traced_thread *thread) {
  struct question *question = &sampler.question;
  int64_t asked_at = question->cpu_time;
  int64_t pause_when_asked = question->total_pause;
  question->hold = 0;
  if (asked_at == UNKNOWN) return thread->has_cpu_clock ? 0 : UNKNOWN;
  int64_t pause_now = gc_hooks_total_pause();
  if (pause_when_asked == UNKNOWN || pause_now == UNKNOWN) return UNKNOWN;

  int64_t stall = cpu_time_of(thread) - asked_at - (pause_now - pause_when_asked);
  return stall > 0 ? stall : 0;
}

// A JIT can be enabled at any time. Calling its `enabled?` would check for interrupts, and a job swallows exceptions.
static bool jit_is_enabled(void) { return description_mentions("JIT"); }

static bool is_asked(void) { return sampler.question.hold == holder_current(); }

// The first answer of a hold mostly passes its time on to a later such answer, which leaves every line its share.
// A stall, and a hold that lasts until the next question, always get their stack.
static bool is_worth_a_stack(struct sample *sample, int64_t delay) {
  bool is_first_answer = sampler.last_answered != holder_current();
  sampler.last_answered = holder_current();
  if (!is_first_answer || delay == UNKNOWN || delay >= STALL_WORTH_A_STACK) return true;

  sampler.unsampled_brief_holds += sample->interval;
  if (sampler.unsampled_brief_holds < sampler.usual_depth * BRIEF_HOLDS_PER_FRAME) return false;
  sample->interval = sampler.unsampled_brief_holds;
  sampler.unsampled_brief_holds = 0;
  return true;
}

static void take_stack(struct captured_stack *stack) {
  captured_stack_take(stack);
  sampler.usual_depth = stack->depth;
}

// A job is noticed at the first check after the question, so its delay is the stall. A tick comes in its own time, so
// its delay is only an upper bound, and the stack must agree before a C call is blamed.
static void take_sample(const struct traced_thread *thread, bool at_tick) {
  struct sample sample = {KIND_RUBY, .interval = at_tick ? SCHEDULER_TICK : sampler.question.interval};
  bool was_asked = is_asked();
  int64_t delay = was_asked ? take_question(thread) : UNKNOWN;
  if (!at_tick && !is_worth_a_stack(&sample, delay)) return;

  struct captured_stack stack;
  take_stack(&stack);
  // Ruby 3.2 keeps a tick through a blocking call, and notices it as that returns: in a new hold, and the wrong code.
  if (!ANY_THREAD_CAN_POSTPONE && !was_asked && captured_stack_is_in_c(&stack)) return;

  sample.late = (at_tick || delay == UNKNOWN || delay > NOTICEABLE_STALL) && jit_is_enabled();
  bool may_be_c_call = sample.late || captured_stack_is_in_c(&stack);
  if (delay > 2 * SCHEDULER_TICK && (may_be_c_call || !at_tick)) {
    sample.kind = KIND_C_CALL;
  } else if (may_be_c_call && (delay == UNKNOWN || SCHEDULER_TICK > LONGEST_INTERVAL)) {
    sample.kind = KIND_UNKNOWN;
  }
  if (delay != UNKNOWN && (sample.kind == KIND_C_CALL || !at_tick)) {
    sample.stall = delay;
    sample.interval = delay + (at_tick ? 0 : sample.interval);
  }
  frames_record_sample(thread, &stack, &sample);
}

void sampler_note_pause(int64_t pause) {
  if (!tracer_is_armed() || !tracer_needs(FEATURE_STACKS)) return;
  sampler.unsampled_pauses += pause;
  if (sampler.unsampled_pauses < FEWEST_PAUSES_PER_SAMPLE) return;
  if (sampler.unsampled_pauses < sampler.usual_depth * PAUSES_PER_FRAME) return;

  if (sampler.paused_hold != holder_current()) take_stack(&sampler.paused_stack);
  sampler.paused_hold = holder_current();
  request_job();
}

static void record_pause(const struct traced_thread *thread) {
  // Naming its frames may collect, and take the next pause's stack.
  struct captured_stack stack = sampler.paused_stack;
  struct sample sample = {KIND_GC, .interval = sampler.unsampled_pauses};
  bool same_hold = sampler.paused_hold == holder_current();
  sampler.paused_hold = 0;
  sampler.paused_stack.depth = 0;
  sampler.unsampled_pauses = 0;
  if (same_hold) frames_record_sample(thread, &stack, &sample);
}

// Jobs belong to the whole VM, so any thread may run this, and long after it was asked for.
static void run_job(void *unused) {
  struct traced_thread *thread = tracer_is_armed() ? holder_confirm() : NULL;
  if (!thread || thread->ractor_kind != RACTOR_MAIN) return;

  spans_restate_after_loss(thread);
  if (sampler.paused_hold) record_pause(thread);
  if (is_asked() && !only_ticks_sample()) take_sample(thread, false);
}

// Ruby calls this where it checks for interrupts, so it may allocate.
static void on_tick(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE klass) {
  struct traced_thread *thread = tracer_is_armed() ? holder_confirm() : NULL;
  if (!thread) return;
  spans_restate_after_loss(thread);

  // Jobs run before ticks, so a question that still stands has gone astray: from Thread.new to the next switch, Ruby
  // sends requests to the new thread.
  bool no_job_comes = only_ticks_sample() || tracer.recorder.dozing || is_asked();
  if (tracer_needs(FEATURE_STACKS) && no_job_comes) take_sample(thread, true);
  recorder_nudge(&tracer.recorder);
  tracer_record(thread, RECORD_TICK, 0, cycles_now());
}

void sampler_switch(bool recording) {
  if (recording == sampler.following_ticks) return;
  sampler.following_ticks = recording;
  sampler.usual_depth = 0;
  sampler.unsampled_brief_holds = 0;
  sampler.paused_hold = 0;
  sampler.paused_stack.depth = 0;
  if (recording) rb_add_event_hook(on_tick, RUBY_INTERNAL_EVENT_SWITCH, Qnil);
  if (!recording) rb_remove_event_hook(on_tick);
}

// Another Ractor may have taken the job. A stack is of no use after its hold, and must not keep its frames alive.
static void mark_paused_stack(void *unused) {
  if (sampler.paused_hold != holder_current()) sampler.paused_stack.depth = 0;
  captured_stack_mark(&sampler.paused_stack);
}

void sampler_init(void) {
  // Without write barriers, because the stack is taken during a collection.
  static const rb_data_type_t type = {"GvlTracing paused stack", {.dmark = mark_paused_stack}};
  rb_gc_register_mark_object(rb_data_typed_object_wrap(0, &sampler.paused_stack, &type));
  sampler.job = postponed_job_new(run_job);
}
