// Native.await_client, in which the thread of GvlTracing.listen waits.
#include "native.h"

#include <poll.h>
#include <ruby/thread.h>

#include "core/ticks.h"

// A process is idle when it has used less CPU time than this in one look.
#define LOOK SECOND
#define IDLE_CPU_TIME (10 * MILLISECOND)

static void *poll_while_busy(void *socket) {
  for (int64_t before = nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID);;) {
    if (poll(socket, 1, LOOK / MILLISECOND) != 0) return NULL;
    int64_t after = nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID);
    if (after - before < IDLE_CPU_TIME) return NULL;
    before = after;
  }
}

// True when the socket has something to say; false when the process is idle, or the thread was interrupted. A timeout
// in Ruby would queue for the GVL in a busy process, and so be the very waiter that makes a hold count.
static VALUE await_client(VALUE self, VALUE fd) {
  struct pollfd socket = {.fd = NUM2INT(fd), .events = POLLIN};
  rb_thread_call_without_gvl(poll_while_busy, &socket, RUBY_UBF_IO, NULL);
  return socket.revents ? Qtrue : Qfalse;
}

void define_native_listener(VALUE native) { rb_define_singleton_method(native, "await_client", await_client, 1); }
