#include "native/branch_event.h"

#include <errno.h>

#if defined(__linux__) && __has_include(<linux/perf_event.h>)
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// About one sample a millisecond. The period is a prime, so that it falls in step with no loop.
enum { CYCLES_PER_SAMPLE = 4000037, RING_PAGES = 8 };

static const struct record_layout layout = {PERF_SAMPLE_BRANCH_STACK, PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY};

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

int branch_event_open(struct branch_event *event, uint32_t os_thread_id) {
  struct perf_event_attr attributes = {.type = PERF_TYPE_HARDWARE,
                                       .size = sizeof attributes,
                                       .config = PERF_COUNT_HW_CPU_CYCLES,
                                       .sample_period = CYCLES_PER_SAMPLE,
                                       .sample_type = layout.sample_type,
                                       .branch_sample_type = layout.branch_sample_type,
                                       .exclude_kernel = 1,
                                       .exclude_hv = 1};
  int descriptor = (int)syscall(SYS_perf_event_open, &attributes, (long)os_thread_id, -1L, -1L, PERF_FLAG_FD_CLOEXEC);
  if (descriptor < 0) return errno;

  void *mapping = mmap(NULL, (1 + RING_PAGES) * page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  int error = mapping == MAP_FAILED ? errno : 0;
  close(descriptor);
  event->mapping = error ? NULL : mapping;
  return error;
}

// The kernel writes records before it moves the head, and reuses their room once the tail has passed them.
bool branch_event_read(struct branch_event *event, struct branches *branches) {
  struct perf_event_mmap_page *control = event->mapping;
  if (!control) return false;

  struct text ring = {(const char *)control + page_size(), RING_PAGES * page_size()};
  uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
  bool found = branches_decode_newest(branches, layout, ring, control->data_tail, head);
  __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
  return found;
}

void branch_event_close(struct branch_event *event) {
  if (event->mapping) munmap(event->mapping, (1 + RING_PAGES) * page_size());
  event->mapping = NULL;
}
#else
int branch_event_open(struct branch_event *event, uint32_t os_thread_id) { return ENOSYS; }
bool branch_event_read(struct branch_event *event, struct branches *branches) { return false; }
void branch_event_close(struct branch_event *event) {}
#endif
