// The parts that JSON events of a Chrome trace are made of. docs/trace-format.md specifies the events.
// Every JSON event but the file's last ends in a comma and a newline. Failures set the buffer's `failed`.
#pragma once

#include "formats/chrome/format.h"
#include "model/timeline.h"
#include "util/intern.h"

#define JSON_EVENT_END "},\n"

// Short text that is copied whole, whatever its size, because a copy of fixed length is a few instructions.
enum { FIXED_STRING_ROOM = 64, PHASE_OFFSET = sizeof "{\"ph\":\"" - 1 };
struct fixed_string {
  char bytes[FIXED_STRING_ROOM];
  size_t size;
};

// Remembers how recent strings were written, since jansson takes many times as long as the rest of a JSON event.
struct json_text_cache {
  struct intern strings;
  struct buffer ends, written; // String number N is written[ends[N - 1]...ends[N]].
};

struct json_output {
  struct buffer *out;
  uint32_t pid;
  int64_t origin;
  struct json_text_cache names, attributes;
  struct fixed_string opening; // {"ph":"?","pid":PID
  struct {
    int64_t from, length; // The length is 0 until there has been one.
    char digits[16];
    size_t size;
  } millisecond; // The millisecond of the last timestamp. The next is mostly in it too, and reuses its digits.
};

// jansson seeds its hash function at first use, and other callers spin until that is done: for ever, in a child that
// was forked meanwhile. So call this where no fork can overlap it, before an OS thread may write JSON.
void json_output_prepare(void);
void json_output_free(struct json_output *json);

__attribute__((format(printf, 2, 3))) void fixed_string_format(struct fixed_string *fixed_string, const char *format,
                                                               ...);

// `at` must have FIXED_STRING_ROOM to spare. Returns the end of the text.
static inline char *fixed_string_copy(char *at, const struct fixed_string *fixed_string) {
  memcpy(at, fixed_string->bytes, FIXED_STRING_ROOM);
  return at + fixed_string->size;
}

enum { TIME_ROOM = 32 };

// From "000" to "999".
extern const char three_digits[1000][4];

// json_write_time calls one of these two: for any time, or for one in the millisecond of the last timestamp.
char *json_write_any_time(struct json_output *json, char *at, int64_t time);

static FORCE_INLINE char *json_write_time_in_millisecond(const struct json_output *json, char *at, int64_t time) {
  uint32_t nanoseconds = (uint32_t)(time - json->millisecond.from);
  size_t size = json->millisecond.size;
  memcpy(at, json->millisecond.digits, sizeof json->millisecond.digits);
  memcpy(at + size, three_digits[nanoseconds / 1000], 4);
  at[size + 3] = '.';
  memcpy(at + size + 4, three_digits[nanoseconds % 1000], 4);
  return at + size + 7;
}

// Writes microseconds since the origin, with three decimals. `at` must have TIME_ROOM to spare.
static FORCE_INLINE char *json_write_time(struct json_output *json, char *at, int64_t time) {
  bool in_millisecond = (uint64_t)time - (uint64_t)json->millisecond.from < (uint64_t)json->millisecond.length;
  return in_millisecond ? json_write_time_in_millisecond(json, at, time) : json_write_any_time(json, at, time);
}

#define json_put_literal(json, literal) buffer_append_text((json)->out, TEXT(literal))

// Writes a literal and then a value, as json_put_TYPE does.
#define JSON_PUT(json, literal, type, value) (json_put_literal(json, literal), json_put_##type(json, value))

void json_put_number(struct json_output *json, int64_t number);
void json_put_time(struct json_output *json, int64_t time);

// A name from model/enums.h, which needs no escaping.
void json_put_quoted(struct json_output *json, struct text name);

// Users' text. A name is a string that is likely to come again, and is cached.
void json_put_string(struct json_output *json, struct text string);
void json_put_name(struct json_output *json, struct text name);

// Writes packed attributes as an object. A real reads back exactly, and has at most 19 decimals.
void json_put_attributes(struct json_output *json, struct text packed);

// A thread's label is its name, or "Thread 7" when it has none.
void json_put_thread_label(struct json_output *json, const struct track *track);

// Appends the label, `before`, the tid and `after`, as plain text.
void append_label_and_tid(struct buffer *text, const struct track *track, const char *before, const char *after);

// {"ph":PHASE,"pid":PID
void json_open(struct json_output *json, char phase);

// {"ph":PHASE,"pid":PID,"ts":TIME
void json_open_timed(struct json_output *json, char phase, int64_t time);

// {"ph":PHASE,"pid":PID,"ts":TIME,"cat":CATEGORY,"id2":{"local":"ID"}
void json_open_in_lane(struct json_output *json, char phase, int64_t time, struct text category, uint32_t id);

// A whole JSON event. Perfetto names a lane after its first JSON event, so each lane opens with this one.
void json_title_lane(struct json_output *json, int64_t time, struct text category, uint32_t id, struct text title);

// ,"args":{"tid":TID,"thread":NAME
void json_open_thread_args(struct json_output *json, const struct track *track);
