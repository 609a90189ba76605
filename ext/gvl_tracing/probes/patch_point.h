// Jump sites: branches that are switched by rewriting one instruction, while other threads run through it.
//
//   Machine   At rest               Patched
//   x86-64    a9 rel32 (test eax)   e9 rel32 (jmp)   One byte changes, so no thread can see half of a change.
//   aarch64   nop                   b                The architecture lets these two replace each other at any time.
//
// Each inlined copy of patch_point_jumps lists itself in a section, which patch_points_set walks. No site is also a
// USDT probe: the kernel rewrites those, and two writers of one instruction undo each other's work.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "probes/platform.h"

// Each field is a distance from itself, so that the loader has nothing to relocate.
struct site {
  int32_t instruction, target;
};

#ifdef __x86_64__
#define PATCH_POINT_AT_REST ".byte 0xa9\n .long %l[jumped] - . - 4\n"
#else
#define PATCH_POINT_AT_REST "nop\n"
#endif

// Whether this site is patched. It orders no memory access.
static inline __attribute__((always_inline)) bool patch_point_jumps(void) {
#if PROBES_SUPPORTED
  // clang-format off
  __asm__ goto("1: " PATCH_POINT_AT_REST
               ".pushsection gvl_tracing_patch_points, \"a\"\n"
               ".balign 4\n"
               ".long 1b - .\n"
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

// Makes every site jump, or puts every one back, on all cores. Returns 0 or an errno; after a failure each site may be
// either way. Putting back makes no system call unless a site jumps.
//
// Calls must not overlap each other, nor a fork that is not followed by exec: that child would inherit a descriptor of
// this process's memory. The first call may take milliseconds, to register with the kernel.
int patch_points_set(bool jump);

size_t patch_points_count(void);

// The instruction of the site at an index below patch_points_count().
const unsigned char *patch_point_code(size_t index);
