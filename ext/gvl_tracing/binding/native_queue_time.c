// For runtime/request_age.rb. Each request meets this code with cold caches, and there Ruby's regular expressions and
// Socket::Option cost five times as much.
#include "binding/native.h"

#include <math.h>

#include "util/cycles.h"
#include "util/request_age.h"

static VALUE seconds_or_nil(double seconds) { return isnan(seconds) ? Qnil : DBL2NUM(seconds); }

static VALUE socket_wait(VALUE self, VALUE descriptor) {
  return seconds_or_nil(request_age_by_socket(NUM2INT(descriptor)));
}

static VALUE stamp_age(VALUE self, VALUE header) {
  Check_Type(header, T_STRING);
  return seconds_or_nil(request_age_by_header(ruby_text_bytes(header), nanoseconds_on(CLOCK_REALTIME)));
}

void define_native_queue_time(VALUE native) {
  rb_ext_ractor_safe(true);
  rb_define_singleton_method(native, "socket_wait", socket_wait, 1);
  rb_define_singleton_method(native, "stamp_age", stamp_age, 1);
  rb_ext_ractor_safe(false);
}
