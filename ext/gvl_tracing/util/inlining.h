// Where the compiler's own choice was measured to be slower, on the way that every change of state takes.
#pragma once

// Part of that way.
#define HOT inline __attribute__((always_inline))

// The loop that drives it, with all that it calls inlined, but for what is ASIDE.
#define HOT_LOOP __attribute__((flatten, noinline))

// A branch off it, kept out of line so that the way saves no registers and guards no stack for it.
#define ASIDE __attribute__((noinline))
