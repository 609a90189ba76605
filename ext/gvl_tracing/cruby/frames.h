// Captures the caller's stack, and records it. A frame's text goes through the ring under an id, which later samples
// use. No frame is kept alive.
// All of it is for the main Ractor's holder.
#pragma once

#include "cruby/tracer.h"

// The frames are Ruby objects: keep this on the machine stack, or mark it with captured_stack_mark.
struct captured_stack {
  int depth;
  VALUE frames[STACK_MAX_DEPTH];
  int lines[STACK_MAX_DEPTH];
};

void frames_init(void);

// Starts the ids again from 1. A new recording needs this, since it has seen no definition.
void frames_forget(void);

// Allocates nothing.
void captured_stack_take(struct captured_stack *stack);
void captured_stack_mark(const struct captured_stack *stack);

bool captured_stack_is_in_c(const struct captured_stack *stack);

// Returns an Array of [label, path, line], which refers to no frame. Allocates, but calls no Ruby method.
VALUE captured_stack_describe(const struct captured_stack *stack);

// Allocates strings for new frames, so it is not for thread or GC hooks. Calls no Ruby method. `sample->stack` is
// unused.
void frames_record_sample(const struct traced_thread *thread, const struct captured_stack *stack,
                          const struct sample *sample);
