// Finds out where inside a C call, or a collection, the main Ractor's holder is.
//
//  1. The drain thread keeps a timer on the CPU clock of a holder that it samples (cruby/sample_requests.h).
//  2. The timer's signal runs a handler on the holder. Unless the holder stalls, collects or was last found in a C
//     method, that returns at once.
//     Otherwise it copies the registers and the stack to a slot, and pushes a record with the slot's number. It never
//     unwinds, allocates or waits, and does not call Ruby.
//  3. The drain thread unwinds the copy as it normalizes that record, so the event comes before the stall's Ruby
//     sample.
//
// A CPU timer stands still while the holder is blocked, so then the drain thread makes the copy itself. It also reads
// the holder's last branches, where the CPU records them.
#pragma once

#include "cruby/tracer.h"

struct stall_meter;

// Why sampling would fall short: each is 0 or an errno.
struct native_obstacles {
  int memory;   // The stack cannot be copied.
  int libdw;    // It cannot be unwound.
  int branches; // They cannot be recorded.
};

// The meter is the sampler's.
void native_sampler_init(const struct stall_meter *meter);

// For the main Ractor's holder, before a recording that wants native stacks. Loads libdw.
struct native_obstacles native_sampler_prepare(bool with_branches);

// For the main Ractor's holder. Installs or removes the handler, as the features in use demand.
void native_sampler_switch(bool recording);
bool native_sampler_is_on(void);

// For the holder while sampling is on, just before it records its own Ruby stack.
void native_sampler_note_sample(bool in_c_method);

// For a forked child, which has the handler, and neither the timer nor the drain thread.
void native_sampler_forget(void);

// ---- For the drain thread.

// In each round. `followed` is the holder if it is being sampled, or else NULL.
void native_sampler_poll(const struct traced_thread *followed);

// The recorder's `unwind`.
bool native_sampler_unwind(uint64_t number, struct native_sample *sample);

// As the recording ends.
void native_sampler_end(void);
