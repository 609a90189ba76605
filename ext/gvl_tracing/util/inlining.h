// For the hot path, which is the code that runs for every change of a thread's state. These override the compiler only
// where its own choice was measured to be slower.
#pragma once

#define FORCE_INLINE inline __attribute__((always_inline))

// For the loop that drives the hot path: inlines all that it calls, except what is NEVER_INLINE.
#define INLINE_CALLEES __attribute__((flatten, noinline))

// For rare branches. Inlined, they would make the hot path save registers and check a stack canary.
#define NEVER_INLINE __attribute__((noinline))
