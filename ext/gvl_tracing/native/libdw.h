// The few functions of elfutils' libdw that unwinding needs. It is loaded at run time, if it is there, so the gem
// neither links it nor needs its headers. These declarations follow its stable ABI, libdw.so.1.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct dwfl;
struct dwfl_module;
struct dwfl_thread;
struct dwfl_frame;
struct dwarf_cfi;
struct elf;

struct dwfl_callbacks {
  int (*find_elf)(struct dwfl_module *, void **data, const char *name, uint64_t start, char **path, struct elf **);
  int (*find_debuginfo)(struct dwfl_module *, void **data, const char *name, uint64_t start, const char *path,
                        const char *link, uint32_t checksum, char **debug_path);
  void *section_address, *debuginfo_path;
};

struct dwfl_thread_callbacks {
  pid_t (*next_thread)(struct dwfl *, void *context, void **thread_context);
  void *get_thread;
  bool (*memory_read)(struct dwfl *, uint64_t address, uint64_t *word, void *context);
  bool (*set_initial_registers)(struct dwfl_thread *, void *thread_context);
  void *detach, *thread_detach;
};

enum { DWARF_GO_ON, DWARF_STOP }; // What a frame's callback returns.

// clang-format off
#define LIBDW_FUNCTIONS(X) \
  X(struct dwfl *, dwfl_begin, const struct dwfl_callbacks *) \
  X(void, dwfl_end, struct dwfl *) \
  X(struct dwfl_module *, dwfl_report_module, struct dwfl *, const char *name, uint64_t start, uint64_t end) \
  X(int, dwfl_report_end, struct dwfl *, void *removed, void *context) \
  X(const char *, dwfl_module_info, struct dwfl_module *, void ***data, void *, void *, void *, void *, void *, void *) \
  X(struct dwfl_module *, dwfl_addrmodule, struct dwfl *, uint64_t address) \
  X(struct dwarf_cfi *, dwfl_module_eh_cfi, struct dwfl_module *, uint64_t *bias) \
  X(int, dwarf_cfi_addrframe, struct dwarf_cfi *, uint64_t address, void **rules) \
  X(bool, dwfl_attach_state, struct dwfl *, struct elf *, pid_t, const struct dwfl_thread_callbacks *, void *context) \
  X(bool, dwfl_thread_state_registers, struct dwfl_thread *, int first, unsigned count, const uint64_t *values) \
  X(void, dwfl_thread_state_register_pc, struct dwfl_thread *, uint64_t pc) \
  X(int, dwfl_getthread_frames, struct dwfl *, pid_t, int (*callback)(struct dwfl_frame *, void *), void *context) \
  X(bool, dwfl_frame_pc, struct dwfl_frame *, uint64_t *pc, bool *was_interrupted) \
  X(struct elf *, elf_memory, const char *image, size_t size)
// clang-format on

#define LIBDW_MEMBER(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
struct libdw {
  LIBDW_FUNCTIONS(LIBDW_MEMBER)
};

// Returns NULL if the library is missing. It takes the loader's lock, so call it where no fork can overlap it. The
// library is never unloaded.
const struct libdw *libdw_load(void);
