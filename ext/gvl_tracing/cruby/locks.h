// Records who waits for which lock or pool, and who ends each wait. No method of a lock is wrapped, so a lock that
// nobody waits for costs nothing. Only the main Ractor's are followed.
//
//   The lock      is the receiver of the method in which a thread goes to sleep.
//   Its releaser  is the holder on whose OS thread the sleeper's READY comes. Where the sleeper sends its own READY,
//                 it is the holder during which the sleeper's interrupt flag was set. So the flags are tested wherever
//                 the holder or its span may change.
//   A pool        is announced from Ruby (runtime/pools.rb), and a sleep on a condition is then a wait for it.
//
// Unless it says otherwise, a function is for the holder. None allocates, so the thread hook may call them.
#pragma once

#include "cruby/holder.h"

void locks_init(void);

// Lets go of the locks whose names are kept.
void locks_forget(void);

// After the record of a SUSPENDED in the VM, if its reason is REASON_MUTEX, or REASON_CONDITION in a pool.
void locks_note_sleep(struct traced_thread *thread, enum reason reason, uint64_t now);

// Before the record of a READY, on any OS thread, if the sleeper has an `awaited_lock`. Adds to its `lock_waits`.
void locks_note_wakeup(struct traced_thread *sleeper, uint64_t now);

// Before the holder raises into, kills or wakes `target`, which may be any object. The flag that this sets is then no
// sign of a release.
void locks_note_interrupt(VALUE target);

void locks_test_sleepers_now(const struct traced_thread *holder);

static inline void locks_test_sleepers(const struct traced_thread *holder) {
  if (!EVENTS_NAME_THEIR_THREAD) locks_test_sleepers_now(holder);
}

// The thread is getting a connection, until its `pool` is 0 again. `key` is a Fixnum that no other pool has.
void pool_enter(struct traced_thread *thread, VALUE key, struct text name, uint32_t size);

// The thread has got one from the pool that it entered. Returns false if that was not recorded.
bool pool_lease(const struct traced_thread *thread);

// `borrower` need not be the caller. `used` is as in struct lock_change.
void pool_return(const struct traced_thread *borrower, VALUE key, int64_t used);
