// Finds out what the main Ractor's holder is executing.
//
// The drain thread requests a sample (cruby/sample_requests.h), and in the stall meter's job the holder records its
// stack, and the stall. For a long stall it records the stack that was read from outside.
//
// Where no job comes, because requests cannot be sent or the drain thread is in a long sleep, the scheduler's tick
// takes the sample. That comes only while a thread waits.
#pragma once

#include "cruby/threads.h"

void sampler_init(void);

// For the main Ractor's holder. The tick is followed during every recording, because it tells preemption from waiting.
void sampler_switch(bool recording);

// For the thread hook, on any OS thread, as a thread asks for the GVL. Only where TICKS_COME_EARLY.
void sampler_note_ready(uint64_t now);

// For the thread hook, as the main Ractor's holder lets go. It may have been blocked since it last ran a job.
void sampler_note_release(const struct traced_thread *holder, uint64_t now);

// For the GC hook on the main Ractor's holder, as a pause of this many nanoseconds ends.
void sampler_note_pause(int64_t pause);
