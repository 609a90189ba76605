// The machine's clocks, name and boot. Ruby's own ways to read them can be mocked by the program, need a library to be
// required, or would let go of the GVL in the middle of `start`.
#include "binding/native.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/cycles.h"

enum { NAME_ROOM = 256, BOOT_ID_SIZE = 36 };

static VALUE host_name(VALUE self) {
  char name[NAME_ROOM] = {0};
  return gethostname(name, sizeof name - 1) == 0 ? rb_str_new_cstr(name) : Qnil;
}

// Nil except on Linux.
static VALUE boot_id(VALUE self) {
  int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return Qnil;

  char id[BOOT_ID_SIZE];
  ssize_t size = read(fd, id, sizeof id);
  close(fd);
  return size == sizeof id ? rb_str_new(id, size) : Qnil;
}

// Processes in two containers can have the same host, boot and pid at once. Nil except on Linux.
static VALUE pid_namespace(VALUE self) {
  struct stat status;
  return stat("/proc/self/ns/pid", &status) == 0 ? ULL2NUM(status.st_ino) : Qnil;
}

static VALUE monotonic_nanoseconds(VALUE self) { return LL2NUM(monotonic_now()); }

static VALUE unix_nanoseconds(VALUE self) { return LL2NUM(nanoseconds_on(CLOCK_REALTIME)); }

void define_native_host(VALUE native) {
  rb_define_singleton_method(native, "host_name", host_name, 0);
  rb_define_singleton_method(native, "boot_id", boot_id, 0);
  rb_define_singleton_method(native, "pid_namespace", pid_namespace, 0);

  rb_ext_ractor_safe(true);
  rb_define_singleton_method(native, "monotonic_nanoseconds", monotonic_nanoseconds, 0);
  rb_define_singleton_method(native, "unix_nanoseconds", unix_nanoseconds, 0);
  rb_ext_ractor_safe(false);
}
