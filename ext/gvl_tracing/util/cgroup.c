#include "util/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/cycles.h"

enum { VALUE_ROOM = 128 };

#define LOOK_SPACING (5 * MILLISECOND)
#define REFRESH_SPACING SECOND
#define QUOTA_SPACING (10 * SECOND)
#define USUAL_PERIOD (100 * MILLISECOND)

typedef void group_visitor(const char *folder, void *result);

// A quota may be on any ancestor. And a container may have its own group mounted as the root, under a longer name.
static void visit_upwards(const char *mount, char *group, group_visitor *visit, void *result) {
  if (!group[1]) *group = '\0';
  for (char *slash = group; slash;) {
    char folder[2 * PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s%s", mount, group);
    visit(folder, result);
    if ((slash = strrchr(group, '/'))) *slash = '\0';
  }
}

// Each line is "ID:CONTROLLERS:GROUP". Version 2 names no controller.
static void visit_groups(group_visitor *visit, void *result) {
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return;

  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    line[strcspn(line, "\n")] = '\0';
    char *group = strchr(line, '/');
    if (!group) continue;
    if (strncmp(line, "0::", 3) == 0) {
      visit_upwards("/sys/fs/cgroup", group, visit, result);
    } else if (strstr(line, ":cpu,") || strstr(line, "cpu:/")) {
      visit_upwards("/sys/fs/cgroup/cpu", group, visit, result);
    }
  }
  (void)fclose(file);
}

// Copies what follows `key` in the file's first line that starts with it. Leaves `value` empty if there is none.
static void read_value(const char *folder, const char *name, const char *key, char value[VALUE_ROOM]) {
  char line[3 * PATH_MAX];
  (void)snprintf(line, sizeof line, "%s/%s", folder, name);
  *value = '\0';
  FILE *file = fopen(line, "re");
  if (!file) return;

  while (!*value && fgets(line, VALUE_ROOM, file)) {
    if (strncmp(line, key, strlen(key)) == 0) memcpy(value, line + strlen(key), strlen(line) - strlen(key) + 1);
  }
  (void)fclose(file);
}

static void add_periods(const char *folder, void *periods) {
  char value[VALUE_ROOM];
  read_value(folder, "cpu.stat", "nr_throttled ", value);
  *(uint64_t *)periods += strtoull(value, NULL, 10);
}

// Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. Without a quota they say "max" and -1.
static void lower_quota(const char *folder, void *lowest) {
  char quota[VALUE_ROOM], own_period[VALUE_ROOM], *period;
  read_value(folder, "cpu.max", "", quota);
  if (!*quota) read_value(folder, "cpu.cfs_quota_us", "", quota);
  read_value(folder, "cpu.cfs_period_us", "", own_period);

  long long allowed = strtoll(quota, &period, 10), length = strtoll(*own_period ? own_period : period, NULL, 10);
  double cpus = allowed > 0 && length > 0 ? (double)allowed / (double)length : INFINITY;
  if (cpus < *(double *)lowest) *(double *)lowest = cpus;
}

double cgroup_cpu_quota(void) {
  double lowest = INFINITY;
  visit_groups(lower_quota, &lowest);
  return lowest;
}

static void count_periods(struct throttle_watch *watch, int64_t now) {
  uint64_t periods = 0;
  visit_groups(add_periods, &periods);
  if (now - watch->counted_at < 2 * REFRESH_SPACING && periods > watch->periods) watch->grew_at = now;
  watch->periods = periods;
  watch->counted_at = now;
}

void throttle_watch_refresh(struct throttle_watch *watch, int64_t now) {
  if (now - watch->quota_read_at >= QUOTA_SPACING) {
    watch->has_quota = isfinite(cgroup_cpu_quota());
    watch->quota_read_at = now;
  }
  if (watch->has_quota && now - watch->counted_at >= REFRESH_SPACING) count_periods(watch, now);
}

bool throttle_watch_look(struct throttle_watch *watch, int64_t now) {
  throttle_watch_refresh(watch, now);
  if (watch->has_quota && now - watch->counted_at >= LOOK_SPACING) count_periods(watch, now);
  return watch->grew_at && now - watch->grew_at < USUAL_PERIOD / 2;
}
