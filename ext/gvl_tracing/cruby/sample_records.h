// Puts samples in the ring. A frame's text goes through it once, under an id that later samples use.
// All of this is for the main Ractor's holder.
#pragma once

#include "cruby/stacks.h"
#include "cruby/tracer.h"

void sample_records_init(void);

// Starts frames' ids again from 1, since a new recording has seen no definition.
void sample_records_forget_frames(void);

// Takes the stack from `stack`, and not from `sample`. It allocates strings for new frames, so it is not for thread or
// GC hooks. It calls no Ruby method.
void sample_record(const struct traced_thread *thread, const struct captured_stack *stack, const struct sample *sample);
