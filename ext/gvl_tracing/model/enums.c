// The tables of model/enums.h and model/event.h, as data.
#include "model/enums.h"

#include "model/event.h"

#define ENUM_AS_TEXT(constant, name) {name, sizeof(name) - 1},

const struct text state_names[] = {STATE_TABLE(ENUM_AS_TEXT)};
const struct text reason_names[] = {REASON_TABLE(ENUM_AS_TEXT)};
const struct text gc_trigger_names[] = {GC_TRIGGER_TABLE(ENUM_AS_TEXT)};
const struct text gc_major_names[] = {GC_MAJOR_TABLE(ENUM_AS_TEXT)};
const struct text kind_names[] = {KIND_TABLE(ENUM_AS_TEXT)};
const struct text span_end_names[] = {SPAN_END_TABLE(ENUM_AS_TEXT)};

#define DESCRIBE_FIELD(name, member, type) {name, type, offsetof(struct event, member)},
#define DESCRIBE_ENUM(name, member, tag, count) {name, FIELD_ENUM, offsetof(struct event, member), tag##_names},
#define DESCRIBE_EVENT(constant, name, fields)                                                                         \
  {name, (const struct event_field[]){fields(DESCRIBE_FIELD, DESCRIBE_ENUM){NULL}}},

const struct event_description event_descriptions[] = {EVENT_TABLE(DESCRIBE_EVENT)};

int enum_index(const struct text *names, int count, struct text name) {
  for (int i = 0; i < count; i++) {
    if (text_equal(names[i], name)) return i;
  }
  return 0;
}
