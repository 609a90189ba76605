#include "cruby/tracer.h"

#include "cruby/sampling/frames.h"
#include "cruby/gc_hooks.h"
#include "cruby/holder.h"
#include "cruby/sampling/sampler.h"
#include "cruby/spans.h"
#include "cruby/thread_hooks.h"
#include "util/output.h"

struct tracer tracer;

static void disarm(void) { tracer.armed = DISARMED; }

static const struct recorder_host host = {!EVENTS_NAME_THEIR_THREAD, sampler_watch, disarm};

// This runs before Ruby has repaired itself, and also in the child of `system`, so it only switches things off.
static void on_fork_in_child(void) {
  tracer.armed = DISARMED;
  tracer.tracking = false;
  tracer.forks++;
  tracer.freshly_forked = true;
  output_close_all_in_child();
}

// The child has one thread, so no hook is running. The parent's sinks and mender are left untouched, for good.
static void recover_from_fork(void) {
  if (!tracer.freshly_forked) return;
  tracer.freshly_forked = false;
  recorder_init(&tracer.recorder, &host);
  for (int want = 0; want < WANT_COUNT; want++) tracer.wants[want] = 0;
  thread_hooks_note_fork();
}

void tracer_init(void) {
  recorder_init(&tracer.recorder, &host);
  pthread_atfork(NULL, NULL, on_fork_in_child);
}

static void start_tracking(void) {
  if (tracer.tracking) return;
  ticks_choose_source();
  threads_forget();
  holder_forget();
  tracer.tracking = true;
  thread_hooks_install();
}

static void stop_tracking(void) {
  // A hook that cannot be removed cannot be waited for, so it keeps its seats and rings.
  if (!thread_hooks_remove()) return;
  tracer.tracking = false;
  // Another Ractor's ordinary code may be in the middle of a record, and nothing waits for that.
  if (!threads_seen_foreign()) recorder_free_rings(&tracer.recorder);
}

__attribute__((noinline)) bool tracer_shared_site_is_armed(void) { return tracer_site_is_armed(); }

static void arm(bool patch) {
  tracer.patch_wanted = patch;
  tracer.patch_error = patch ? sites_patch(true) : 0;
  tracer.armed = patch && !tracer.patch_error ? ARMED_BY_JUMP : ARMED_BY_FLAG;
}

int tracer_hold(size_t ring_bytes, bool patch, bool *started) {
  recover_from_fork();
  ticks_choose_source();
  int error = recorder_hold(&tracer.recorder, ring_bytes, started);
  if (error || !*started) return error;

  tracer.ring_bytes = ring_bytes;
  start_tracking();
  frames_forget();
  for (uint32_t seat = 1; seat < threads_seat_limit(); seat++) thread_in_seat(seat)->recorded_native_id = 0;
  arm(patch);
  tracer_settle();
  return 0;
}

void tracer_unhold(void) {
  recorder_unhold(&tracer.recorder);
  tracer_settle();
}

void tracer_want(enum want want, int change) {
  recover_from_fork();
  tracer.wants[want] += (unsigned)change;
}

void tracer_settle(void) {
  recover_from_fork();
  bool recording = !recorder_reap(&tracer.recorder);
  bool following = recording || tracer_wants(WANT_THREADS);
  bool tracking = following || tracer_wants(WANT_PROBES);

  if (tracking) start_tracking();
  holder_set_dormant(!following);
  gc_hooks_switch(tracking && (tracer_wants(WANT_GC) || tracer_wants(WANT_PROBES) || (recording && GC_HOOKS_ARE_FREE)));
  sampler_switch(recording);
  thread_hooks_follow_beginnings(tracking);
  holder_keep_ledger(tracking && tracer_wants(WANT_LEDGER));
  if (!recording) frames_forget();
  if (!recording) sites_patch(false);
  if (!tracking) spans_stop_following_fibers();
  if (!tracking) stop_tracking();
}
