#include "native/snapshot.h"

#include "util/os_thread.h"

bool snapshot_read_word(const struct snapshot *snapshot, uint64_t address, uint64_t *word) {
  uint64_t offset = address - snapshot->stack_start;
  if (offset > snapshot->stack_size || snapshot->stack_size - offset < sizeof *word) return false;
  memcpy(word, snapshot->stack + offset, sizeof *word);
  return true;
}

#if NATIVE_STACKS_SUPPORTED
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

enum { RED_ZONE = 128 }; // An epilogue's unwind rules still point at what it has just popped.

size_t own_memory_read(void *destination, uint64_t address, size_t size) {
  struct iovec to = {destination, size}, from = {(void *)(uintptr_t)address, size};
  ssize_t copied = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  return copied > 0 ? (size_t)copied : 0;
}

static void copy_stack(struct snapshot *snapshot) {
  snapshot->stack_start = snapshot->registers[STACK_POINTER] - RED_ZONE;
  snapshot->stack_size = own_memory_read(snapshot->stack, snapshot->stack_start, sizeof snapshot->stack);
}

void snapshot_take_interrupted(struct snapshot *snapshot, const void *context) {
  const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
  static const int order[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
                                            REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  for (int i = 0; i < REGISTER_COUNT; i++) snapshot->registers[i] = (uint64_t)machine->gregs[order[i]];
  snapshot->pc = (uint64_t)machine->gregs[REG_RIP];
#else
  for (int i = 0; i < STACK_POINTER; i++) snapshot->registers[i] = machine->regs[i];
  snapshot->registers[STACK_POINTER] = machine->sp;
  snapshot->pc = machine->pc;
#endif
  snapshot->has_all_registers = true;
  copy_stack(snapshot);
}

bool snapshot_take_blocked(struct snapshot *snapshot, uint32_t os_thread_id) {
  if (!os_thread_blocked_at(os_thread_id, &snapshot->registers[STACK_POINTER], &snapshot->pc)) return false;
  snapshot->has_all_registers = false;
  copy_stack(snapshot);
  return true;
}
#else
size_t own_memory_read(void *destination, uint64_t address, size_t size) { return 0; }
void snapshot_take_interrupted(struct snapshot *snapshot, const void *context) {}
bool snapshot_take_blocked(struct snapshot *snapshot, uint32_t os_thread_id) { return false; }
#endif
