// The USDT probes of the provider gvl_tracing, for outside tracers such as bpftrace. docs/probes.md is their manual.
//
// A probe is a `nop` that an ELF note describes, and a semaphore that the tracer raises while it is attached. Firing
// tests the semaphore and only then works out the arguments. It is safe on any thread, and inside any hook.
#pragma once

#include <stdint.h>

#include "probes/platform.h"
#include "util/text.h"

// Names are public: add, never rename. Every probe has the arguments `tid` and `time`.
#define THREAD_PROBE_TABLE(X)                                                                                          \
  X(thread_started, "a thread was created")                                                                            \
  X(wants_gvl, "it asked for the GVL")                                                                                 \
  X(running, "it got the GVL")                                                                                         \
  X(waiting, "it let go of the GVL")                                                                                   \
  X(thread_died, "it ended")                                                                                           \
  X(gc_enter, "it began a pause of the garbage collector")                                                             \
  X(gc_exit, "it ended that pause")

// These add `name`.
#define SPAN_PROBE_TABLE(X)                                                                                            \
  X(span_begin, "it began a span")                                                                                     \
  X(span_end, "it ended a span")

#define PROBE_SEMAPHORE(probe) gvl_tracing_##probe##_semaphore
#define PROBE_IS_WATCHED(probe) (PROBES_SUPPORTED && __builtin_expect(PROBE_SEMAPHORE(probe), 0))

// PROBE(running, tid) or PROBE(span_begin, tid, name).
#define PROBE(probe, ...) (PROBE_IS_WATCHED(probe) ? probe_fire_##probe(__VA_ARGS__) : (void)0)

#define DECLARE_PROBE(probe, ...)                                                                                      \
  extern volatile uint16_t PROBE_SEMAPHORE(probe) __attribute__((visibility("hidden")));                               \
  void probe_fire_##probe(__VA_ARGS__) __attribute__((cold));
#define DECLARE_THREAD_PROBE(probe, meaning) DECLARE_PROBE(probe, uint32_t tid)
#define DECLARE_SPAN_PROBE(probe, meaning) DECLARE_PROBE(probe, uint32_t tid, struct text name)

THREAD_PROBE_TABLE(DECLARE_THREAD_PROBE)
SPAN_PROBE_TABLE(DECLARE_SPAN_PROBE)

static inline bool probes_watch_the_gvl(void) {
  return PROBES_SUPPORTED && (PROBE_SEMAPHORE(wants_gvl) | PROBE_SEMAPHORE(running) | PROBE_SEMAPHORE(waiting));
}

static inline bool probes_watch_spans(void) { return PROBE_IS_WATCHED(span_begin) || PROBE_IS_WATCHED(span_end); }
