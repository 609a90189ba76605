#include "util/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/cycles.h"

#define LOOK_SPACING (5 * MILLISECOND)
#define REFRESH_SPACING SECOND
#define USUAL_PERIOD (100 * MILLISECOND)

static uint64_t read_periods(const char *mount, const char *group) {
  static const char key[] = "nr_throttled ";
  char line[2 * PATH_MAX];
  (void)snprintf(line, sizeof line, "%s%s/cpu.stat", mount, group);
  FILE *file = fopen(line, "re");
  if (!file) return 0;

  uint64_t periods = 0;
  while (fgets(line, sizeof line, file)) {
    if (strncmp(line, key, sizeof key - 1) == 0) periods = strtoull(line + sizeof key - 1, NULL, 10);
  }
  (void)fclose(file);
  return periods;
}

// A quota may be on any ancestor. And a container may have its own group mounted as the root, under a longer name.
static uint64_t read_periods_upwards(const char *mount, char *group) {
  uint64_t periods = group[1] ? read_periods(mount, group) : 0;
  for (char *slash; (slash = strrchr(group, '/'));) {
    *slash = '\0';
    periods += read_periods(mount, group);
  }
  return periods;
}

// Each line is "ID:CONTROLLERS:GROUP". Version 2 names no controller.
static uint64_t throttled_periods(void) {
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return 0;

  uint64_t periods = 0;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    line[strcspn(line, "\n")] = '\0';
    char *group = strchr(line, '/');
    if (!group) continue;
    if (strncmp(line, "0::", 3) == 0) {
      periods += read_periods_upwards("/sys/fs/cgroup", group);
    } else if (strstr(line, ":cpu,") || strstr(line, "cpu:/")) {
      periods += read_periods_upwards("/sys/fs/cgroup/cpu", group);
    }
  }
  (void)fclose(file);
  return periods;
}

bool throttle_watch_look(struct throttle_watch *watch, int64_t now) {
  if (now - watch->looked_at >= LOOK_SPACING) {
    uint64_t periods = throttled_periods();
    if (now - watch->looked_at < 2 * REFRESH_SPACING && periods > watch->periods) watch->grew_at = now;
    watch->periods = periods;
    watch->looked_at = now;
  }
  return watch->grew_at && now - watch->grew_at < USUAL_PERIOD / 2;
}

void throttle_watch_refresh(struct throttle_watch *watch, int64_t now) {
  if (now - watch->looked_at >= REFRESH_SPACING) throttle_watch_look(watch, now);
}
