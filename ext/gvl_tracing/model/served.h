// What the attributes of a request's or a job's span say about its server.
#pragma once

#include <stdint.h>

#include "model/enums.h"

enum span_role { SPAN_PLAIN, SPAN_REQUEST, SPAN_JOB };

struct served {
  enum span_role role;
  bool has_queue_time;
  int64_t queued;   // Nanoseconds; 0 without a queue time.
  uint32_t threads; // The most that the server may start; 0 if it does not say.
  enum stamp_problem problem;
};

struct served served_of(struct text packed_attributes);
