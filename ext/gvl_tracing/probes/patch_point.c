#include "probes/patch_point.h"

#include <errno.h>

#if PROBES_SUPPORTED

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// From the kernel's interface, whose headers may be absent or old.
enum { GET_MDWE = 66, SYNC_CORES = 1 << 5, REGISTER_TO_SYNC_CORES = 1 << 6 };

// The linker defines these, unless there is no patch point.
extern const struct patch_point __start_gvl_tracing_patch_points[] __attribute__((weak, visibility("hidden")));
extern const struct patch_point __stop_gvl_tracing_patch_points[] __attribute__((weak, visibility("hidden")));

static uintptr_t address_in(const int32_t *field) { return (uintptr_t)field + (uintptr_t)(intptr_t)*field; }

size_t patch_points_count(void) {
  return ((uintptr_t)__stop_gvl_tracing_patch_points - (uintptr_t)__start_gvl_tracing_patch_points) /
         sizeof(struct patch_point);
}

const unsigned char *patch_point_code(size_t index) {
  return (const unsigned char *)address_in(&__start_gvl_tracing_patch_points[index].instruction);
}

#ifdef __x86_64__

enum { OPCODE_TEST = 0xA9, OPCODE_JMP = 0xE9 };

static bool is_patched(size_t index) { return *patch_point_code(index) == OPCODE_JMP; }

// The code never becomes writable, which would make the kernel skip a uprobe that is being attached. The file is opened
// anew each time, because after a fork an old descriptor still stands for the parent.
static int rewrite(bool jump) {
  int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
  if (memory < 0) return errno;

  unsigned char opcode = jump ? OPCODE_JMP : OPCODE_TEST;
  int error = 0;
  for (size_t i = 0; i < patch_points_count() && !error; i++) {
    if (pwrite(memory, &opcode, 1, (off_t)(uintptr_t)patch_point_code(i)) < 0) error = errno;
  }
  close(memory);
  return error;
}

#else

static const uint32_t NOP = 0xD503201F, BRANCH = 0x14000000, BRANCH_DISTANCE = 0x03FFFFFF;

static uint32_t branch_of(const struct patch_point *point) {
  return BRANCH | ((uint32_t)((address_in(&point->target) - address_in(&point->instruction)) >> 2) & BRANCH_DISTANCE);
}

static bool is_patched(size_t index) {
  return *(const uint32_t *)(uintptr_t)patch_point_code(index) == branch_of(&__start_gvl_tracing_patch_points[index]);
}

// All four bytes must change in one store, which a write to /proc/self/mem does not promise. The page stays executable
// throughout, since other threads are running in it.
static int rewrite(bool jump) {
  size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
  for (size_t i = 0; i < patch_points_count(); i++) {
    uint32_t *code = (uint32_t *)(uintptr_t)patch_point_code(i);
    void *page = (void *)((uintptr_t)code & ~(page_size - 1));
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return errno;
    __atomic_store_n(code, jump ? branch_of(&__start_gvl_tracing_patch_points[i]) : NOP, __ATOMIC_RELAXED);
    __builtin___clear_cache((char *)code, (char *)(code + 1));
    if (mprotect(page, page_size, PROT_READ | PROT_EXEC) != 0) return errno;
  }
  return 0;
}

#endif

static bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

// Makes every core that runs this process fetch its instructions anew.
static int sync_cores(void) {
  return membarrier(SYNC_CORES) || (membarrier(REGISTER_TO_SYNC_CORES) && membarrier(SYNC_CORES)) ? 0 : errno;
}

// The kernel would let a write to /proc/self/mem pass, but whoever set this policy wants no code changed.
static bool policy_forbids_writing_code(void) { return prctl(GET_MDWE, 0L, 0L, 0L, 0L) > 0; }

static bool all_are(bool patched) {
  for (size_t i = 0; i < patch_points_count(); i++) {
    if (is_patched(i) != patched) return false;
  }
  return true;
}

int patch_points_set(bool jump) {
  if (!jump && all_are(false)) return 0;
  if (patch_points_count() == 0) return ENOTSUP;
  if (policy_forbids_writing_code()) return EPERM;

  int error = rewrite(jump);
  if (!error) error = sync_cores();
  // A sandbox may accept a write and discard it.
  return error || all_are(jump) ? error : EIO;
}

#else

int patch_points_set(bool jump) { return jump ? ENOTSUP : 0; }
size_t patch_points_count(void) { return 0; }
const unsigned char *patch_point_code(size_t index) { return NULL; }

#endif
