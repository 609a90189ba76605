#include "formats/chrome/write/chrome_rows.h"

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

NEVER_INLINE char *rows_write_any_time(struct chrome_rows *rows, char *at, int64_t time) {
  int64_t elapsed = time > rows->origin ? time - rows->origin : 0;
  if (elapsed < MILLISECOND) { // JSON allows no leading zeroes.
    at = write_digits(at, (uint64_t)(elapsed / MICROSECOND));
    *at++ = '.';
    return (char *)memcpy(at, three_digits[elapsed % MICROSECOND], 3) + 3;
  }
  rows->millisecond.from = time - elapsed % MILLISECOND;
  rows->millisecond.length = MILLISECOND;
  char *digits = rows->millisecond.digits;
  rows->millisecond.size = (size_t)(write_digits(digits, (uint64_t)(elapsed / MILLISECOND)) - digits);
  return rows_write_time_in_millisecond(rows, at, time);
}

void rows_number(struct chrome_rows *rows, int64_t number) {
  char *at = buffer_reserve(rows->out, NUMBER_ROOM + 1);
  if (!at) return;
  if (number < 0) *at++ = '-';
  rows->out->size = (size_t)(write_digits(at, number < 0 ? -(uint64_t)number : (uint64_t)number) - rows->out->bytes);
}

void rows_time(struct chrome_rows *rows, int64_t time) {
  char *at = buffer_reserve(rows->out, TIME_ROOM);
  if (at) rows->out->size = (size_t)(rows_write_time(rows, at, time) - rows->out->bytes);
}

void rows_word(struct chrome_rows *rows, struct text word) {
  rows_literal(rows, "\"");
  buffer_append_text(rows->out, word);
  rows_literal(rows, "\"");
}

void rows_thread_label(struct chrome_rows *rows, const struct track *track) {
  char room[THREAD_LABEL_ROOM];
  rows_name(rows, track_label(track, room));
}

void rows_open(struct chrome_rows *rows, char phase) {
  if (!rows->opening.size) fixed_string_format(&rows->opening, "{\"ph\":\"?\",\"pid\":%" PRIu32, rows->pid);
  char *row = buffer_reserve(rows->out, FIXED_STRING_ROOM);
  if (!row) return;

  rows->out->size = (size_t)(fixed_string_copy(row, &rows->opening) - rows->out->bytes);
  row[PHASE_OFFSET] = phase;
}

void rows_open_timed(struct chrome_rows *rows, char phase, int64_t time) {
  rows_open(rows, phase);
  rows_literal(rows, ",\"ts\":");
  rows_time(rows, time);
}

void rows_open_in_lane(struct chrome_rows *rows, char phase, int64_t time, struct text category, uint32_t id) {
  rows_open_timed(rows, phase, time);
  rows_literal(rows, ",\"cat\":\"");
  buffer_append_text(rows->out, category);
  rows_literal(rows, "\",\"id2\":{\"local\":\"");
  rows_number(rows, id);
  rows_literal(rows, "\"}");
}

void rows_title_lane(struct chrome_rows *rows, int64_t time, struct text category, uint32_t id, struct text title) {
  rows_open_in_lane(rows, 'n', time, category, id);
  rows_literal(rows, ",\"name\":");
  json_text_append_string(rows->out, title);
  rows_literal(rows, ROW_END);
}

void rows_open_thread_args(struct chrome_rows *rows, const struct track *track) {
  rows_literal(rows, ",\"args\":{\"tid\":");
  rows_number(rows, track->tid);
  rows_literal(rows, ",\"thread\":");
  rows_thread_label(rows, track);
}
