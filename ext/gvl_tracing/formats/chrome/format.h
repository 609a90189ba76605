// What the reader and the writer of Chrome traces must agree on. docs/trace-format.md specifies the format.
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "util/text.h"

enum { CHROME_FORMAT_VERSION = 1, OS_VIEW_PID = 0, THREAD_LABEL_ROOM = 32 };

// Values of `cat`.
#define CATEGORY_SPAN TEXT("span")
#define CATEGORY_SAMPLE TEXT("sample")
#define CATEGORY_NATIVE TEXT("native")

// What a thread without a name is called. The text is in `room`.
static inline struct text nameless_thread_label(char room[THREAD_LABEL_ROOM], uint32_t tid, bool other_ractor) {
  (void)snprintf(room, THREAD_LABEL_ROOM, "Thread %" PRIu32 "%s", tid, other_ractor ? " in a Ractor" : "");
  return text_of(room);
}
