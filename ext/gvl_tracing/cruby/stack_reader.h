// Reads the holder's stack from outside while it stalls. The holder's own stack may show other code by the time that it
// notices a request: after any C call under a JIT, and otherwise after an operator that runs without a frame.
//
// The holder goes on meanwhile, and reading a stack that is changing can fault. So a helper process does it
// (util/helper_process.h), while no collection can begin, and a stack counts only if it stays the same over three
// readings. A signal handler on the holder cannot be made safe: while a block's variables move to the heap, even the
// top frame may lead to a null pointer. Nor can a signal reach a blocked call without interrupting it.
//
// A reader follows one stall meter, and has that meter's requester as its only writer.
#pragma once

#include "cruby/stacks.h"
#include "cruby/stall_meter.h"

// Compiled code can make a second long call before it notices the request.
enum { MOST_STALL_PARTS = 4 };

// A stretch of a stall in which the stack stayed the same.
struct stall_part {
  struct stall before; // The stall so far, as this part began.
  int call;            // That it was last found blocked in, or NOT_BLOCKED.
  struct captured_stack stack;
};

struct stack_reader {
  const struct stall_meter *meter;
  _Atomic uint64_t request; // The meter's `requests` that `parts` are about.
  _Atomic hold_id taken_in; // While the holder uses `parts`, which the requester then leaves alone.
  atomic_int count;         // Above MOST_STALL_PARTS once there were too many.
  struct stall_part parts[MOST_STALL_PARTS];

  // The requester's.
  struct stall at_last_reading;
  struct whole_stack scratch;
};

// The reader must live as long as the process.
void stack_reader_init(struct stack_reader *reader, const struct stall_meter *meter);

// Whether reading is possible and allowed.
bool stack_readers_are_on(void);

// For the requester, after stall_meter_look. Reads the stack once the stall has lasted for `least`, or under a JIT as
// soon as the holder is blocked; and again each time that the stall has grown by a quarter. Returns whether it tried.
bool stack_reader_follow(struct stack_reader *reader, const struct traced_thread *holder, int64_t least);

// For the holder, before stall_meter_finish. Returns how many `parts` the stall has, or 0 if they are not known. They
// are valid until stack_reader_release.
int stack_reader_take(struct stack_reader *reader);
void stack_reader_release(struct stack_reader *reader);

// The share of the `whole` stall that falls in one of its `count` parts.
struct stall stack_reader_share(const struct stack_reader *reader, int index, int count, const struct stall *whole);
