// Which machine and boot a trace comes from, so that traces on one monotonic clock can be told from others.
// Ruby's own ways need a library to be required, or would let go of the GVL in the middle of `start`.
#include "native.h"

#include <fcntl.h>
#include <unistd.h>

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

void define_native_host(VALUE native) {
  rb_define_singleton_method(native, "host_name", host_name, 0);
  rb_define_singleton_method(native, "boot_id", boot_id, 0);
}
