// Tells an interrupt, which is an exception that was sent into a thread, from a failure of the code that it landed in.
// The gem may rescue only failures. Ruby itself does not tell them apart, so each interrupt is marked at its source:
//
//   Source                                        Marked by
//   Thread#raise, Fiber#raise, and so Timeout     their wrappers, which call interrupts_mark
//   a trap handler                                a hook on every `raise` of the main thread
//   a thread with abort_on_exception              a hook on every `raise` of that thread
//
// Masking interrupts around users' callbacks would not do: a mask does not hold back a trap handler or Fiber#raise, it
// keeps a timeout from ending a callback that hangs, and every thread that the callback starts inherits it.
//
// Every function is for a thread that holds its GVL.
#pragma once

#include <ruby.h>
#include <stdbool.h>

void interrupts_init(void);

// Turns the hook on, for good. For the main Ractor.
void interrupts_watch(void);

void interrupts_mark(VALUE error);

// Whether `error`, which the calling thread has just rescued, is an interrupt.
bool interrupts_include(VALUE error);
