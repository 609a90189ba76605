// The hook that CRuby calls at every change of the GVL, and the one that it calls as a thread begins.
//
// The first runs on any OS thread, often inside the scheduler's lock. So it takes no lock, allocates nothing,
// formats nothing, calls no Ruby method and keeps errno.
#pragma once

#include "cruby/versions.h"

void thread_hooks_install(void);

// Waits for hooks that are running. Returns false, and does nothing, if the hook came through a fork: a thread that was
// inside any hook then still holds the lock that removal needs, for ever.
bool thread_hooks_remove(void);

void thread_hooks_note_fork(void);

// While on, each new thread of the main Ractor reports that it holds the GVL, and is named.
void thread_hooks_follow_beginnings(bool on);

// Sets the object whose `record_name` method names a beginning thread.
void thread_hooks_set_namer(VALUE namer);
