#include "cruby/sample_requests.h"

#include "cruby/native_sampler.h"

#define LONG_HOLD (10 * MILLISECOND)
#define RECENT SECOND
#define DEEP_STACK_POLL (10 * MILLISECOND)

enum { DEEP_STACK = 80, MANY_SAMPLES = ALL_SAMPLES / 5 };

struct sample_requests sample_requests;

static struct {
  int64_t last, last_contention, last_long_hold;
  hold_id hold_at_last;
} rounds;

// A stall is usually read a round after its request, which misses a short one. So while many samples meet stalls under
// a JIT, the stack is read at once, unless the job comes first.
static void read_stack_if_stalled(const struct traced_thread *holder, bool contended) {
  bool at_once =
      contended && sample_requests.stalled_share >= MANY_SAMPLES && jit_was_enabled() && stack_readers_are_on();
  int64_t until = at_once ? monotonic_now() + NOTICEABLE_STALL : 0;
  while (until && stall_meter_is_pending(&sample_requests.meter) && monotonic_now() < until) continue;
  stack_reader_follow(&sample_requests.reader, holder, at_once ? 0 : STALL_WORTH_A_STACK);
}

static void request_sample(const struct timeline *timeline, bool undecided, int64_t now) {
  if (rounds.last < tracer.recorder.rested_until) rounds.last = tracer.recorder.rested_until;
  int64_t interval = now - rounds.last;
  if (interval < REQUEST_SPACING || !tracer_is_armed()) return;

  hold_id hold = holder_current();
  bool has_lasted = hold == rounds.hold_at_last;
  rounds.last = now;
  rounds.hold_at_last = hold;

  const struct traced_thread *holder = holder_of(hold);
  // If the last holder still runs, the job records that.
  if (!holder && undecided) stall_meter_send(&sample_requests.meter);
  bool only_ticks_sample = !stall_meters_can_send();
  bool is_followed =
      holder && tracer_needs(FEATURE_STACKS) && (timeline->waiters || (has_lasted && !only_ticks_sample));
  native_sampler_poll(is_followed ? holder : NULL);
  if (!is_followed) return;

  if (sample_requests.meter.hold == hold) {
    sample_requests.last_stall = now;
  } else {
    sample_requests.requested_interval = interval;
    stall_meter_request(&sample_requests.meter, hold);
  }
  if (!only_ticks_sample && !stall_meter_send(&sample_requests.meter)) return;
  stall_meter_start(&sample_requests.meter, holder);
  if (sample_requests.meter.hold != hold || tracer.gc_pausing) return;
  stall_meter_look(&sample_requests.meter, holder);
  if (!only_ticks_sample) read_stack_if_stalled(holder, timeline->waiters);
}

static int64_t time_to_next_round(int64_t now) {
  if (!tracer_needs(FEATURE_STACKS)) return SLOW_POLL;
  if (sample_requests.usual_depth < DEEP_STACK) return USUAL_POLL;
  if (now - rounds.last_contention < RECENT && now - rounds.last_long_hold > RECENT) return SLOW_POLL;
  return now - sample_requests.last_stall < RECENT || native_sampler_is_on() ? USUAL_POLL : DEEP_STACK_POLL;
}

int64_t sample_requests_poll(const struct timeline *timeline, bool undecided) {
  int64_t now = monotonic_now();
  request_sample(timeline, undecided, now);

  const struct track *holder = timeline->holder;
  if (timeline->waiters) rounds.last_contention = now;
  if (holder && holder->state == STATE_RUNNING && now - holder->since >= LONG_HOLD) rounds.last_long_hold = now;
  return undecided ? USUAL_POLL : time_to_next_round(now);
}
