// Where probes exist. Elsewhere they compile to nothing.
#pragma once

#if defined(__linux__) && defined(__LP64__) && (defined(__x86_64__) || defined(__AARCH64EL__))
#define PROBES_SUPPORTED 1
#else
#define PROBES_SUPPORTED 0
#endif
