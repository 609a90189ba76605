#include "native/unwinder.h"

#include <stdlib.h>

enum { ONLY_THREAD = 1, NO_DESCRIPTOR = -1 };

// ---- libdw's callbacks

static int find_tables(struct dwfl_module *module, void **data, const char *name, uint64_t start, char **path,
                       struct elf **elf) {
  struct unwinder *unwinder = *data;
  FOR_EACH(struct library, library, &unwinder->libraries.list) {
    struct text file = library->start == start ? library_unwind_tables(library) : (struct text){0};
    if (file.size) *elf = unwinder->libdw->elf_memory(file.bytes, file.size);
  }
  return NO_DESCRIPTOR;
}

// libdw's own search may ask a debuginfod server.
static int find_no_debug_file(struct dwfl_module *module, void **data, const char *name, uint64_t start,
                              const char *path, const char *link, uint32_t checksum, char **debug_path) {
  return NO_DESCRIPTOR;
}

static pid_t next_thread(struct dwfl *dwfl, void *unwinder, void **thread_context) {
  if (*thread_context) return 0;
  *thread_context = unwinder;
  return ONLY_THREAD;
}

static bool read_word(struct dwfl *dwfl, uint64_t address, uint64_t *word, void *unwinder) {
  return snapshot_read_word(((struct unwinder *)unwinder)->snapshot, address, word);
}

static bool set_registers(struct dwfl_thread *thread, void *context) {
  const struct unwinder *unwinder = context;
  const struct snapshot *snapshot = unwinder->snapshot;
  int first = snapshot->has_all_registers ? 0 : STACK_POINTER;
  unsigned count = snapshot->has_all_registers ? REGISTER_COUNT : 1;
  unwinder->libdw->dwfl_thread_state_register_pc(thread, snapshot->pc);
  return unwinder->libdw->dwfl_thread_state_registers(thread, first, count, snapshot->registers + first);
}

// ---- Unwinding

static void close_dwfl(struct unwinder *unwinder) {
  if (unwinder->dwfl) unwinder->libdw->dwfl_end(unwinder->dwfl);
  unwinder->dwfl = NULL;
}

static void open_dwfl(struct unwinder *unwinder) {
  static const struct dwfl_callbacks files = {find_tables, find_no_debug_file};
  static const struct dwfl_thread_callbacks threads = {next_thread, NULL, read_word, set_registers};
  const struct libdw *libdw = unwinder->libdw;
  unwinder->dwfl = libdw->dwfl_begin(&files);
  if (!unwinder->dwfl) return;

  FOR_EACH(const struct library, library, &unwinder->libraries.list) {
    void **data;
    struct dwfl_module *module = libdw->dwfl_report_module(unwinder->dwfl, "", library->start, library->end);
    if (module && libdw->dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL)) *data = unwinder;
  }
  libdw->dwfl_report_end(unwinder->dwfl, NULL, NULL);
  if (!libdw->dwfl_attach_state(unwinder->dwfl, NULL, ONLY_THREAD, &threads, unwinder)) close_dwfl(unwinder);
}

// libdw points into the libraries' tables, so it is closed before any of them can be freed.
static void begin(struct unwinder *unwinder, int64_t at) {
  unwinder->at = at;
  unwinder->depth = 0;
  if (!libraries_need_listing(&unwinder->libraries)) return;
  close_dwfl(unwinder);
  libraries_list(&unwinder->libraries);
}

static bool add_frame(struct unwinder *unwinder, uint64_t address) {
  struct library *library = libraries_find(&unwinder->libraries, address, unwinder->at);
  if (library) unwinder->frames[unwinder->depth++] = library_frame(library, address);
  return library;
}

static bool has_tables(const struct unwinder *unwinder, uint64_t address) {
  const struct libdw *libdw = unwinder->libdw;
  uint64_t bias = 0;
  void *rules = NULL;
  struct dwarf_cfi *tables = libdw->dwfl_module_eh_cfi(libdw->dwfl_addrmodule(unwinder->dwfl, address), &bias);
  bool found = tables && libdw->dwarf_cfi_addrframe(tables, address - bias, &rules) == 0;
  if (found) free(rules);
  return found;
}

// A return address may belong to the next line, or even the next function, so a caller's frame is one byte earlier.
static int take_frame(struct dwfl_frame *frame, void *context) {
  struct unwinder *unwinder = context;
  uint64_t address;
  bool was_interrupted;
  if (!unwinder->libdw->dwfl_frame_pc(frame, &address, &was_interrupted)) return DWARF_STOP;

  address -= !was_interrupted;
  bool goes_on = add_frame(unwinder, address) && unwinder->depth < NATIVE_MAX_DEPTH && has_tables(unwinder, address);
  return goes_on ? DWARF_GO_ON : DWARF_STOP;
}

struct stack unwinder_stack(struct unwinder *unwinder, const struct snapshot *snapshot, int64_t at) {
  begin(unwinder, at);
  unwinder->snapshot = snapshot;
  if (unwinder->libdw && !unwinder->dwfl) open_dwfl(unwinder);
  if (unwinder->libdw && unwinder->dwfl)
    unwinder->libdw->dwfl_getthread_frames(unwinder->dwfl, ONLY_THREAD, take_frame, unwinder);
  if (!unwinder->depth) add_frame(unwinder, snapshot->pc);
  return (struct stack){unwinder->frames, unwinder->depth};
}

struct stack unwinder_branches(struct unwinder *unwinder, const struct branches *branches, int64_t at) {
  begin(unwinder, at);
  for (const struct branch *branch = branches->list; branch < branches->list + branches->count; branch++) {
    if (!add_frame(unwinder, branch->to) || !add_frame(unwinder, branch->from)) break;
  }
  return (struct stack){unwinder->frames, unwinder->depth / 2 * 2};
}

void unwinder_free(struct unwinder *unwinder) {
  close_dwfl(unwinder);
  libraries_free(&unwinder->libraries);
  *unwinder = (struct unwinder){0};
}
