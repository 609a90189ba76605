// Ruby stacks as the VM gives them, before their frames have names.
#pragma once

#include "cruby/versions.h"

enum {
  WHOLE_STACK_DEPTH = 16384,            // More than fits in Ruby's default stack.
  CAPTURED_DEPTH = STACK_MAX_DEPTH - 2, // Leaves room for a KERNEL_PATH frame and a LATE_PATH frame.
  OMITTED_FRAMES = -100,                // No value of os_thread_blocking_call.
};

// Innermost first. The frames are Ruby objects: keep this on the machine stack, or mark them. A Fixnum is no method,
// but OMITTED_FRAMES or a value of os_thread_blocking_call.
struct captured_stack {
  int depth;
  VALUE frames[STACK_MAX_DEPTH];
  int lines[STACK_MAX_DEPTH];
};

// Too large for a fiber's stack. Nothing marks it, so it is valid only until the next collection.
struct whole_stack {
  int depth;
  VALUE frames[WHOLE_STACK_DEPTH];
  int lines[WHOLE_STACK_DEPTH];
};

// For the main Ractor's holder. Tells stack_shorten which frames are the application's.
void stacks_set_roots(struct text metadata);

// Keeps at most CAPTURED_DEPTH frames: the innermost, and those from the application's innermost line outwards.
// OMITTED_FRAMES stands where others were. It allocates nothing.
void stack_shorten(const struct whole_stack *whole, struct captured_stack *stack);

// The caller's own, which must be the main Ractor's holder. It allocates nothing.
void stack_take(struct captured_stack *stack);

// For a stack taken in a job or at a tick. rb_profile_frames gives no line for a compiled frame on top, whose position
// may be stale; but where Ruby checks for interrupts, it is up to date.
void stack_add_top_line(struct captured_stack *stack);

// For the holder's own stack after it was blocked. A C method that has blocked may call others before the request is
// noticed, as when it raises. So of the C frames on top, or under one Ruby frame that has only just been entered, only
// the outermost is certain to contain the blocking. Returns its index.
int stack_blocking_frame(const struct captured_stack *stack);

enum stack_line {
  LINE_NONE,
  LINE_OF_APPLICATION, // The innermost of its own.
  LINE_TO_SHOW,        // That, or else the innermost Ruby line.
  LINE_THAT_LOCKS,     // The innermost Ruby line outside Ruby's own code for locks.
};

// Writes "PATH:LINE" from the stack of the caller, which must be the main Ractor's holder inside a method. Returns its
// size, which is 0 if there is no such line. It allocates nothing.
size_t stack_copy_line(char *destination, size_t room, enum stack_line which);

void stack_mark(const struct captured_stack *stack);

// Nil for a method written in C. It allocates nothing.
VALUE frame_path(VALUE frame);

static inline bool stack_ends_in_c_method(const struct captured_stack *stack) {
  return stack->depth > 0 && NIL_P(frame_path(stack->frames[0]));
}
