// The two readings behind a request's queue time. Each is in seconds, or NAN if it is not known.
#pragma once

#include <stdint.h>

#include "util/text.h"

// Since a TCP connection's last bytes arrived. Linux notes that moment whether or not the connection has been accepted,
// so it covers the listen backlog and the server's own queue. Other descriptors and other systems do not tell.
double request_age_by_socket(int descriptor);

// Since an X-Request-Start header was written. `now` is in nanoseconds since 1970. Whole seconds are refused, since
// their rounding would look like half a second in a queue.
double request_age_by_header(struct text header, int64_t now);
