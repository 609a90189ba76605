#include "cruby/tracer.h"

#include "cruby/gc_hooks.h"
#include "cruby/holder.h"
#include "cruby/sampling/frames.h"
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
  tracer.hooks_active = false;
  tracer.forks++;
  tracer.freshly_forked = true;
  output_close_all_in_child();
}

// The child has one thread, so no hook is running. The parent's sinks and normalizer are left untouched, for good.
static void recover_from_fork(void) {
  if (!tracer.freshly_forked) return;
  tracer.freshly_forked = false;
  recorder_init(&tracer.recorder, &host);
  for (int want = 0; want < FEATURE_COUNT; want++) tracer.features[want] = 0;
  thread_hooks_note_fork();
}

void tracer_init(void) {
  recorder_init(&tracer.recorder, &host);
  pthread_atfork(NULL, NULL, on_fork_in_child);
}

static void activate_hooks(void) {
  if (tracer.hooks_active) return;
  cycles_choose_source();
  threads_forget();
  holder_forget();
  tracer.hooks_active = true;
  thread_hooks_install();
}

static void deactivate_hooks(void) {
  // A hook that cannot be removed cannot be waited for, so it keeps its slots and rings.
  if (!thread_hooks_remove()) return;
  tracer.hooks_active = false;
  // Another Ractor's ordinary code may be in the middle of a record, and nothing waits for that.
  if (!threads_seen_other_ractor()) recorder_free_rings(&tracer.recorder);
}

__attribute__((noinline)) bool tracer_shared_patch_point_is_armed(void) { return tracer_patch_point_is_armed(); }

static void arm(bool patch) {
  tracer.patch_wanted = patch;
  tracer.patch_error = patch ? patch_points_set(true) : 0;
  tracer.armed = patch && !tracer.patch_error ? ARMED_BY_JUMP : ARMED_BY_FLAG;
}

int tracer_retain(size_t ring_bytes, bool patch, bool *started) {
  recover_from_fork();
  cycles_choose_source();
  int error = recorder_retain(&tracer.recorder, ring_bytes, started);
  if (error || !*started) return error;

  tracer.ring_bytes = ring_bytes;
  activate_hooks();
  frames_forget();
  for (uint32_t slot = 1; slot < thread_slot_limit(); slot++) thread_in_slot(slot)->recorded_os_thread_id = 0;
  arm(patch);
  tracer_sync_hooks();
  return 0;
}

void tracer_release(void) {
  recorder_release(&tracer.recorder);
  tracer_sync_hooks();
}

void tracer_count_feature(enum feature want, int change) {
  recover_from_fork();
  tracer.features[want] += (unsigned)change;
}

void tracer_sync_hooks(void) {
  recover_from_fork();
  bool recording = !recorder_reap(&tracer.recorder);
  bool following = recording || tracer_needs(FEATURE_THREADS);
  bool tracking = following || tracer_needs(FEATURE_PROBES);

  if (tracking) activate_hooks();
  holder_set_dormant(!following);
  gc_hooks_switch(tracking &&
                  (tracer_needs(FEATURE_GC) || tracer_needs(FEATURE_PROBES) || (recording && GC_HOOKS_ARE_FREE)));
  sampler_switch(recording);
  thread_hooks_follow_beginnings(tracking);
  holder_keep_counters(tracking && tracer_needs(FEATURE_COUNTERS));
  if (!recording) frames_forget();
  if (!recording) patch_points_set(false);
  if (!tracking) spans_stop_following_fibers();
  if (!tracking) deactivate_hooks();
}
