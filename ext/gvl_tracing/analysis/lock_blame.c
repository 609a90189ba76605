#include "analysis/lock_blame.h"

#include <stdlib.h>

#include "analysis/aggregator_private.h"
#include "analysis/slowest.h"

// A lock while it has waiters, or a pool while it has waiters or leases.
struct contention {
  uint64_t id;
  enum lock_kind kind;
  struct text name;
  uint32_t waiters, leases, size;
  int64_t counted_until;

  // A lock's: since its last release or first wait, and the waiting from then on in this summary and in earlier ones.
  int64_t since, unblamed, unblamed_earlier;

  int64_t per_connection; // A pool's: the waiting so far, divided among its connections.
};

struct lease {
  struct contention *pool;      // NULL if there was no memory.
  uint64_t span_id;             // 0 outside spans.
  int64_t began, charged_until; // The second is a reading of `per_connection`.
  bool has_caused;
  struct parts track_at_begin;
};

static struct wait_key key_for(struct aggregator *aggregator, const struct contention *contention, enum wait_role role,
                               struct text location) {
  struct site_key site = {.location = latency_add_place(aggregator, location)};
  return (struct wait_key){contention->kind, latency_add_place(aggregator, contention->name), role,
                           .site = site.location ? summary_add_site(aggregator->summary, site) : 0};
}

static void charge_holder(struct aggregator *aggregator, struct track *track, struct span *span,
                          const struct contention *contention, struct text location, const struct wait_row *row) {
  struct wait_key key = key_for(aggregator, contention, ROLE_HOLDER, location);
  if (!span) key.thread = aggregator_holder_thread(aggregator, track);
  latency_charge(aggregator, span, key, row);
}

static struct lock_change *lease_event(const struct track *track, const struct lease *lease,
                                       const struct buffer *leases) {
  return timeline_leases(track)[lease - (const struct lease *)(const void *)leases->bytes];
}

static uint32_t connections(const struct contention *pool) {
  return pool->size > pool->leases ? pool->size : pool->leases;
}

static struct span *span_of(struct track *track, const struct lease *lease) {
  for (struct span *span = track->span; span; span = span->outer) {
    if (span->id == lease->span_id) return span;
  }
  return lease->span_id ? NULL : track->span;
}

// ---- Causes, for the slowest instances.

static void explain_pool_wait(struct aggregator *aggregator, const struct contention *pool, int64_t elapsed) {
  for (struct track *waiter = aggregator->timeline.first_track; waiter; waiter = waiter->next) {
    if (latency_of(waiter)->contention != pool) continue;

    for (struct track *borrower = aggregator->timeline.first_track; borrower; borrower = borrower->next) {
      const struct buffer *leases = &latency_of(borrower)->leases;
      FOR_EACH(const struct lease, lease, leases) {
        if (lease->pool != pool) continue;
        struct cause cause = {PART_POOL, LOCK_POOL, latency_add_place(aggregator, pool->name),
                              .time = elapsed / connections(pool)};
        cause.location = latency_add_place(aggregator, lease_event(borrower, lease, leases)->location);
        slowest_add_cause(aggregator, waiter, cause, borrower, span_of(borrower, lease));
      }
    }
  }
}

static void explain_lock_wait(struct aggregator *aggregator, const struct contention *lock, struct track *releaser,
                              struct text location) {
  struct cause cause = {PART_LOCK, lock->kind, latency_add_place(aggregator, lock->name),
                        latency_add_place(aggregator, location)};
  for (struct track *waiter = aggregator->timeline.first_track; waiter; waiter = waiter->next) {
    struct latency_track *own = latency_of(waiter);
    if (own->contention != lock) continue;

    cause.time = aggregator->timeline.now - own->unexplained_since;
    own->unexplained_since = aggregator->timeline.now;
    slowest_add_cause(aggregator, waiter, cause, releaser, releaser->span);
  }
}

// ---- Waiting

static void count_waiting(struct aggregator *aggregator, struct contention *contention) {
  int64_t elapsed = aggregator->timeline.now - contention->counted_until;
  contention->counted_until = aggregator->timeline.now;
  if (contention->kind != LOCK_POOL) {
    contention->unblamed += elapsed * contention->waiters;
  } else if (elapsed && contention->waiters && contention->leases) {
    contention->per_connection += elapsed * contention->waiters / connections(contention);
    if (aggregator->summary->slowest) explain_pool_wait(aggregator, contention, elapsed);
  }
}

// Returns NULL without memory.
static struct contention *open_contention(struct aggregator *aggregator, const struct lock_change *change) {
  struct latency *latency = &aggregator->latency;
  struct contention *contention = map_get(&latency->contentions, change->id);
  if (!contention) {
    contention = malloc(sizeof *contention);
    if (!contention || !map_put(&latency->contentions, change->id, contention)) {
      free(contention);
      return NULL;
    }
    int64_t now = aggregator->timeline.now;
    *contention = (struct contention){change->id, change->kind, .counted_until = now, .since = now};
    text_assign(&contention->name, change->name);
    latency->contended_locks += change->kind != LOCK_POOL;
    if (change->kind != LOCK_POOL) latency->latest_lock_since = now;
  }
  count_waiting(aggregator, contention);
  contention->size = change->size;
  return contention;
}

// Waiting that ended with no release, as by a timeout, is not left for a later releaser.
static void close_if_unused(struct aggregator *aggregator, struct contention *contention) {
  if (contention->waiters || contention->leases) return;
  aggregator->latency.contended_locks -= contention->kind != LOCK_POOL;
  map_remove(&aggregator->latency.contentions, contention->id);
  text_free(&contention->name);
  free(contention);
}

static void begin_wait(struct aggregator *aggregator, struct track *track, const struct lock_change *change) {
  struct latency_track *own = latency_of(track);
  own->contention = latency_is_victim(aggregator, track) ? open_contention(aggregator, change) : NULL;
  if (!own->contention) return;

  own->contention->waiters++;
  own->waiting_since = own->unexplained_since = aggregator->timeline.now;
  if (change->kind != LOCK_POOL) own->wait_was_counted = false;
}

static void charge_waiter(struct aggregator *aggregator, struct track *track) {
  struct latency_track *own = latency_of(track);
  int64_t now = aggregator->timeline.now;
  count_waiting(aggregator, own->contention);
  if (now == own->waiting_since) return;

  own->wait_so_far = (own->wait_was_counted ? own->wait_so_far : 0) + now - own->waiting_since;
  struct wait_row row = {now - own->waiting_since, .count = !own->wait_was_counted, .longest = own->wait_so_far};
  struct wait_key key = key_for(aggregator, own->contention, ROLE_WAITER, track->awaited->location);
  latency_charge(aggregator, track->span, key, &row);
  own->waiting_since = now;
  own->wait_was_counted = true;
}

void lock_blame_end_wait(struct aggregator *aggregator, struct track *track) {
  struct latency_track *own = latency_of(track);
  charge_waiter(aggregator, track);
  if (own->contention->kind != LOCK_POOL) own->wait_was_counted = false;
  own->contention->waiters--;
  close_if_unused(aggregator, own->contention);
  own->contention = NULL;
}

// ---- Locks

// All zeroes if the track no longer remembers that moment.
static struct parts parts_since(const struct aggregator *aggregator, struct track *track, int64_t since) {
  const struct latency_track *own = latency_of(track);
  struct remembered_slice slice = {part_of(track), track->since, aggregator->timeline.now, own->parts};
  for (size_t back = 1; slice.from > since && back <= own->slice_count; back++) {
    if (back > REMEMBERED_SLICES) return (struct parts){0};
    slice = own->slices[(own->slice_count - back) % REMEMBERED_SLICES];
  }
  struct parts before = {0}, parts = {0}; // A track without such a slice began later.
  if (slice.from <= since) {
    before = slice.before;
    before.time[slice.part] += (since < slice.to ? since : slice.to) - slice.from;
  }
  parts_add_growth(&parts, &before, latency_parts_now(aggregator, track));
  return parts;
}

static void release(struct aggregator *aggregator, struct track *track, const struct lock_change *change) {
  struct contention *lock = map_get(&aggregator->latency.contentions, change->id);
  if (!lock || lock->kind == LOCK_POOL) return;

  count_waiting(aggregator, lock);
  int64_t held = aggregator->timeline.now - lock->since;
  struct wait_row row = {
      lock->unblamed, lock->unblamed_earlier, 1, held, held, .doing = parts_since(aggregator, track, lock->since)};
  charge_holder(aggregator, track, track->span, lock, change->location, &row);
  if (aggregator->summary->slowest) explain_lock_wait(aggregator, lock, track, change->location);
  lock->since = aggregator->latency.latest_lock_since = aggregator->timeline.now;
  lock->unblamed = lock->unblamed_earlier = 0;
}

// ---- Pools

static void begin_lease(struct aggregator *aggregator, struct track *track, const struct lock_change *change) {
  struct latency_track *own = latency_of(track);
  if (!buffer_reserve(&own->leases, sizeof(struct lease))) aggregator->summary->failed = true;
  if (own->leases.failed) return;

  struct contention *pool = open_contention(aggregator, change);
  struct lease lease = {pool, track->span ? track->span->id : 0, aggregator->timeline.now,
                        pool ? pool->per_connection : 0, .track_at_begin = latency_parts_now(aggregator, track)};
  buffer_append(&own->leases, &lease, sizeof lease);
  if (pool) pool->leases++;
  own->wait_was_counted = false;
}

// Adds to `row` what the lease has caused since it was last charged, and charges all of that.
static void charge_lease(struct aggregator *aggregator, struct track *track, struct lease *lease, struct span *span,
                         struct text location, struct wait_row row) {
  if (!lease->pool) return;
  count_waiting(aggregator, lease->pool);
  row.time = lease->pool->per_connection - lease->charged_until;
  lease->charged_until = lease->pool->per_connection;
  lease->has_caused |= row.time > 0;
  if (row.time || (row.count && lease->has_caused)) {
    charge_holder(aggregator, track, span, lease->pool, location, &row);
  }
}

// A lease that began before the pool was contended has a line only from its return.
static void end_lease(struct aggregator *aggregator, struct track *track, const struct lock_change *change) {
  struct buffer *leases = &latency_of(track)->leases;
  if (leases->failed) return;
  struct lease *lease = (struct lease *)(void *)leases->bytes + timeline_find_lease(track, change->id);
  struct text location = lease_event(track, lease, leases)->location;

  int64_t held = aggregator->timeline.now - lease->began;
  struct wait_row row = {.count = 1, .longest = held, .held = held};
  if (change->used >= 0) row.used = change->used < held ? change->used : held;
  if (change->used >= 0) row.held_with_known_use = held;
  parts_add_growth(&row.doing, &lease->track_at_begin, latency_parts_now(aggregator, track));
  charge_lease(aggregator, track, lease, span_of(track, lease), location.size ? location : change->location, row);
  if (aggregator->summary->slowest && lease->has_caused && !location.size) {
    slowest_locate_lease(aggregator, track, lease->began, latency_add_place(aggregator, change->location));
  }

  struct contention *pool = lease->pool;
  buffer_remove(leases, lease, sizeof *lease);
  if (!pool) return;
  pool->leases--;
  close_if_unused(aggregator, pool);
}

void lock_blame_observe_span(struct aggregator *aggregator, struct track *track, const struct event *event) {
  bool opens = event->type == EVENT_SPAN_OPEN;
  struct span *span = track->span, *before = opens ? span->outer : span;
  if (!opens && latency_of(track)->contention) charge_waiter(aggregator, track); // The trace ends, or events are lost.
  if (!latency_of(track)->contention) latency_of(track)->wait_was_counted = false;
  if (!opens && event->span.end == SPAN_PAUSED) return;

  struct buffer *leases = &latency_of(track)->leases;
  FOR_EACH(struct lease, lease, leases) {
    if (lease->span_id && (opens || lease->span_id != span->id)) continue;
    charge_lease(aggregator, track, lease, before, lease_event(track, lease, leases)->location, (struct wait_row){0});
    if (lease->span_id) lease->span_id = span->outer ? span->outer->id : 0;
  }
}

void lock_blame_observe(struct aggregator *aggregator, struct track *track, const struct lock_change *change) {
  switch (change->action) {
    case LOCK_WAITS: begin_wait(aggregator, track, change); break;
    case LOCK_RELEASES: release(aggregator, track, change); break;
    case LOCK_LEASES: begin_lease(aggregator, track, change); break;
    case LOCK_RETURNS: end_lease(aggregator, track, change); break;
    default: break;
  }
}

void lock_blame_cut(struct aggregator *aggregator) {
  for (struct track *track = aggregator->timeline.first_track; track; track = track->next) {
    struct latency_track *own = latency_of(track);
    if (own->contention) {
      charge_waiter(aggregator, track);
      own->contention->unblamed_earlier += own->contention->unblamed;
      own->contention->unblamed = 0;
    }
    FOR_EACH(struct lease, lease, &own->leases) {
      charge_lease(aggregator, track, lease, span_of(track, lease), lease_event(track, lease, &own->leases)->location,
                   (struct wait_row){0});
    }
  }
}
