// The hook that CRuby calls at every change of the GVL, and the one that it calls as a thread begins.
//
// The first runs on any OS thread, often inside the scheduler's lock. So it takes no lock, formats nothing, calls no
// Ruby method and keeps errno. Only its first run on an OS thread allocates (thread-local storage) or calls the kernel.
#pragma once

#include "cruby/holder.h"

void thread_hooks_install(void);

// Waits for hooks that are running. Returns false, and does nothing, if the hook came through a fork: a thread that was
// inside any hook then still holds the lock that removal needs, for ever.
bool thread_hooks_remove(void);

void thread_hooks_note_fork(void);

// While on, each new thread of the main Ractor reports that it holds the GVL, and is named.
void thread_hooks_follow_beginnings(bool on);

// Sets the object whose `record_name` method names a beginning thread.
void thread_hooks_set_namer(VALUE namer);

// ---- What Ruby code knows of a Thread and the hooks do not. `os_thread_id` is 0 when Ruby gives none.

// For the thread snapshot. `guess` is the thread's state by Ruby's report, which is used unless it holds the GVL.
void thread_hooks_register(VALUE object, enum state guess, uint32_t os_thread_id);

void thread_hooks_record_name(VALUE object, struct text name);

// Keeps the waiting of one of the gem's threads out of all totals. Returns false if the thread has no slot yet.
bool thread_hooks_mark_own(VALUE object, uint32_t os_thread_id);
