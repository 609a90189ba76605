#include "formats/chrome/read/diagnostics.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

_Static_assert(WARNING_COUNT + 1 <= TRACE_MAX_WARNINGS, "each kind of warning needs a message, and so does a cut");

// jansson's messages quote the file, whose bytes may be anything.
static void keep_printable(char *message) {
  for (; *message; message++) {
    if ((uint8_t)*message < ' ' || (uint8_t)*message > '~') *message = '?';
  }
}

bool diagnostics_fail(struct diagnostics *diagnostics, const struct place *place, const char *format, ...) {
  if (diagnostics_failed(diagnostics)) return false;

  char *message = diagnostics->outcome.error;
  if (place) snprintf(message, TRACE_MESSAGE_ROOM, "line %" PRIu64 ", byte %" PRIu64 ": ", place->line, place->byte);
  size_t used = strlen(message);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message + used, TRACE_MESSAGE_ROOM - used, format, arguments);
  va_end(arguments);
  keep_printable(message);
  return false;
}

bool diagnostics_out_of_memory(struct diagnostics *diagnostics) {
  return diagnostics_fail(diagnostics, NULL, "out of memory");
}

void diagnostics_conclude(struct diagnostics *diagnostics, const struct place *cut_at) {
  static const char *const descriptions[WARNING_COUNT] = {
      [WARNING_UNKNOWN_SLICE] = "slices left out because they are not thread states",
      [WARNING_OVERLAP] = "states that were ended early because their thread's next state overlaps them",
      [WARNING_UNDEFINED_STACK] = "samples left out because their stack is not defined",
      [WARNING_DISK_FULL] = "processes whose trace ends early because the disk was nearly full",
  };

  struct trace_outcome *outcome = &diagnostics->outcome;
  if (diagnostics_failed(diagnostics)) return;

  outcome->complete = !cut_at;
  if (cut_at) {
    snprintf(outcome->warnings[outcome->warning_count++], TRACE_MESSAGE_ROOM,
             "the file was cut short at line %" PRIu64 ", so it is incomplete; all before the cut was read",
             cut_at->line);
  }
  for (int warning = 0; warning < WARNING_COUNT; warning++) {
    if (!diagnostics->warning_counts[warning]) continue;
    snprintf(outcome->warnings[outcome->warning_count++], TRACE_MESSAGE_ROOM, "%s: %" PRIu64, descriptions[warning],
             diagnostics->warning_counts[warning]);
  }
}
