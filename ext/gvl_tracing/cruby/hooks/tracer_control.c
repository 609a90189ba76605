#include "cruby/hooks/tracer_control.h"

#include "cruby/hooks/gc_hooks.h"
#include "cruby/hooks/reasons.h"
#include "cruby/hooks/stall_watch.h"
#include "cruby/hooks/thread_hooks.h"
#include "cruby/interrupts.h"
#include "cruby/locks.h"
#include "cruby/native_sampler.h"
#include "cruby/sample_records.h"
#include "cruby/sample_requests.h"
#include "cruby/sampler.h"
#include "cruby/spans.h"
#include "cruby/stall_meter.h"
#include "util/output.h"

static bool freshly_forked; // The atfork handler has run, and the child has not yet let go of the parent's state.

static void disarm(void) { tracer.armed.state = FLAG_CLEAR; }

static void end_recording(void) {
  disarm();
  native_sampler_end();
}

static const struct recorder_host host = {PREEMPTION_IS_SILENT, sample_requests_poll, end_recording,
                                          native_sampler_unwind};

// This runs before Ruby has repaired itself, and also in the child of `system`, so it only switches things off.
static void on_fork_in_child(void) {
  disarm();
  tracer.hooks_active = false;
  tracer.forks++;
  freshly_forked = true;
  output_close_all_in_child();
}

// The child has one thread, so no hook is running. The parent's sinks and normalizer are left untouched, for good.
static void recover_from_fork(void) {
  if (!freshly_forked) return;
  freshly_forked = false;
  recorder_init(&tracer.recorder, &host);
  for (int feature = 0; feature < FEATURE_COUNT; feature++) tracer.features[feature] = 0;
  thread_hooks_note_fork();
  native_sampler_forget();
}

void tracer_init(void) {
  recorder_init(&tracer.recorder, &host);
  pthread_atfork(NULL, NULL, on_fork_in_child);
  threads_init();
  interrupts_init();
  reasons_init();
  stall_meters_init();
  gc_hooks_init();
  sample_records_init();
  locks_init();
  sampler_init();
  spans_init();
  stall_watches_init();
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

int tracer_retain(size_t ring_bytes, bool patch, bool *started) {
  recover_from_fork();
  cycles_choose_source();
  int error = recorder_retain(&tracer.recorder, ring_bytes, started);
  if (error || !*started) return error;

  tracer.ring_bytes = ring_bytes;
  activate_hooks();
  sample_records_forget_frames();
  locks_forget();
  for (uint32_t slot = 1; slot < thread_slot_limit(); slot++) thread_in_slot(slot)->recorded_os_thread_id = 0;
  patched_flag_set(&tracer.armed, patch);
  tracer_sync_hooks();
  return 0;
}

void tracer_release(void) {
  recorder_release(&tracer.recorder);
  tracer_sync_hooks();
}

void tracer_count_feature(enum feature feature, int change) {
  recover_from_fork();
  tracer.features[feature] += (unsigned)change;
}

void tracer_keep_probes(bool keep) {
  recover_from_fork();
  tracer.features[FEATURE_PROBES] = keep;
  tracer_sync_hooks();
}

void tracer_sync_hooks(void) {
  recover_from_fork();
  bool recording = !recorder_reap(&tracer.recorder);
  bool following_threads = recording || tracer_needs(FEATURE_THREADS);
  bool active = following_threads || tracer_needs(FEATURE_PROBES);
  bool gc_needed = tracer_needs(FEATURE_GC) || tracer_needs(FEATURE_PROBES);
  bool gc_useful = recording && !GC_HOOKS_SLOW_ALLOCATION; // The sampler can send requests only while they are on.

  if (active) activate_hooks();
  holder_set_dormant(!following_threads);
  gc_hooks_switch(active && (gc_needed || gc_useful));
  sampler_switch(recording);
  native_sampler_switch(recording);
  thread_hooks_follow_beginnings(active);
  holder_keep_counters(active && tracer_needs(FEATURE_COUNTERS));
  if (recording) return;

  sample_records_forget_frames();
  locks_forget();
  patch_points_set(false);
  if (active) return;

  spans_stop_following_fibers();
  deactivate_hooks();
}
