// The pieces that rows of a Chrome trace are made of. docs/trace-format.md specifies the rows themselves.
// Every row but the file's last ends in a comma and a newline.
#pragma once

#include "formats/chrome/format.h"
#include "formats/chrome/write/json_text.h"
#include "model/timeline.h"

#define ROW_END "},\n"

// Short text that is copied whole, whatever its size, because a copy of fixed length is a few instructions.
enum { FIXED_STRING_ROOM = 64, PHASE_OFFSET = sizeof "{\"ph\":\"" - 1 };
struct fixed_string {
  char bytes[FIXED_STRING_ROOM];
  size_t size;
};

struct chrome_rows {
  struct buffer *out;
  uint32_t pid;
  int64_t origin;
  struct json_text_cache names, attributes;
  struct fixed_string opening; // {"ph":"?","pid":PID
  struct {
    int64_t from, length; // The length is 0 until there has been one.
    char digits[16];
    size_t size;
  } millisecond; // That of the last timestamp, which the next mostly shares.
};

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

// The two halves of rows_write_time.
char *rows_write_any_time(struct chrome_rows *rows, char *at, int64_t time);

static FORCE_INLINE char *rows_write_time_in_millisecond(const struct chrome_rows *rows, char *at, int64_t time) {
  uint32_t nanoseconds = (uint32_t)(time - rows->millisecond.from);
  size_t size = rows->millisecond.size;
  memcpy(at, rows->millisecond.digits, sizeof rows->millisecond.digits);
  memcpy(at + size, three_digits[nanoseconds / 1000], 4);
  at[size + 3] = '.';
  memcpy(at + size + 4, three_digits[nanoseconds % 1000], 4);
  return at + size + 7;
}

// Writes microseconds since the origin, with three decimals. `at` must have TIME_ROOM to spare.
static FORCE_INLINE char *rows_write_time(struct chrome_rows *rows, char *at, int64_t time) {
  bool in_millisecond = (uint64_t)time - (uint64_t)rows->millisecond.from < (uint64_t)rows->millisecond.length;
  return in_millisecond ? rows_write_time_in_millisecond(rows, at, time) : rows_write_any_time(rows, at, time);
}

#define rows_literal(rows, literal) buffer_append_text((rows)->out, TEXT(literal))

void rows_number(struct chrome_rows *rows, int64_t number);
void rows_time(struct chrome_rows *rows, int64_t time);

// A word of model/enums.h, which needs no escaping.
void rows_word(struct chrome_rows *rows, struct text word);

// Users' text that is likely to come again.
static inline void rows_name(struct chrome_rows *rows, struct text name) {
  json_text_append_cached(rows->out, &rows->names, json_text_append_string, name);
}

static inline void rows_attributes(struct chrome_rows *rows, struct text packed) {
  json_text_append_cached(rows->out, &rows->attributes, json_text_append_attributes, packed);
}

// The thread's name, or "Thread 7" when it has none. `room` backs the latter.
static inline struct text track_label(const struct track *track, char room[THREAD_LABEL_ROOM]) {
  return track->name.size ? track->name : nameless_thread_label(room, track->tid, track->other_ractor);
}

void rows_thread_label(struct chrome_rows *rows, const struct track *track);

// {"ph":PHASE,"pid":PID
void rows_open(struct chrome_rows *rows, char phase);

// {"ph":PHASE,"pid":PID,"ts":TIME
void rows_open_timed(struct chrome_rows *rows, char phase, int64_t time);

// {"ph":PHASE,"pid":PID,"ts":TIME,"cat":CATEGORY,"id2":{"local":"ID"}
void rows_open_in_lane(struct chrome_rows *rows, char phase, int64_t time, struct text category, uint32_t id);

// A whole row. Perfetto names a lane after its first row, so each lane opens with this one.
void rows_title_lane(struct chrome_rows *rows, int64_t time, struct text category, uint32_t id, struct text title);

// ,"args":{"tid":TID,"thread":NAME
void rows_open_thread_args(struct chrome_rows *rows, const struct track *track);
