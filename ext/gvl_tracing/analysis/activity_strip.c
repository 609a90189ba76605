#include "analysis/activity_strip.h"

static const unsigned char activities[STATE_COUNT] = {
    [STATE_UNKNOWN] = ACTIVITY_UNKNOWN, [STATE_STARTED] = ACTIVITY_IDLE, [STATE_WANTS_GVL] = ACTIVITY_WANTS_GVL,
    [STATE_RUNNING] = ACTIVITY_RUNNING, [STATE_GC] = ACTIVITY_GC,        [STATE_WAITING] = ACTIVITY_IDLE,
    [STATE_SLEEPING] = ACTIVITY_IDLE};

static int64_t bucket_at(struct grid grid, int64_t time) { return (time >> grid.shift) - grid.first; }
static int64_t beginning_of(struct grid grid, int64_t bucket) {
  return (grid.first + bucket) * (INT64_C(1) << grid.shift);
}

static struct grid coarsened(struct grid grid, int64_t time) {
  while (bucket_at(grid, time) >= STRIP_BUCKETS) grid = (struct grid){grid.first >> 1, grid.shift + 1};
  return grid;
}

struct grid grid_covering(int64_t began, int64_t ended) {
  return coarsened((struct grid){began, 0}, ended);
}

static void add_buckets(struct activity_strip *into, const struct activity_strip *from) {
  for (int source = 0; source < STRIP_BUCKETS; source++) {
    int64_t bucket = ((from->grid.first + source) >> (into->grid.shift - from->grid.shift)) - into->grid.first;
    if (bucket < 0 || bucket >= STRIP_BUCKETS) continue; // It is empty.
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
      into->time[bucket][activity] += from->time[source][activity];
  }
}

void activity_strip_regrid(struct activity_strip *strip, struct grid grid) {
  if (grid.first == strip->grid.first && grid.shift == strip->grid.shift) return;

  struct activity_strip coarser = {grid};
  add_buckets(&coarser, strip);
  *strip = coarser;
}

static NEVER_INLINE void add_across_buckets(struct activity_strip *strip, enum activity activity, int64_t began,
                                            int64_t ended) {
  activity_strip_regrid(strip, coarsened(strip->grid, ended));
  int64_t bucket = bucket_at(strip->grid, began);
  for (int64_t last = bucket_at(strip->grid, ended); bucket < last; bucket++) {
    int64_t boundary = beginning_of(strip->grid, bucket + 1);
    strip->time[bucket][activity] += boundary - began;
    began = boundary;
  }
  strip->time[bucket][activity] += ended - began;
}

void activity_strip_add(struct activity_strip *strip, enum state state, int64_t began, int64_t ended) {
  int64_t bucket = bucket_at(strip->grid, ended);
  if (bucket < STRIP_BUCKETS && bucket == bucket_at(strip->grid, began)) {
    strip->time[bucket][activities[state]] += ended - began;
  } else {
    add_across_buckets(strip, activities[state], began, ended);
  }
}

static int last_used_bucket(const struct activity_strip *strip) {
  static const int64_t empty[ACTIVITY_COUNT];
  int bucket = STRIP_BUCKETS - 1;
  while (bucket && memcmp(strip->time[bucket], empty, sizeof empty) == 0) bucket--;
  return bucket;
}

void activity_strip_merge(struct activity_strip *into, const struct activity_strip *from) {
  struct grid grid = coarsened(into->grid, beginning_of(from->grid, last_used_bucket(from)));
  while (grid.shift < from->grid.shift) grid = (struct grid){grid.first >> 1, grid.shift + 1};
  activity_strip_regrid(into, grid);
  add_buckets(into, from);
}
