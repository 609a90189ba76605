// The hooks around each pause of the garbage collector. They run on the collecting thread, and must not allocate.
#pragma once

#include "cruby/versions.h"

void gc_hooks_init(void);

// For the main Ractor's holder.
void gc_hooks_switch(bool on);

// Where RACTORS_DISTURB_GC_HOOKS, freeing a Ractor silences the hooks. The first of these is for a thread hook on the
// main Ractor's holder. It requests a job that calls the second, which is for that holder in ordinary code.
void gc_hooks_check_for_silence(void);
void gc_hooks_revive(void);

// Where GC_HOOKS_CRASH_NEW_RACTORS, Ractor.new suspends the hooks. Nothing tells when a Ractor has finished starting,
// and any Ractor may start another, so they stay off while other Ractors live. This resumes them if the main Ractor is
// alone again. It is for that Ractor's threads, and calls a Ruby method.
void gc_hooks_resume_if_alone(void);
