// The JSON events for spans, marks and samples, and the definitions of the frames and stacks that samples use.
#pragma once

#include "formats/chrome/write/json_output.h"
#include "model/symbols.h"

// Each thread's spans have a lane of their own. `lane_titled` is the track's own flag, false at first.
void spans_write_open(struct json_output *json, const struct track *track, const struct event *event,
                      bool *lane_titled);
void spans_write_close(struct json_output *json, const struct track *track, const struct event *event);
void spans_write_mark(struct json_output *json, const struct track *track, const struct event *event);

enum { SAMPLE_SYMBOL_BYTES = 4 * 1024 * 1024 };

struct chrome_samples {
  struct symbols symbols; // Its owner initializes it with SAMPLE_SYMBOL_BYTES, and clears it.
  // Ids in the file are never reused: when the table fills and starts again, its ids continue from these.
  uint32_t frames_before, stacks_before;
  bool lane_titled, native_lane_titled;
};

// The sample that stands for most of a thread's current slice. All zeroes is none.
struct leading_sample {
  uint32_t stack_id;
  int64_t interval;
};

// Writes the sample, after any definition that the file lacks, and lets it compete for `leading`.
void samples_write(struct chrome_samples *samples, struct json_output *json, const struct track *track,
                   const struct event *event, struct leading_sample *leading);

void samples_write_native(struct chrome_samples *samples, struct json_output *json, const struct event *event);

// For the E event of a sampled slice: writes `,"args":{...}` with the innermost frames as readable text.
void samples_write_details(const struct chrome_samples *samples, struct json_output *json,
                           const struct leading_sample *leading);
