// What the hooks know, without waiting for the drain thread, of who holds the main Ractor's GVL.
// Only that holder changes it; the drain thread reads holder_current.
#pragma once

#include "cruby/tracer.h"

// Tells one unbroken hold from every other: a count of holds above the holder's slot number, which is 0 between holds.
typedef uint64_t hold_id;

hold_id holder_current(void);

// NULL between holds.
static inline struct traced_thread *holder_of(hold_id hold) {
  return (uint16_t)hold ? thread_in_slot((uint16_t)hold) : NULL;
}

void holder_forget(void);

// On the thread itself, as it takes its GVL and as it lets go. Either may be repeated.
void holder_arrive(struct traced_thread *thread, uint64_t now);
void holder_leave(struct traced_thread *thread, uint64_t now);

// For code that is running with a GVL: returns its thread, or NULL while hooks are inactive. If they had not seen that
// thread take the GVL, they and the recording now learn of it.
struct traced_thread *holder_confirm(void);

// Dormant hooks miss the ends of waits and holds, so waking forgets them all. The caller then takes a thread snapshot.
void holder_set_dormant(bool dormant);

// Opens or closes the live counters. Opening counts the threads that are waiting already.
void holder_keep_counters(bool wanted);
