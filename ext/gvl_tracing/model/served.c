#include "model/served.h"

#include "model/attributes.h"
#include "util/cycles.h"

#define LONGEST_QUEUE_SECONDS 1e6

struct served served_of(struct text packed_attributes) {
  struct served served = {0};
  for (struct attribute attribute; attributes_next(&packed_attributes, &attribute);) {
    bool is_integer = attribute.type == ATTRIBUTE_INTEGER;
    if (text_equal(attribute.key, TEXT("span_kind"))) {
      if (text_equal(attribute.string, TEXT("request"))) served.role = SPAN_REQUEST;
      if (text_equal(attribute.string, TEXT("job"))) served.role = SPAN_JOB;
    } else if (text_equal(attribute.key, TEXT("queue_time")) && (is_integer || attribute.type == ATTRIBUTE_REAL)) {
      double seconds = is_integer ? (double)attribute.integer : attribute.real;
      served.has_queue_time = seconds >= 0 && seconds <= LONGEST_QUEUE_SECONDS;
      served.queued = served.has_queue_time ? (int64_t)(seconds * SECOND) : 0;
    } else if (text_equal(attribute.key, TEXT("threads")) && is_integer) {
      served.threads = attribute.integer > 0 && attribute.integer <= UINT16_MAX ? (uint32_t)attribute.integer : 0;
    } else if (text_equal(attribute.key, TEXT("queue_problem"))) {
      served.problem = (enum stamp_problem)enum_index(stamp_problem_names, STAMP_PROBLEM_COUNT, attribute.string);
    }
  }
  return served;
}
