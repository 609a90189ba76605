// Patch points: branches that are switched by rewriting one instruction, while other threads run through it.
//
//   Machine   At rest               Patched
//   x86-64    a9 rel32 (test eax)   e9 rel32 (jmp)   One byte changes, so no thread can see half of a change.
//   aarch64   nop                   b                The architecture lets these two replace each other at any time.
//
// Each inlined copy of patch_point_jumps lists itself in a section, which patch_points_set walks. No patch point is
// also a USDT probe: the kernel rewrites those, and two writers of one instruction undo each other's work.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "probes/platform.h"

// Each field is a distance from itself, so that the loader has nothing to relocate.
struct patch_point {
  int32_t instruction, target;
};

#ifdef __x86_64__
#define PATCH_POINT_AT_REST ".byte 0xa9\n .long %l[jumped] - . - 4\n"
#define EMPTY_RELOCATION "R_X86_64_NONE"
#else
#define PATCH_POINT_AT_REST "nop\n"
#define EMPTY_RELOCATION "R_AARCH64_NONE"
#endif

// Whether this patch point is patched. It orders no memory access.
//
// The relocation changes no byte. Without it, a linker that collects unused sections would drop the list.
static inline __attribute__((always_inline)) bool patch_point_jumps(void) {
#if PROBES_SUPPORTED
  // clang-format off
  __asm__ goto("1: " PATCH_POINT_AT_REST
               ".reloc 1b, " EMPTY_RELOCATION ", 2f\n"
               ".pushsection gvl_tracing_patch_points, \"a\"\n"
               ".balign 4\n"
               "2: .long 1b - .\n"
               ".long %l[jumped] - .\n"
               ".popsection"
               : : : "cc" : jumped);
  // clang-format on
  return false;
jumped:
  return true;
#else
  return false;
#endif
}

// Makes every patch point jump, or puts every one back, on all cores. Returns 0 or an errno; after a failure each may
// be either way. Putting back makes no system call unless one jumps.
//
// Calls must not overlap each other, nor a fork that is not followed by exec: that child would inherit a descriptor of
// this process's memory. The first call may take milliseconds, to register with the kernel.
int patch_points_set(bool jump);

size_t patch_points_count(void);

// The instruction of the patch point at an index below patch_points_count().
const unsigned char *patch_point_code(size_t index);

// ---- A flag that can be set by patching, for the jmp backend. There is one, as all patch points jump together.
//
// The flag is still read after a jump. So it takes effect everywhere at once, and clearing it needs no system call and
// cannot fail. Its owner puts the patch points back later, with patch_points_set.

struct patched_flag {
  _Atomic enum { FLAG_CLEAR, FLAG_SET_BY_JUMP, FLAG_SET_IN_MEMORY } state;
  bool patch_wanted; // By the latest patched_flag_set.
  int patch_error;   // If patching failed then, the flag was set in memory only.
};

static inline void patched_flag_set(struct patched_flag *flag, bool patch) {
  flag->patch_wanted = patch;
  flag->patch_error = patch ? patch_points_set(true) : 0;
  flag->state = patch && !flag->patch_error ? FLAG_SET_BY_JUMP : FLAG_SET_IN_MEMORY;
}

static inline bool patched_flag_is_set(struct patched_flag *flag) {
  return atomic_load_explicit(&flag->state, memory_order_acquire) != FLAG_CLEAR;
}

// Like patched_flag_is_set, but each inlined copy is a patch point.
static inline __attribute__((always_inline)) bool patched_flag_test(struct patched_flag *flag) {
  if (patch_point_jumps()) return patched_flag_is_set(flag);
  return atomic_load_explicit(&flag->state, memory_order_acquire) == FLAG_SET_IN_MEMORY;
}
