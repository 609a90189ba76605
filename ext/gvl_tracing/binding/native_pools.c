// What runtime/pools.rb tells of connection pools. A pool's `key` is its object's id.
#include "binding/native.h"

#include <ruby/fiber/scheduler.h>

#include "cruby/locks.h"
#include "cruby/ruby_text.h"

enum { SLOT_BITS = 16 };

static struct traced_thread *recorded_caller(void) {
  struct traced_thread *thread = tracer_is_armed() ? holder_confirm() : NULL;
  return thread && thread->ractor_kind == RACTOR_MAIN ? thread : NULL;
}

// `name` must be UTF-8.
static VALUE enter_pool(VALUE self, VALUE key, VALUE name, VALUE size) {
  Check_Type(key, T_FIXNUM);
  Check_Type(name, T_STRING);
  struct traced_thread *thread = recorded_caller();
  bool has_size = FIXNUM_P(size) && FIX2LONG(size) > 0 && FIX2LONG(size) <= INT32_MAX;
  if (thread) pool_enter(thread, key, ruby_text_bytes(name), has_size ? FIX2UINT(size) : 0);
  return Qnil;
}

// If the caller has `got` a connection, returns the borrower, as an Integer for return_connection; or else nil.
// Leases belong to threads, so those of a scheduler's fibers could not be told apart, and are left out.
static VALUE leave_pool(VALUE self, VALUE got) {
  struct traced_thread *thread = tracer_hooks_active() ? holder_confirm() : NULL;
  if (!thread) return Qnil;

  bool leased = RTEST(got) && NIL_P(rb_fiber_scheduler_current()) && pool_lease(thread);
  thread->pool = 0;
  return leased ? ULL2NUM((uint64_t)thread->tid << SLOT_BITS | thread->slot) : Qnil;
}

// `borrower` is nil for the caller. `used` is nanoseconds, or nil.
static VALUE return_connection(VALUE self, VALUE key, VALUE borrower, VALUE used) {
  Check_Type(key, T_FIXNUM);
  const struct traced_thread *thread = recorded_caller();
  if (thread && !NIL_P(borrower)) {
    uint64_t number = NUM2ULL(borrower);
    uint32_t slot = (uint16_t)number;
    thread =
        slot < thread_slot_limit() && thread_in_slot(slot)->tid == number >> SLOT_BITS ? thread_in_slot(slot) : NULL;
  }
  if (thread) pool_return(thread, key, NIL_P(used) ? -1 : NUM2LL(used));
  return Qnil;
}

void define_native_pools(VALUE native) {
  rb_ext_ractor_safe(true);
  rb_define_singleton_method(native, "enter_pool", enter_pool, 3);
  rb_define_singleton_method(native, "leave_pool", leave_pool, 1);
  rb_define_singleton_method(native, "return_connection", return_connection, 3);
  rb_ext_ractor_safe(false);
}
