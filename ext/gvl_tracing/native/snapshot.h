// A thread's registers and the top of its stack, copied so that another thread can unwind them later.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))
#define NATIVE_STACKS_SUPPORTED 1
#else
#define NATIVE_STACKS_SUPPORTED 0
#endif

// In DWARF's numbering.
#ifdef __x86_64__
enum { REGISTER_COUNT = 16, STACK_POINTER = 7 };
#else
enum { REGISTER_COUNT = 32, STACK_POINTER = 31 };
#endif

enum { SNAPSHOT_BYTES = 32 * 1024 };

struct snapshot {
  uint64_t pc, registers[REGISTER_COUNT];
  bool has_all_registers; // Otherwise only the stack pointer is known.
  uint64_t stack_start;
  size_t stack_size;
  char stack[SNAPSHOT_BYTES];
};

// Copies up to the first page that cannot be read, and never faults. Returns the size. Safe in a signal handler.
size_t own_memory_read(void *destination, uint64_t address, size_t size);

// For a signal handler, whose third argument is `context`.
void snapshot_take_interrupted(struct snapshot *snapshot, const void *context);

// For another thread of this process, through procfs. Returns false unless it sleeps. The caller must then make sure
// that it has not run meanwhile.
bool snapshot_take_blocked(struct snapshot *snapshot, uint32_t os_thread_id);

// Returns false for an address outside the copy.
bool snapshot_read_word(const struct snapshot *snapshot, uint64_t address, uint64_t *word);
