// Finds out what the main Ractor's holder is executing.
//
// Every few milliseconds of a hold that someone waits for, or that has lasted, the drain thread requests a sample
// through a stall meter (cruby/stall_meter.h). In the meter's job the holder records its stack, and the stall. A
// long stall's stack is read from outside instead (cruby/stack_reader.h).
//
// Deep stacks, as in Rails, are costly, so they are sampled half as often until a stall is met. While threads contend
// in brief holds, most of those samples would be skipped, so the drain thread polls slower still until it meets a long
// hold.
//
// Where no job comes, because requests cannot be sent or the drain thread is in a long sleep, the scheduler's tick
// takes the sample. That comes only while a thread waits.
#pragma once

#include "cruby/threads.h"

void sampler_init(void);

// For the main Ractor's holder. The tick is followed during every recording, because it tells preemption from waiting.
void sampler_switch(bool recording);

// The recorder's `poll`, on the drain thread.
int64_t sampler_poll(const struct timeline *timeline, bool undecided);

// For the thread hook, as the main Ractor's holder lets go. It may have been blocked since it last ran a job.
void sampler_note_release(const struct traced_thread *holder, uint64_t now);

// For the GC hook on the main Ractor's holder, as a pause of this many nanoseconds ends.
void sampler_note_pause(int64_t pause);
