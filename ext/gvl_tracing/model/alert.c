#include "model/alert.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/attributes.h"

enum { NUMBER_ROOM = 48 };

const char *const trigger_names[TRIGGER_COUNT] = {"wait", "hold", "span", "lock", "pool"};

void alert_set_name(char room[ALERT_NAME_ROOM], struct text name) {
  room[text_copy_valid(room, ALERT_NAME_ROOM - 1, name)] = 0;
}

static void append_named(struct buffer *sentence, const char *before, const char *name, const char *after) {
  buffer_append_text(sentence, text_of(before));
  buffer_append_text(sentence, text_of(name));
  buffer_append_text(sentence, text_of(after));
}

static void append_thread(struct buffer *sentence, const struct alert *alert) {
  char tid[NUMBER_ROOM];
  (void)snprintf(tid, sizeof tid, "%" PRIu32, alert->tid);
  if (alert->thread[0]) append_named(sentence, "thread \"", alert->thread, "\"");
  if (!alert->thread[0]) append_named(sentence, "thread ", tid, "");
}

void alert_describe(struct buffer *sentence, const struct alert *alert) {
  if (!alert->limit) {
    buffer_append_text(sentence, TEXT("the program asked for a dump"));
    return;
  }
  append_thread(sentence, alert);
  const char *subject = alert->subject;
  switch (alert->trigger) {
    case TRIGGER_WAIT: buffer_append_text(sentence, TEXT(" waited for the GVL")); break;
    case TRIGGER_HOLD: buffer_append_text(sentence, TEXT(" held the GVL")); break;
    case TRIGGER_SPAN: append_named(sentence, " was in span \"", subject, "\""); break;
    case TRIGGER_LOCK: append_named(sentence, " waited for a lock", subject[0] ? " used at " : "", subject); break;
    case TRIGGER_POOL: append_named(sentence, " waited for a connection from the ", subject, ""); break;
    case TRIGGER_COUNT: break;
  }
  char length[NUMBER_ROOM];
  (void)snprintf(length, sizeof length, " for %" PRId64 " ms", (alert->duration + MILLISECOND / 2) / MILLISECOND);
  append_named(sentence, length, alert->unfinished ? " so far" : "", "");
}

static void append_integer(struct buffer *metadata, struct text key, int64_t value) {
  attributes_append(metadata, &(struct attribute){key, ATTRIBUTE_INTEGER, .integer = value});
}

static void append_string(struct buffer *metadata, struct text key, const char *value) {
  attributes_append(metadata, &(struct attribute){key, ATTRIBUTE_STRING, .string = text_of(value)});
}

void alert_append_metadata(struct buffer *metadata, const struct alert *alert) {
  append_string(metadata, TEXT("trigger"), alert_cause(alert));
  append_integer(metadata, ALERT_TID_KEY, alert->tid);
  if (alert->subject[0]) append_string(metadata, TEXT("trigger_subject"), alert->subject);
  append_integer(metadata, TEXT("trigger_limit_ns"), alert->limit);
  append_integer(metadata, TEXT("trigger_began_monotonic_ns"), alert->began);
  append_integer(metadata, TEXT("trigger_duration_ns"), alert->duration);
  attributes_append(metadata,
                    &(struct attribute){TEXT("trigger_unfinished"), ATTRIBUTE_BOOLEAN, .integer = alert->unfinished});
}

// The key's last value, or all zeroes if that is not of this type.
static struct attribute find(struct text metadata, struct text key, enum attribute_type type) {
  struct attribute found = {0};
  for (struct attribute attribute; attributes_next(&metadata, &attribute);) {
    if (text_equal(attribute.key, key)) found = attribute;
  }
  return found.type == type ? found : (struct attribute){0};
}

bool alert_from_metadata(struct alert *alert, struct text metadata) {
  struct text name = find(metadata, TEXT("trigger"), ATTRIBUTE_STRING).string;
  int trigger = 0;
  while (trigger < TRIGGER_COUNT && !text_equal(name, text_of(trigger_names[trigger]))) trigger++;
  if (trigger == TRIGGER_COUNT) return false;

  *alert = (struct alert){.trigger = (enum trigger)trigger,
                          .tid = (uint32_t)find(metadata, ALERT_TID_KEY, ATTRIBUTE_INTEGER).integer,
                          .limit = find(metadata, TEXT("trigger_limit_ns"), ATTRIBUTE_INTEGER).integer,
                          .duration = find(metadata, TEXT("trigger_duration_ns"), ATTRIBUTE_INTEGER).integer,
                          .unfinished = find(metadata, TEXT("trigger_unfinished"), ATTRIBUTE_BOOLEAN).integer};
  alert_set_name(alert->subject, find(metadata, TEXT("trigger_subject"), ATTRIBUTE_STRING).string);
  if (alert->limit <= 0 || alert->duration <= 0) return false;

  alert->severity = (double)alert->duration / (double)alert->limit;
  struct attribute began = find(metadata, TEXT("trigger_began_monotonic_ns"), ATTRIBUTE_INTEGER);
  struct attribute origin = find(metadata, TEXT("origin_monotonic_ns"), ATTRIBUTE_INTEGER);
  int64_t ended;
  return began.type && origin.type && !__builtin_sub_overflow(began.integer, origin.integer, &alert->began) &&
         !__builtin_add_overflow(alert->began, alert->duration, &ended);
}
