// The hooks around each pause of the garbage collector. They run on the collecting thread, and must not allocate.
#pragma once

#include "cruby/versions.h"

void gc_hooks_init(void);

// For the main Ractor's holder.
void gc_hooks_switch(bool on);

// While suspended they stay off, whatever is wanted. For the main Ractor.
void gc_hooks_suspend(bool suspended);
bool gc_hooks_are_suspended(void);

// Before 4.0, freeing a Ractor switches every GC hook off, in the middle of a pause. The first of these is for a thread
// hook on the main Ractor's holder, and asks for the second, which is for that holder in ordinary code.
void gc_hooks_check_for_silence(void);
void gc_hooks_revive(void);

// Nanoseconds spent in pauses so far, or -1 while the hooks are off. For any thread.
int64_t gc_hooks_total_pause(void);

// Runs `action` on any thread, and returns true, only if no pause can begin or go on until it is done. A pause waits
// for it, so it must be a few instructions. The VM's end counts as a pause that never ends.
bool gc_hooks_outside_pause(void (*action)(void));
