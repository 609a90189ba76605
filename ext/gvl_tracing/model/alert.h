// Why a flight recorder dumped: the wait, hold or span that passed its limit. A dump has it in its metadata.
#pragma once

#include "model/event.h"

enum trigger { TRIGGER_WAIT, TRIGGER_HOLD, TRIGGER_SPAN, TRIGGER_LOCK, TRIGGER_POOL, TRIGGER_COUNT };

extern const char *const trigger_names[TRIGGER_COUNT];

// The key in the metadata that a merge must renumber.
#define ALERT_TID_KEY TEXT("trigger_tid")

enum { ALERT_NAME_ROOM = 257 };

// It owns nothing, and may be copied. Without a limit, the dump was asked for, and only `tid` and `fired` are set.
struct alert {
  enum trigger trigger;
  uint32_t tid; // The thread that waited, held, or was in the span.
  int64_t began, fired, limit;
  uint64_t id;                   // The span's.
  int64_t duration;              // Of that wait, hold or span, so far.
  bool unfinished;               // It is still going on.
  double severity;               // The longest wait, hold or span in the dump, as a multiple of that trigger's limit.
  char thread[ALERT_NAME_ROOM];  // Its name, which may be empty.
  char subject[ALERT_NAME_ROOM]; // The name of the span, the lock or the pool.
};

// The trigger's name, or "request".
static inline const char *alert_cause(const struct alert *alert) {
  return alert->limit ? trigger_names[alert->trigger] : "request";
}

// Sets `thread` or `subject` to as much of the name as fits.
void alert_set_name(char room[ALERT_NAME_ROOM], struct text name);

// Appends a sentence such as `thread "worker" held the GVL for 312 ms`. The names in it are not escaped.
void alert_describe(struct buffer *sentence, const struct alert *alert);

// For an alert with a limit, and times on the monotonic clock.
void alert_append_metadata(struct buffer *metadata, const struct alert *alert);

// Reads that back, with `began` counted from the metadata's origin. Returns false if there is none, or it is not valid.
bool alert_from_metadata(struct alert *alert, struct text metadata);
