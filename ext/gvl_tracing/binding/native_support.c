// What Ruby code cannot do safely by itself: read the machine's clocks and identity, and tell interrupts from failures.
// Ruby's own ways to read the former can be mocked, need a library, or let go of the GVL in the middle of `start`.
#include "binding/native.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include "cruby/interrupts.h"
#include "cruby/locks.h"
#include "util/cgroup.h"
#include "util/cycles.h"

enum { NAME_ROOM = 256, BOOT_ID_SIZE = 36 };

static VALUE host_name(VALUE self) {
  char name[NAME_ROOM] = {0};
  return gethostname(name, sizeof name - 1) == 0 ? rb_str_new_cstr(name) : Qnil;
}

// Nil if the system does not tell.
#ifdef __APPLE__
static VALUE boot_id(VALUE self) {
  char id[BOOT_ID_SIZE + 1];
  return sysctlbyname("kern.bootsessionuuid", id, &(size_t){sizeof id}, NULL, 0) == 0 ? rb_str_new_cstr(id) : Qnil;
}
#else
static VALUE boot_id(VALUE self) {
  int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return Qnil;

  char id[BOOT_ID_SIZE];
  ssize_t size = read(fd, id, sizeof id);
  close(fd);
  return size == sizeof id ? rb_str_new(id, size) : Qnil;
}
#endif

// Processes in two containers can have the same host, boot and pid at once. Nil except on Linux.
static VALUE pid_namespace(VALUE self) {
  struct stat status;
  return stat("/proc/self/ns/pid", &status) == 0 ? ULL2NUM(status.st_ino) : Qnil;
}

// How many CPUs the process may use at once. A quota can make it a fraction.
static VALUE cpus(VALUE self) {
  double count = (double)sysconf(_SC_NPROCESSORS_ONLN), quota = cgroup_cpu_quota();
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  return DBL2NUM(quota < count ? quota : count);
}

static VALUE monotonic_nanoseconds(VALUE self) { return LL2NUM(monotonic_now()); }

static VALUE unix_nanoseconds(VALUE self) { return LL2NUM(nanoseconds_on(CLOCK_REALTIME)); }

static VALUE watch_interrupts(VALUE self) {
  interrupts_watch();
  return Qnil;
}

static VALUE mark_interrupt(VALUE self, VALUE error) {
  interrupts_mark(error);
  return error;
}

static VALUE before_interrupt(VALUE self, VALUE target) {
  bool is_followed = !EVENTS_NAME_THEIR_THREAD && tracer_is_armed() && ractor_kind_of_caller() == RACTOR_MAIN;
  if (is_followed) locks_note_interrupt(target);
  return Qnil;
}

static VALUE is_interrupt(VALUE self, VALUE error) { return interrupts_include(error) ? Qtrue : Qfalse; }

void define_native_support(VALUE native) {
  rb_define_singleton_method(native, "watch_interrupts", watch_interrupts, 0);
  rb_define_singleton_method(native, "host_name", host_name, 0);
  rb_define_singleton_method(native, "boot_id", boot_id, 0);
  rb_define_singleton_method(native, "pid_namespace", pid_namespace, 0);
  rb_define_singleton_method(native, "cpus", cpus, 0);

  rb_ext_ractor_safe(true);
  rb_define_singleton_method(native, "monotonic_nanoseconds", monotonic_nanoseconds, 0);
  rb_define_singleton_method(native, "unix_nanoseconds", unix_nanoseconds, 0);
  rb_define_singleton_method(native, "mark_interrupt", mark_interrupt, 1);
  rb_define_singleton_method(native, "before_interrupt", before_interrupt, 1);
  rb_define_singleton_method(native, "interrupt?", is_interrupt, 1);
  rb_ext_ractor_safe(false);
}
