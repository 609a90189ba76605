#include "util/cycles.h"

#include <fcntl.h>
#include <unistd.h>

enum { ANCHOR_ATTEMPTS = 3 };

bool ticks_are_cycles;

// Linux picks "tsc" only when the counter runs at a constant rate and agrees across cores.
static bool kernel_trusts_cycles(void) {
#if defined(__x86_64__) && defined(__linux__)
  int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;

  char name[16];
  ssize_t size = read(fd, name, sizeof name);
  close(fd);
  return size > 0 && text_equal((struct text){name, (size_t)size}, TEXT("tsc\n"));
#else
  return false;
#endif
}

ASIDE uint64_t ticks_of_monotonic_clock(void) { return (uint64_t)monotonic_now(); }

void ticks_choose_source(void) {
  static bool chosen;
  if (!chosen) ticks_are_cycles = kernel_trusts_cycles();
  chosen = true;
}

// The tightest of a few readings, since the thread may be paused between the two clocks.
static struct tick_anchor read_anchor(void) {
  if (!ticks_are_cycles) {
    int64_t now = monotonic_now();
    return (struct tick_anchor){(uint64_t)now, now};
  }

  struct tick_anchor best = {0};
  uint64_t best_width = UINT64_MAX;
  for (int i = 0; i < ANCHOR_ATTEMPTS; i++) {
    uint64_t before = ticks_now();
    int64_t time = monotonic_now();
    uint64_t width = ticks_now() - before;
    if (width >= best_width) continue;
    best = (struct tick_anchor){before + width / 2, time};
    best_width = width;
  }
  return best;
}

void tick_scale_init(struct tick_scale *scale) {
  struct tick_anchor now = read_anchor();
  *scale = (struct tick_scale){now, now, now, 1.0};
}

void tick_scale_update(struct tick_scale *scale) {
  if (scale->latest.time - scale->next_base.time > SECOND) {
    scale->base = scale->next_base;
    scale->next_base = scale->latest;
  }
  scale->latest = read_anchor();

  int64_t ticks = (int64_t)(scale->latest.ticks - scale->base.ticks);
  if (ticks > 0) scale->nanoseconds_per_tick = (double)(scale->latest.time - scale->base.time) / (double)ticks;
}
