// Captures the caller's stack, and records it. Each frame's text goes through the ring once, under an id.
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

// Unpins every frame. A new recording needs this too, since it has seen no definition.
void frames_forget(void);

// Allocates nothing.
void captured_stack_take(struct captured_stack *stack);
void captured_stack_mark(const struct captured_stack *stack);

bool captured_stack_is_in_c(const struct captured_stack *stack);

// Allocates strings for new frames, so it is not for thread or GC hooks. Calls no Ruby method. `sample->stack` is
// unused.
void frames_record_sample(const struct traced_thread *thread, const struct captured_stack *stack,
                          const struct sample *sample);
