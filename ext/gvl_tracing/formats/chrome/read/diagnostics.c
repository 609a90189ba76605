#include "formats/chrome/read/diagnostics.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

_Static_assert(ODDITY_COUNT + 1 <= TRACE_MAX_WARNINGS, "every oddity and the cut need room for a warning");

// jansson's messages quote the file, whose bytes may be anything.
static void keep_printable(char *message) {
  for (; *message; message++) {
    if ((uint8_t)*message < ' ' || (uint8_t)*message > '~') *message = '?';
  }
}

bool problems_fail(struct problems *problems, const struct place *place, const char *format, ...) {
  if (problems_failed(problems)) return false;

  char *message = problems->outcome.error;
  if (place) snprintf(message, TRACE_MESSAGE_ROOM, "line %" PRIu64 ", byte %" PRIu64 ": ", place->line, place->byte);
  size_t used = strlen(message);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message + used, TRACE_MESSAGE_ROOM - used, format, arguments);
  va_end(arguments);
  keep_printable(message);
  return false;
}

bool problems_out_of_memory(struct problems *problems) { return problems_fail(problems, NULL, "out of memory"); }

void problems_conclude(struct problems *problems, const struct place *cut_at) {
  static const char *const descriptions[ODDITY_COUNT] = {
      [ODDITY_FOREIGN_SLICE] = "slices left out because they are not thread states",
      [ODDITY_OVERLAP] = "states that were ended early because their thread's next state overlaps them",
      [ODDITY_UNDEFINED_STACK] = "samples left out because their stack is not defined",
      [ODDITY_DISK_FULL] = "processes whose trace ends early because the disk was nearly full",
  };

  struct trace_outcome *outcome = &problems->outcome;
  if (problems_failed(problems)) return;

  outcome->complete = !cut_at;
  if (cut_at) {
    snprintf(outcome->warnings[outcome->warning_count++], TRACE_MESSAGE_ROOM,
             "the file was cut short at line %" PRIu64 ", so it is incomplete; all before the cut was read",
             cut_at->line);
  }
  for (int oddity = 0; oddity < ODDITY_COUNT; oddity++) {
    if (!problems->oddities[oddity]) continue;
    snprintf(outcome->warnings[outcome->warning_count++], TRACE_MESSAGE_ROOM, "%s: %" PRIu64, descriptions[oddity],
             problems->oddities[oddity]);
  }
}
