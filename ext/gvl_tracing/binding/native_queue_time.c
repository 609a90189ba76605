// The two readings behind a request's queue time (integrations/rack/queue_time.rb). Each request meets this code with
// cold caches, and there Ruby's regular expressions and Socket::Option cost five times as much.
#include "binding/native.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "util/cycles.h"

enum { SECONDS_DIGITS = 10, FRACTION_DIGITS = 9 };

// How many seconds ago a TCP connection's last bytes arrived. Linux notes that moment whether or not the connection has
// been accepted, so for a request it covers the listen backlog and the server's own queue. Nil for any other
// descriptor, and on other systems.
//
// The kernel counts in ticks, of 1 to 10 ms, as its coarse clock does. A count of one tick gives 0, since a tick may
// fall between any two moments.
static VALUE socket_wait(VALUE self, VALUE descriptor) {
#ifdef __linux__
  struct tcp_info info;
  struct timespec tick;
  if (getsockopt(NUM2INT(descriptor), IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0) return Qnil;
  if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0) return Qnil;

  int64_t wait = info.tcpi_last_data_recv * MILLISECOND;
  return DBL2NUM(wait < tick.tv_nsec + MILLISECOND ? 0.0 : (double)wait / SECOND);
#else
  return Qnil;
#endif
}

static bool skip_prefix(struct text *text, struct text prefix) {
  bool found = text->size >= prefix.size && text_equal((struct text){text->bytes, prefix.size}, prefix);
  if (found) *text = (struct text){text->bytes + prefix.size, text->size - prefix.size};
  return found;
}

static struct text take_digits(struct text *text) {
  struct text digits = {text->bytes, 0};
  while (digits.size < text->size && rb_isdigit(text->bytes[digits.size])) digits.size++;
  *text = (struct text){text->bytes + digits.size, text->size - digits.size};
  return digits;
}

// As if cut, or padded with zeroes, to `width` digits.
static int64_t number_of(struct text digits, size_t width) {
  int64_t number = 0;
  for (size_t i = 0; i < width; i++) number = number * 10 + (i < digits.size ? digits.bytes[i] - '0' : 0);
  return number;
}

// How many seconds ago an X-Request-Start header was written, or nil if it is malformed. Proxies count from 1970 in
// seconds, milliseconds, microseconds or nanoseconds, so ten digits are the seconds. Whole seconds are refused, since
// their rounding would look like half a second in a queue.
static VALUE stamp_age(VALUE self, VALUE header) {
  Check_Type(header, T_STRING);
  struct text rest = ruby_text_bytes(header);
  skip_prefix(&rest, TEXT("t="));
  struct text whole = take_digits(&rest);
  bool has_point = skip_prefix(&rest, TEXT("."));
  struct text decimals = take_digits(&rest);
  if (rest.size && *rest.bytes != ' ' && *rest.bytes != ',') return Qnil;
  if (whole.size < SECONDS_DIGITS || (has_point && !decimals.size) || decimals.size > FRACTION_DIGITS) return Qnil;

  struct text fraction = {whole.bytes + SECONDS_DIGITS, whole.size - SECONDS_DIGITS};
  if (fraction.size % 3 || fraction.size > FRACTION_DIGITS) return Qnil;
  if (!fraction.size) fraction = decimals;
  if (!fraction.size) return Qnil;

  int64_t now = nanoseconds_on(CLOCK_REALTIME);
  int64_t seconds = now / SECOND - number_of(whole, SECONDS_DIGITS);
  return DBL2NUM((double)seconds + (double)(now % SECOND - number_of(fraction, FRACTION_DIGITS)) / SECOND);
}

void define_native_queue_time(VALUE native) {
  rb_ext_ractor_safe(true);
  rb_define_singleton_method(native, "socket_wait", socket_wait, 1);
  rb_define_singleton_method(native, "stamp_age", stamp_age, 1);
  rb_ext_ractor_safe(false);
}
