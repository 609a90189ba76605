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
  while (bucket_at(grid, time) >= LANE_BUCKETS) grid = (struct grid){grid.first >> 1, grid.shift + 1};
  return grid;
}

struct grid grid_covering(int64_t began, int64_t ended) {
  return coarsened((struct grid){began, 0}, ended);
}

static void pour(struct lane *into, const struct lane *from) {
  for (int source = 0; source < LANE_BUCKETS; source++) {
    int64_t bucket = ((from->grid.first + source) >> (into->grid.shift - from->grid.shift)) - into->grid.first;
    if (bucket < 0 || bucket >= LANE_BUCKETS) continue; // It is empty.
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
      into->time[bucket][activity] += from->time[source][activity];
  }
}

void lane_regrid(struct lane *lane, struct grid grid) {
  if (grid.first == lane->grid.first && grid.shift == lane->grid.shift) return;

  struct lane coarser = {grid};
  pour(&coarser, lane);
  *lane = coarser;
}

static NEVER_INLINE void add_across_buckets(struct lane *lane, enum activity activity, int64_t began, int64_t ended) {
  lane_regrid(lane, coarsened(lane->grid, ended));
  int64_t bucket = bucket_at(lane->grid, began);
  for (int64_t last = bucket_at(lane->grid, ended); bucket < last; bucket++) {
    int64_t boundary = beginning_of(lane->grid, bucket + 1);
    lane->time[bucket][activity] += boundary - began;
    began = boundary;
  }
  lane->time[bucket][activity] += ended - began;
}

void lane_add(struct lane *lane, enum state state, int64_t began, int64_t ended) {
  int64_t bucket = bucket_at(lane->grid, ended);
  if (bucket < LANE_BUCKETS && bucket == bucket_at(lane->grid, began)) {
    lane->time[bucket][activities[state]] += ended - began;
  } else {
    add_across_buckets(lane, activities[state], began, ended);
  }
}

static int last_used_bucket(const struct lane *lane) {
  static const int64_t empty[ACTIVITY_COUNT];
  int bucket = LANE_BUCKETS - 1;
  while (bucket && memcmp(lane->time[bucket], empty, sizeof empty) == 0) bucket--;
  return bucket;
}

void lane_merge(struct lane *into, const struct lane *from) {
  struct grid grid = coarsened(into->grid, beginning_of(from->grid, last_used_bucket(from)));
  while (grid.shift < from->grid.shift) grid = (struct grid){grid.first >> 1, grid.shift + 1};
  lane_regrid(into, grid);
  pour(into, from);
}
