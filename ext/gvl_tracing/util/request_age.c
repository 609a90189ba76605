#include "util/request_age.h"

#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "util/cycles.h"

enum { SECONDS_DIGITS = 10, FRACTION_DIGITS = 9 };

// The kernel counts in ticks, of 1 to 10 ms, as its coarse clock does. A count of one tick gives 0, since a tick may
// fall between any two moments.
double request_age_by_socket(int descriptor) {
#ifdef __linux__
  struct tcp_info info;
  struct timespec tick;
  if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0) return NAN;
  if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0) return NAN;

  int64_t wait = info.tcpi_last_data_recv * MILLISECOND;
  return wait < tick.tv_nsec + MILLISECOND ? 0.0 : (double)wait / SECOND;
#else
  return NAN;
#endif
}

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

static bool skip_prefix(struct text *text, struct text prefix) {
  bool found = text->size >= prefix.size && text_equal((struct text){text->bytes, prefix.size}, prefix);
  if (found) *text = (struct text){text->bytes + prefix.size, text->size - prefix.size};
  return found;
}

static struct text take_digits(struct text *text) {
  struct text digits = {text->bytes, 0};
  while (digits.size < text->size && is_digit(text->bytes[digits.size])) digits.size++;
  *text = (struct text){text->bytes + digits.size, text->size - digits.size};
  return digits;
}

// As if cut, or padded with zeroes, to `width` digits.
static int64_t number_of(struct text digits, size_t width) {
  int64_t number = 0;
  for (size_t i = 0; i < width; i++) number = number * 10 + (i < digits.size ? digits.bytes[i] - '0' : 0);
  return number;
}

// Proxies count in seconds, milliseconds, microseconds or nanoseconds, so ten digits are the seconds.
double request_age_by_header(struct text header, int64_t now) {
  struct text rest = header;
  skip_prefix(&rest, TEXT("t="));
  struct text whole = take_digits(&rest);
  bool has_point = skip_prefix(&rest, TEXT("."));
  struct text decimals = take_digits(&rest);
  if (rest.size && *rest.bytes != ' ' && *rest.bytes != ',') return NAN;
  if (whole.size < SECONDS_DIGITS || (has_point && !decimals.size) || decimals.size > FRACTION_DIGITS) return NAN;

  struct text fraction = {whole.bytes + SECONDS_DIGITS, whole.size - SECONDS_DIGITS};
  if (fraction.size % 3 || fraction.size > FRACTION_DIGITS) return NAN;
  if (!fraction.size) fraction = decimals;
  if (!fraction.size) return NAN;

  int64_t seconds = now / SECOND - number_of(whole, SECONDS_DIGITS);
  return (double)seconds + (double)(now % SECOND - number_of(fraction, FRACTION_DIGITS)) / SECOND;
}
