// Whether Linux is holding this process to a CPU quota.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// How many CPUs the process's cgroup and those above it allow, or INFINITY. It reads a few files.
double cgroup_cpu_quota(void);

// Belongs to one thread. All zeroes has never looked.
struct throttle_watch {
  bool has_quota;
  uint64_t periods; // Throttled ones, at the last count.
  int64_t quota_read_at, counted_at, grew_at;
};

// Call it often while the process is at work. Under a quota it takes the count once a second, so that old growth is
// not taken for new.
void throttle_watch_refresh(struct throttle_watch *watch, int64_t now);

// Whether the process's cgroup, or one above it, has just been throttled. Under a quota it reads a few files, at most
// every few milliseconds; without them it returns false.
bool throttle_watch_look(struct throttle_watch *watch, int64_t now);
