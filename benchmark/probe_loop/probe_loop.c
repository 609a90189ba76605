// One probe in a bare loop, since a hit is far too cheap to be seen beside Ruby's own work. For Linux only.
#include <ruby.h>

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probes/patch_point.h"

static struct patched_flag armed;
static volatile long handled;

extern const char classic_probe[] __attribute__((visibility("hidden")));

static __attribute__((noinline)) void handle(void) { handled++; }

// A `nop` for the kernel, and then the tracer's own test.
static __attribute__((noinline)) VALUE hit(VALUE self, VALUE count) {
  for (long left = NUM2LONG(count); left > 0; left--) {
    __asm__ volatile(".ifndef classic_probe\n classic_probe: nop\n .endif");
    if (patched_flag_test(&armed)) handle();
  }
  return self;
}

static VALUE hits_handled(VALUE self) { return LONG2NUM(handled); }

static VALUE arm_flag(VALUE self) {
  patched_flag_set(&armed, false);
  return self;
}

static VALUE arm_jump(VALUE self) {
  patched_flag_set(&armed, true);
  if (armed.patch_error) rb_syserr_fail(armed.patch_error, "patching code");
  return self;
}

static VALUE probe_address(VALUE self) { return ULL2NUM((uintptr_t)classic_probe); }

// In this process only. Returns a descriptor that gives the count of hits. No BPF program runs, so no uprobe is
// cheaper.
static VALUE attach_uprobe(VALUE self, VALUE event_type, VALUE path, VALUE offset) {
  struct perf_event_attr event = {.size = sizeof event,
                                  .type = NUM2UINT(event_type),
                                  .config1 = (uintptr_t)StringValueCStr(path),
                                  .config2 = NUM2ULL(offset)};
  long descriptor = syscall(SYS_perf_event_open, &event, getpid(), -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (descriptor < 0) rb_sys_fail("attaching a uprobe");
  return LONG2NUM(descriptor);
}

RUBY_FUNC_EXPORTED void Init_probe_loop(void);

void Init_probe_loop(void) {
  VALUE module = rb_define_module("ProbeLoop");
  rb_define_singleton_method(module, "hit", hit, 1);
  rb_define_singleton_method(module, "handled", hits_handled, 0);
  rb_define_singleton_method(module, "arm_flag", arm_flag, 0);
  rb_define_singleton_method(module, "arm_jump", arm_jump, 0);
  rb_define_singleton_method(module, "probe_address", probe_address, 0);
  rb_define_singleton_method(module, "attach_uprobe", attach_uprobe, 3);
}
