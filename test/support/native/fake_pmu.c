// Stands in for a CPU that records branches. Preloaded, it answers perf_event_open with a file in memory, and
// FakePMU.spin(seconds) writes samples to that ring as the kernel would. FAKE_PMU_ERRNO makes the call fail instead.
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PAGES = 8, LAPS = 3, BRANCHES = 2 * LAPS + 1 };

static struct perf_event_mmap_page *_Atomic ring;

static long open_event(const struct perf_event_attr *event) {
  const char *error = getenv("FAKE_PMU_ERRNO");
  if (error) errno = atoi(error);
  if (error) return -1;
  if (event->sample_type != PERF_SAMPLE_BRANCH_STACK || !event->exclude_kernel) abort();

  int file = memfd_create("ring", MFD_CLOEXEC);
  if (ftruncate(file, (1 + PAGES) * getpagesize()) != 0) abort();
  ring = mmap(NULL, (1 + PAGES) * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return file;
}

long answer_system_call(long number, ...) __asm__("syscall");

long answer_system_call(long number, ...) {
  static long (*real)(long, ...);
  long given[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; i++) given[i] = va_arg(arguments, long);
  va_end(arguments);
  if (number == SYS_perf_event_open) return open_event((const struct perf_event_attr *)given[0]);

  if (!real) real = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
  return real(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}

static volatile int calls;
static void enter(void) { calls += 1; } // enter
static void ping(void) { calls += 2; }  // ping
static void pong(void) { calls += 3; }  // pong

// Oldest first: enter -> ping, and then LAPS times ping -> pong and pong -> ping.
static void write_sample(struct perf_event_mmap_page *page) {
  struct {
    struct perf_event_header header;
    uint64_t count, branches[BRANCHES][3];
  } sample = {{PERF_RECORD_SAMPLE, 0, sizeof sample}, BRANCHES};
  for (int i = 0; i < BRANCHES; i++) {
    sample.branches[i][0] = (uintptr_t)(i == BRANCHES - 1 ? enter : i % 2 ? ping : pong);
    sample.branches[i][1] = (uintptr_t)(i % 2 ? pong : ping);
  }
  uint64_t size = PAGES * getpagesize(), head = page->data_head;
  if (head + sizeof sample - __atomic_load_n(&page->data_tail, __ATOMIC_ACQUIRE) > size) return;
  for (size_t i = 0; i < sizeof sample; i++) ((char *)page)[getpagesize() + (head + i) % size] = ((char *)&sample)[i];
  __atomic_store_n(&page->data_head, head + sizeof sample, __ATOMIC_RELEASE);
}

// Ruby's functions are declared by hand, and weak, because this is loaded before Ruby and into its children too.
__attribute__((weak)) double rb_num2dbl(uintptr_t number);
__attribute__((weak)) uintptr_t rb_define_module(const char *name);
__attribute__((weak)) void rb_define_singleton_method(uintptr_t object, const char *name, void *function, int arity);

static uintptr_t spin(uintptr_t self, uintptr_t seconds) {
  for (clock_t until = clock() + rb_num2dbl(seconds) * CLOCKS_PER_SEC; clock() < until;) {
    if (ring) write_sample(ring);
  }
  return self;
}

void Init_fake_pmu(void);

void Init_fake_pmu(void) { rb_define_singleton_method(rb_define_module("FakePMU"), "spin", spin, 1); }
