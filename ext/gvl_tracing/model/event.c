// What EVENT_TABLE generates: the descriptions, and the compact encoding.
//
// An encoded event is a series of numbers, seven bits to a byte: its type, its tid, its time less a base, its fields,
// and one last number that holds all of its enums as digits. A text is its size and its bytes; a stack is its id.
#include "model/event.h"

#include "model/symbols.h"

#define DESCRIBE_FIELD(name, member, type) {name, type, offsetof(struct event, member)},
#define DESCRIBE_ENUM(name, member, tag, count) {name, FIELD_ENUM, offsetof(struct event, member), tag##_names},
#define DESCRIBE_EVENT(constant, name, fields)                                                                         \
  {name, (const struct event_field[]){fields(DESCRIBE_FIELD, DESCRIBE_ENUM){NULL}}},

const struct event_description event_descriptions[] = {EVENT_TABLE(DESCRIBE_EVENT)};

enum { MORE_BITS = 0x80, NUMBER_ROOM = 10, NUMBERS_IN_EVERY_EVENT = 4 };

static inline char *put_number(char *at, uint64_t number) {
  for (; number >= MORE_BITS; number >>= 7) *at++ = (char)(number | MORE_BITS);
  *at++ = (char)number;
  return at;
}

static char *put_text(char *at, struct text text) {
  at = put_number(at, text.size);
  if (text.size) memcpy(at, text.bytes, text.size);
  return at + text.size;
}

static inline uint64_t get_number(const char **at) {
  uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    uint8_t byte = (uint8_t) * (*at)++;
    number |= (uint64_t)(byte & (MORE_BITS - 1)) << shift;
    if (byte < MORE_BITS) return number;
  }
}

static struct text get_text(const char **at) {
  size_t size = get_number(at);
  *at += size;
  return (struct text){*at - size, size};
}

// These three are inlined with a constant `type`, so only one branch of each is left.

static FORCE_INLINE size_t field_room(enum field_type type, const void *value) {
  return NUMBER_ROOM + (type == FIELD_TEXT || type == FIELD_ATTRIBUTES ? ((const struct text *)value)->size : 0);
}

static FORCE_INLINE char *put_field(char *at, enum field_type type, const void *value, struct symbols *symbols) {
  if (type == FIELD_BOOL) return put_number(at, *(const bool *)value);
  if (type == FIELD_UINT32) return put_number(at, *(const uint32_t *)value);
  if (type == FIELD_UINT64 || type == FIELD_INT64) return put_number(at, *(const uint64_t *)value);
  if (type == FIELD_STACK) return put_number(at, symbols_add_stack(symbols, *(const struct stack *)value));
  return put_text(at, *(const struct text *)value);
}

static FORCE_INLINE void get_field(const char **at, enum field_type type, void *value, const struct symbols *symbols,
                                   struct frame *room) {
  if (type == FIELD_BOOL) *(bool *)value = get_number(at);
  if (type == FIELD_UINT32) *(uint32_t *)value = (uint32_t)get_number(at);
  if (type == FIELD_UINT64 || type == FIELD_INT64) *(uint64_t *)value = get_number(at);
  if (type == FIELD_TEXT || type == FIELD_ATTRIBUTES) *(struct text *)value = get_text(at);
  uint32_t stack_id = type == FIELD_STACK ? (uint32_t)get_number(at) : 0;
  if (stack_id) *(struct stack *)value = symbols_stack(symbols, stack_id, room);
}

// Types with the same fields get the same branch, and `tag` cannot be in parentheses.
// NOLINTBEGIN(bugprone-branch-clone, bugprone-macro-parentheses)
// clang-format off
#define SKIP(...)
#define ADD_ROOM(name, member, type) room += field_room(type, &event->member);
#define PUT_FIELD(name, member, type) at = put_field(at, type, &event->member, symbols);
#define PUT_ENUM(name, member, tag, count) enums += scale * event->member; scale *= (count);
#define GET_FIELD(name, member, type) get_field(&at, type, &event->member, symbols, room);
#define GET_ENUM(name, member, tag, count) event->member = (enum tag)(enums % (count)); enums /= (count);

#define ROOM_CASE(constant, name, fields) case constant: fields(ADD_ROOM, SKIP) break;
#define PUT_CASE(constant, name, fields) case constant: fields(PUT_FIELD, PUT_ENUM) break;
#define GET_CASE(constant, name, fields) \
  case constant: fields(GET_FIELD, SKIP) enums = (uint32_t)get_number(&at); fields(SKIP, GET_ENUM) break;
// clang-format on

static FORCE_INLINE bool encode(enum event_type type, struct buffer *out, const struct event *event, int64_t base_time,
                                struct symbols *symbols) {
  size_t room = (size_t)NUMBERS_IN_EVERY_EVENT * NUMBER_ROOM;
  switch (type) { EVENT_TABLE(ROOM_CASE) }
  char *at = buffer_reserve(out, room);
  if (!at) return false;

  at = put_number(put_number(at, type), event->tid);
  at = put_number(at, (uint64_t)(event->time - base_time));
  uint32_t enums = 0, scale = 1;
  switch (type) { EVENT_TABLE(PUT_CASE) }
  out->size = (size_t)(put_number(at, enums) - out->bytes);
  return true;
}

// Nearly every event is a change of state, for which the constant type folds both switches away.
bool event_encode(struct buffer *out, const struct event *event, int64_t base_time, struct symbols *symbols) {
  if (event->type == EVENT_STATE) return encode(EVENT_STATE, out, event, base_time, symbols);
  return encode(event->type, out, event, base_time, symbols);
}

const char *event_decode(const char *at, struct event *event, int64_t base_time, const struct symbols *symbols,
                         struct frame room[STACK_MAX_DEPTH]) {
  memset(event, 0, sizeof *event);
  event->type = (enum event_type)get_number(&at);
  event->tid = (uint32_t)get_number(&at);
  event->time = base_time + (int64_t)get_number(&at);
  uint32_t enums;
  switch (event->type) { EVENT_TABLE(GET_CASE) }
  return at;
}
// NOLINTEND(bugprone-branch-clone, bugprone-macro-parentheses)
