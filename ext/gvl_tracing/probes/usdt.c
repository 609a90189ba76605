#include "probes/usdt.h"

#include "util/cycles.h"

enum { NAME_LIMIT = 1024 };

#if PROBES_SUPPORTED

// Tracers look for semaphores in this section. `used`, because only assembly text and other processes change them.
#define SEMAPHORE_ATTRIBUTES __attribute__((used, section(".probes")))

#define QUOTED(text) #text
#define NAME_OF(symbol) QUOTED(symbol)

// A note of type 3 and owner "stapsdt" holds three addresses (the probe, the section .stapsdt.base, by which a tracer
// tells whether the file was moved, and the semaphore) and three strings. Writing it here spares users sys/sdt.h.
//
// The `nop` must stay the shortest: newer kernels turn a five-byte one into a call, which overwrites the red zone.
// clang-format off
#define NOTED_NOP(probe, arguments, ...)                                                        \
  __asm__ volatile("1: nop\n"                                                                   \
                   ".ifndef _.stapsdt.base\n"                                                   \
                   ".pushsection .stapsdt.base, \"aG\", %%progbits, .stapsdt.base, comdat\n"    \
                   ".weak _.stapsdt.base\n"                                                     \
                   ".hidden _.stapsdt.base\n"                                                   \
                   "_.stapsdt.base: .byte 0\n"                                                  \
                   ".popsection\n"                                                              \
                   ".endif\n"                                                                   \
                   ".pushsection .note.stapsdt, \"\", %%note\n"                                 \
                   ".balign 4\n"                                                                \
                   ".long 8, 3f - 2f, 3\n"                                                      \
                   ".asciz \"stapsdt\"\n"                                                       \
                   "2: .quad 1b, _.stapsdt.base, " NAME_OF(PROBE_SEMAPHORE(probe)) "\n"         \
                   ".asciz \"gvl_tracing\", \"" #probe "\", \"" arguments "\"\n"                \
                   "3: .balign 4\n"                                                             \
                   ".popsection"                                                                \
                   : : __VA_ARGS__ : "memory")
// clang-format on

#else

#define SEMAPHORE_ATTRIBUTES
#define NOTED_NOP(...) (void)time

#endif

// Never inlined, so that each probe has one address, and costs a tracer one attachment.
#define DEFINE_THREAD_PROBE(probe, meaning)                                                                            \
  volatile uint16_t PROBE_SEMAPHORE(probe) SEMAPHORE_ATTRIBUTES;                                                       \
  __attribute__((noinline)) void probe_fire_##probe(uint32_t tid) {                                                    \
    int64_t time = monotonic_now();                                                                                    \
    NOTED_NOP(probe, "8@%0 8@%1", "r"((uint64_t)tid), "r"(time));                                                      \
  }

// The name is copied to give it a NUL.
#define DEFINE_SPAN_PROBE(probe, meaning)                                                                              \
  volatile uint16_t PROBE_SEMAPHORE(probe) SEMAPHORE_ATTRIBUTES;                                                       \
  __attribute__((noinline)) void probe_fire_##probe(uint32_t tid, struct text name) {                                  \
    int64_t time = monotonic_now();                                                                                    \
    char string[NAME_LIMIT + 1];                                                                                       \
    string[text_copy_valid(string, NAME_LIMIT, name)] = '\0';                                                          \
    NOTED_NOP(probe, "8@%0 8@%1 8@%2", "r"((uint64_t)tid), "r"(time), "r"(&string[0]));                                \
  }

THREAD_PROBE_TABLE(DEFINE_THREAD_PROBE)
SPAN_PROBE_TABLE(DEFINE_SPAN_PROBE)
