#include "util/cycles.h"

#include <fcntl.h>
#include <unistd.h>

#include "util/inlining.h"
#include "util/text.h"

enum { ANCHOR_ATTEMPTS = 3 };

bool cycles_use_tsc;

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

NEVER_INLINE uint64_t cycles_of_monotonic_clock(void) { return (uint64_t)monotonic_now(); }

void cycles_choose_source(void) {
  static bool chosen;
  if (!chosen) cycles_use_tsc = kernel_trusts_cycles();
  chosen = true;
}

// The tightest of a few readings, since the thread may be paused between the two clocks.
static struct cycle_anchor read_anchor(void) {
  if (!cycles_use_tsc) {
    int64_t now = monotonic_now();
    return (struct cycle_anchor){(uint64_t)now, now};
  }

  struct cycle_anchor best = {0};
  uint64_t best_width = UINT64_MAX;
  for (int i = 0; i < ANCHOR_ATTEMPTS; i++) {
    uint64_t before = cycles_now();
    int64_t time = monotonic_now();
    uint64_t width = cycles_now() - before;
    if (width >= best_width) continue;
    best = (struct cycle_anchor){before + width / 2, time};
    best_width = width;
  }
  return best;
}

void cycle_scale_init(struct cycle_scale *scale) {
  struct cycle_anchor now = read_anchor();
  *scale = (struct cycle_scale){now, now, now, 1.0};
}

void cycle_scale_update(struct cycle_scale *scale) {
  if (scale->latest.time - scale->next_base.time > SECOND) {
    scale->base = scale->next_base;
    scale->next_base = scale->latest;
  }
  scale->latest = read_anchor();

  int64_t cycles = (int64_t)(scale->latest.cycles - scale->base.cycles);
  if (cycles > 0) scale->nanoseconds_per_cycle = (double)(scale->latest.time - scale->base.time) / (double)cycles;
}
