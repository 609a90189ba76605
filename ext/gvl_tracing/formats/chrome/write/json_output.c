#include "formats/chrome/write/json_output.h"

#include <stdarg.h>

enum { NUMBER_ROOM = 20 };

void fixed_string_format(struct fixed_string *fixed_string, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int size = vsnprintf(fixed_string->bytes, sizeof fixed_string->bytes, format, arguments);
  va_end(arguments);
  fixed_string->size = size < 0 ? 0 : strlen(fixed_string->bytes);
}

static char *write_digits(char *at, uint64_t number) {
  if (number < 1000) { // As most are: tids, counts and lanes.
    size_t size = 1 + (number >= 10) + (number >= 100);
    const char *digits = three_digits[number] + 3 - size;
    for (size_t i = 0; i < size; i++) at[i] = digits[i];
    return at + size;
  }
  char digits[NUMBER_ROOM];
  size_t first = sizeof digits;
  do digits[--first] = (char)('0' + number % 10);
  while (number /= 10);
  memcpy(at, digits + first, sizeof digits - first);
  return at + sizeof digits - first;
}

#define TEN(prefix)                                                                                                    \
  prefix "0", prefix "1", prefix "2", prefix "3", prefix "4", prefix "5", prefix "6", prefix "7", prefix "8", prefix "9"
#define HUNDRED(p)                                                                                                     \
  TEN(p "0"), TEN(p "1"), TEN(p "2"), TEN(p "3"), TEN(p "4"), TEN(p "5"), TEN(p "6"), TEN(p "7"), TEN(p "8"), TEN(p "9")

const char three_digits[1000][4] = {HUNDRED("0"), HUNDRED("1"), HUNDRED("2"), HUNDRED("3"), HUNDRED("4"),
                                    HUNDRED("5"), HUNDRED("6"), HUNDRED("7"), HUNDRED("8"), HUNDRED("9")};

NEVER_INLINE char *json_write_any_time(struct json_output *json, char *at, int64_t time) {
  int64_t elapsed = time > json->origin ? time - json->origin : 0;
  if (elapsed < MILLISECOND) { // JSON allows no leading zeroes.
    at = write_digits(at, (uint64_t)(elapsed / MICROSECOND));
    *at++ = '.';
    return (char *)memcpy(at, three_digits[elapsed % MICROSECOND], 3) + 3;
  }
  json->millisecond.from = time - elapsed % MILLISECOND;
  json->millisecond.length = MILLISECOND;
  char *digits = json->millisecond.digits;
  json->millisecond.size = (size_t)(write_digits(digits, (uint64_t)(elapsed / MILLISECOND)) - digits);
  return json_write_time_in_millisecond(json, at, time);
}

void json_put_number(struct json_output *json, int64_t number) {
  char *at = buffer_reserve(json->out, NUMBER_ROOM + 1);
  if (!at) return;
  if (number < 0) *at++ = '-';
  json->out->size = (size_t)(write_digits(at, number < 0 ? -(uint64_t)number : (uint64_t)number) - json->out->bytes);
}

void json_put_time(struct json_output *json, int64_t time) {
  char *at = buffer_reserve(json->out, TIME_ROOM);
  if (at) json->out->size = (size_t)(json_write_time(json, at, time) - json->out->bytes);
}

void json_put_quoted(struct json_output *json, struct text name) {
  json_put_literal(json, "\"");
  buffer_append_text(json->out, name);
  json_put_literal(json, "\"");
}

void json_put_thread_label(struct json_output *json, const struct track *track) {
  char room[THREAD_LABEL_ROOM];
  json_put_name(json, track_label(track, room));
}

void json_open(struct json_output *json, char phase) {
  if (!json->opening.size) fixed_string_format(&json->opening, "{\"ph\":\"?\",\"pid\":%" PRIu32, json->pid);
  char *start = buffer_reserve(json->out, FIXED_STRING_ROOM);
  if (!start) return;

  json->out->size = (size_t)(fixed_string_copy(start, &json->opening) - json->out->bytes);
  start[PHASE_OFFSET] = phase;
}

void json_open_timed(struct json_output *json, char phase, int64_t time) {
  json_open(json, phase);
  json_put_literal(json, ",\"ts\":");
  json_put_time(json, time);
}

void json_open_in_lane(struct json_output *json, char phase, int64_t time, struct text category, uint32_t id) {
  json_open_timed(json, phase, time);
  json_put_literal(json, ",\"cat\":\"");
  buffer_append_text(json->out, category);
  json_put_literal(json, "\",\"id2\":{\"local\":\"");
  json_put_number(json, id);
  json_put_literal(json, "\"}");
}

void json_title_lane(struct json_output *json, int64_t time, struct text category, uint32_t id, struct text title) {
  json_open_in_lane(json, 'n', time, category, id);
  json_put_literal(json, ",\"name\":");
  json_text_append_string(json->out, title);
  json_put_literal(json, JSON_EVENT_END);
}

void json_open_thread_args(struct json_output *json, const struct track *track) {
  json_put_literal(json, ",\"args\":{\"tid\":");
  json_put_number(json, track->tid);
  json_put_literal(json, ",\"thread\":");
  json_put_thread_label(json, track);
}
