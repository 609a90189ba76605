#include "cruby/locks.h"

#include "cruby/stacks.h"

#define KEPT_WHILE_IDLE (5 * SECOND)
#define RECENTLY_CONTENDED (10 * SECOND)

enum { KNOWN_LOCKS = 128, TESTED_SLEEPERS = 256, NAME_BYTES = 256, LOCATION_BYTES = 512, ID_BITS = 44 };

// Ruby has a lock for each file that is being loaded, but does not say which one a thread waits for.
#define REQUIRE_KEY Qtrue

// The `awaited_lock` of a sleeper with no release to record: it waits for a pool, or its lock has been released. So the
// thread hook finds the end of every sleep by one test.
#define ONLY_ASLEEP UINT64_MAX

// A lock keeps the name that it got at its first wait. While it is here it is pinned, so that its address stands for
// it.
struct known_lock {
  VALUE key; // The lock, REQUIRE_KEY or a pool's Fixnum. 0 while the entry is free.
  int64_t used_at, contended_at;
  bool may_hold_data; // A subclass's instance may, so it is let go after KEPT_WHILE_IDLE.
  uint32_t size;      // A pool's.
  size_t name_size;
  char name[NAME_BYTES];
};

// The holder's.
static struct {
  struct known_lock known[KNOWN_LOCKS];
  uint64_t salt;
  VALUE mutex_class;
  ID require, require_relative;

  // Unless EVENTS_NAME_THEIR_THREAD: the slots that may have an `awaited_lock`.
  uint16_t sleepers[TESTED_SLEEPERS];
  size_t sleeper_count;
} locks;

// A lock that has a waiter is on that thread's stack, so it keeps its address, and this id, even if its entry is gone.
static uint64_t id_of(VALUE key) { return 1 + (((key ^ locks.salt) * UINT64_C(0x9E3779B97F4A7C15)) >> (64 - ID_BITS)); }

static struct known_lock *find(VALUE key) {
  for (struct known_lock *lock = locks.known; lock < locks.known + KNOWN_LOCKS; lock++) {
    if (lock->key == key) return lock;
  }
  return NULL;
}

// A new entry replaces the least recently used, and has no name.
static struct known_lock *find_or_add(VALUE key) {
  struct known_lock *lock = find(key);
  if (!lock) {
    lock = locks.known;
    for (struct known_lock *other = lock; other < locks.known + KNOWN_LOCKS; other++) {
      if (other->used_at < lock->used_at) lock = other;
    }
    *lock = (struct known_lock){key};
  }
  lock->used_at = monotonic_now();
  return lock;
}

void locks_forget(void) {
  for (struct known_lock *lock = locks.known; lock < locks.known + KNOWN_LOCKS; lock++) lock->key = lock->used_at = 0;
  locks.sleeper_count = 0;
}

// `lock` gives the name and the size, and may be NULL. `line` is the caller's own to record, if any.
static bool record(const struct traced_thread *thread, struct lock_change change, const struct known_lock *lock,
                   enum stack_line line, uint64_t now) {
  struct {
    struct lock_payload head;
    char text[NAME_BYTES + LOCATION_BYTES];
  } payload;
  payload.head =
      (struct lock_payload){change.id, change.used, lock ? lock->size : 0, lock ? (uint32_t)lock->name_size : 0};
  if (lock) memcpy(payload.text, lock->name, lock->name_size);

  size_t size = payload.head.name_size;
  if (tracer_needs(FEATURE_STACKS)) size += stack_copy_line(payload.text + size, LOCATION_BYTES, line);
  return tracer_record_payload(thread, RECORD_LOCK, lock_detail(change.action, change.kind), now,
                               (struct text){(const char *)&payload, sizeof payload.head + size});
}

// ---- Locks

static bool is_monitor(VALUE object) {
  return RB_TYPE_P(object, T_DATA) && RTYPEDDATA_P(object) &&
         strcmp(RTYPEDDATA_TYPE(object)->wrap_struct_name, "monitor") == 0;
}

// Any class may have a method called `synchronize`, and a thread that is preempted there seems to wait in it.
static enum lock_kind identify(VALUE *key) {
  *key = rb_current_receiver();
  if (RTEST(rb_obj_is_kind_of(*key, locks.mutex_class))) return LOCK_MUTEX;
  if (is_monitor(*key)) return LOCK_MONITOR;

  ID method = 0;
  rb_frame_method_id_and_class(&method, NULL);
  *key = REQUIRE_KEY;
  return method == locks.require || method == locks.require_relative ? LOCK_REQUIRE : LOCK_NONE;
}

static void list_sleeper(const struct traced_thread *thread) {
  for (size_t i = 0; i < locks.sleeper_count; i++) {
    if (locks.sleepers[i] == thread->slot) return;
  }
  if (locks.sleeper_count < TESTED_SLEEPERS) locks.sleepers[locks.sleeper_count++] = thread->slot;
}

void locks_note_sleep(struct traced_thread *thread, enum reason reason, uint64_t now) {
  VALUE key = thread->pool;
  enum lock_kind kind = reason == REASON_MUTEX ? identify(&key) : LOCK_POOL;
  struct known_lock *lock = kind == LOCK_POOL ? find(key) : kind ? find_or_add(key) : NULL;
  if (!lock) return;

  lock->contended_at = monotonic_now();
  if (!lock->name_size && (kind == LOCK_MUTEX || kind == LOCK_MONITOR)) {
    lock->name_size = stack_copy_line(lock->name, NAME_BYTES, LINE_THAT_LOCKS);
    lock->may_hold_data = rb_class_get_superclass(RBASIC_CLASS(key)) != rb_cObject;
  }
  record(thread, (struct lock_change){LOCK_WAITS, kind, id_of(key)}, lock, LINE_TO_SHOW, now);

  thread->lock_waits.since = now;
  thread->lock_waits.is_for_pool = kind == LOCK_POOL;
  thread->awaited_lock = kind == LOCK_POOL ? ONLY_ASLEEP : id_of(key);
  if (!EVENTS_NAME_THEIR_THREAD && kind != LOCK_POOL) list_sleeper(thread);
}

static bool is_lock(uint64_t awaited) { return awaited && awaited != ONLY_ASLEEP; }

// The holder and the sleeper may both find that it was woken. Whichever replaces `awaited_lock` makes the record.
static void record_release(const struct traced_thread *holder, struct traced_thread *sleeper, enum stack_line line,
                           uint64_t now) {
  uint64_t id = sleeper->awaited_lock;
  if (!is_lock(id) || !atomic_compare_exchange_strong(&sleeper->awaited_lock, &id, ONLY_ASLEEP)) return;
  record(holder, (struct lock_change){LOCK_RELEASES, .id = id}, NULL, line, now);
}

// Thread.kill, #kill, #raise and #wakeup end a wait too. A thread that is ending has no frame.
static bool is_interrupting_a_thread(void) {
  VALUE top;
  if (rb_profile_frames(0, 1, &top, NULL) <= 0) return false;
  VALUE receiver = rb_current_receiver();
  return RTEST(RB_TYPE_P(receiver, T_CLASS) ? rb_class_inherited_p(receiver, rb_cThread)
                                            : rb_obj_is_kind_of(receiver, rb_cThread));
}

static void find_releaser(struct traced_thread *sleeper, uint64_t now) {
  const struct traced_thread *holder = holder_of(holder_current());
  if (holder && holder != sleeper && EVENTS_NAME_THEIR_THREAD) {
    bool is_waker = pthread_equal(holder->last_ran_on, pthread_self()) && !is_interrupting_a_thread();
    if (is_waker) record_release(holder, sleeper, LINE_TO_SHOW, now);
  } else if (holder && holder != sleeper && sleeper->object && rb_thread_interrupted(sleeper->object)) {
    record_release(holder, sleeper, LINE_NONE, now);
  }
}

void locks_note_wakeup(struct traced_thread *sleeper, uint64_t now) {
  if (is_lock(sleeper->awaited_lock)) find_releaser(sleeper, now);

  struct lock_waits *waits = &sleeper->lock_waits;
  *(waits->is_for_pool ? &waits->pool : &waits->lock) += (int64_t)(now - waits->since);
  sleeper->awaited_lock = 0;
}

void locks_note_interrupt(VALUE target) {
  for (size_t i = 0; i < locks.sleeper_count; i++) {
    struct traced_thread *sleeper = thread_in_slot(locks.sleepers[i]);
    uint64_t id = sleeper->awaited_lock;
    if (sleeper->object != target || !is_lock(id) || rb_thread_interrupted(target)) continue;
    atomic_compare_exchange_strong(&sleeper->awaited_lock, &id, ONLY_ASLEEP);
  }
}

// A thread with an `awaited_lock` needs the GVL to end, so its Thread is alive.
void locks_test_sleepers_now(const struct traced_thread *holder) {
  if (!locks.sleeper_count || holder_of(holder_current()) != holder) return;

  for (size_t i = 0; i < locks.sleeper_count;) {
    struct traced_thread *sleeper = thread_in_slot(locks.sleepers[i]);
    if (is_lock(sleeper->awaited_lock) && sleeper != holder && sleeper->object &&
        rb_thread_interrupted(sleeper->object)) {
      record_release(holder, sleeper, LINE_NONE, cycles_now());
    }
    if (is_lock(sleeper->awaited_lock)) {
      i++;
    } else {
      locks.sleepers[i] = locks.sleepers[--locks.sleeper_count];
    }
  }
}

// ---- Pools. Finding a line costs microseconds, so a lease has one only around contention.

static enum stack_line line_for(const struct known_lock *pool) {
  bool contended = pool && pool->contended_at && monotonic_now() - pool->contended_at < RECENTLY_CONTENDED;
  return contended ? LINE_OF_APPLICATION : LINE_NONE;
}

void pool_enter(struct traced_thread *thread, VALUE key, struct text name, uint32_t size) {
  struct known_lock *pool = find_or_add(key);
  if (!pool->name_size) pool->name_size = text_copy_valid(pool->name, NAME_BYTES, name);
  pool->size = size;
  thread->pool = key;
}

bool pool_lease(const struct traced_thread *thread) {
  const struct known_lock *pool = thread->pool ? find(thread->pool) : NULL;
  return pool && record(thread, (struct lock_change){LOCK_LEASES, LOCK_POOL, id_of(pool->key)}, pool, line_for(pool),
                        cycles_now());
}

void pool_return(const struct traced_thread *borrower, VALUE key, int64_t used) {
  enum stack_line line = borrower == holder_of(holder_current()) ? line_for(find(key)) : LINE_NONE;
  record(borrower, (struct lock_change){LOCK_RETURNS, LOCK_POOL, id_of(key), .used = used}, NULL, line, cycles_now());
}

static void mark_recent_locks(void *unused) {
  int64_t now = monotonic_now();
  for (struct known_lock *lock = locks.known; lock < locks.known + KNOWN_LOCKS; lock++) {
    if (RB_SPECIAL_CONST_P(lock->key)) continue;
    if (lock->may_hold_data && now - lock->used_at > KEPT_WHILE_IDLE) lock->key = lock->used_at = 0;
    rb_gc_mark(lock->key);
  }
}

void locks_init(void) {
  // Without write barriers, because a hook stores the locks.
  static const rb_data_type_t type = {"GvlTracing contended locks", {.dmark = mark_recent_locks}};
  pinned(rb_data_typed_object_wrap(0, &locks, &type));
  locks.salt = (uint64_t)monotonic_now(); // So that a trace does not give addresses away.
  locks.mutex_class = pinned(rb_const_get(rb_cThread, rb_intern("Mutex")));
  locks.require = rb_intern("require");
  locks.require_relative = rb_intern("require_relative");
}
