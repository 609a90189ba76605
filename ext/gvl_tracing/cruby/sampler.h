// Finds out what the main Ractor's holder is executing.
//
// Every few milliseconds of a hold that someone waits for, or that has lasted, the drain thread requests a sample
// through a stall meter (cruby/stall_meter.h). In the meter's job the holder records its stack, and the stall. A
// long stall's stack is read from outside instead (cruby/stack_reader.h).
//
// While threads contend in brief holds with deep stacks, as in a busy Rails server, most samples would be skipped to
// save time. The drain thread then polls more slowly, until it meets a long hold.
//
// Where no job comes, because requests cannot be sent or the drain thread is in a long sleep, the scheduler's tick
// takes the sample. That comes only while a thread waits.
#pragma once

#include "model/timeline.h"

void sampler_init(void);

// For the main Ractor's holder. The tick is followed during every recording, because it tells preemption from waiting.
void sampler_switch(bool recording);

// The recorder's `poll`, on the drain thread.
bool sampler_poll(const struct timeline *timeline, bool undecided);

// For the GC hook on the main Ractor's holder, as a pause of this many nanoseconds ends.
void sampler_note_pause(int64_t pause);
