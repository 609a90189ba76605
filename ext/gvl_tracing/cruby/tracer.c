#include "cruby/tracer.h"

struct tracer tracer;

// Each patch point costs a system call to patch, so only the thread hook has its own, and the rest share this one.
static NEVER_INLINE bool is_armed(void) { return patched_flag_test(&tracer.armed); }

void tracer_record(const struct traced_thread *thread, enum record_type type, unsigned detail, uint64_t cycles) {
  if (is_armed()) recorder_push(&tracer.recorder, thread_record(thread, type, detail), cycles);
}

bool tracer_record_payload(const struct traced_thread *thread, enum record_type type, unsigned detail, uint64_t cycles,
                           struct text payload) {
  return is_armed() && recorder_push_payload(&tracer.recorder, thread_record(thread, type, detail), cycles, payload);
}

void tracer_record_lifecycle(const struct traced_thread *thread, enum record_type type, uint64_t cycles,
                             struct text payload) {
  if (is_armed()) recorder_push_lifecycle(&tracer.recorder, thread_record(thread, type, 0), cycles, payload);
}
