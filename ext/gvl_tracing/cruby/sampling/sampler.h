// Finds out what the main Ractor's holder is executing, without signals.
//
// Every few milliseconds of a hold that someone waits for, or that has lasted, the drain thread puts a question to the
// holder: it asks for a postponed job. The holder answers at its next check for interrupts, with its stack. Ruby code
// answers in microseconds. A C call answers as it returns, and the CPU time until then is the length of the stall.
//
// While threads contend in brief holds with deep stacks, as in a busy Rails server, most answers would be thinned out.
// The drain thread then asks less often, until it meets a long hold.
//
// Where no job comes (on 3.2; before 4.0 once Ractors are in use; while the drain thread dozes), the scheduler's own
// tick takes the sample. That comes only while a thread waits.
#pragma once

#include "model/timeline.h"

void sampler_init(void);

// For the main Ractor's holder. The tick is followed during every recording, because it tells preemption from waiting.
void sampler_switch(bool recording);

// The recorder's `watch`, on the drain thread.
bool sampler_watch(const struct timeline *timeline, bool in_doubt);

// For the GC hook on the main Ractor's holder, as a pause of this many nanoseconds ends.
void sampler_note_pause(int64_t pause);
