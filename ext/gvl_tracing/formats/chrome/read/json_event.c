#include "formats/chrome/read/json_event.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/chrome/format.h"
#include "model/symbols.h"

// Sums of many of these must not overflow.
#define MAX_AMOUNT (INT64_C(1) << 48)

// Once `valid` is false, `json` is only good for freeing its details.
struct decoder {
  struct json_event *json;
  const struct fields *fields;
  struct diagnostics *diagnostics;
  bool valid;
};

static void refuse(struct decoder *decoder, enum field field, const char *expected) {
  decoder->valid = diagnostics_fail(
      decoder->diagnostics, &decoder->json->place, "`%s%s` %s %s", (int)field >= FIRST_ARG ? "args." : "",
      field_keys[field], fields_have(decoder->fields, field) ? "must be" : "is missing; it must be", expected);
}

// Tools that hold every number as a double may write 7 as 7.0.
static bool is_whole(const struct attribute *value) {
  return value->type == ATTRIBUTE_REAL && value->real >= 0 && value->real <= MAX_AMOUNT &&
         value->real == (double)(int64_t)value->real;
}

static inline int64_t integer(struct decoder *decoder, enum field field, int64_t least, int64_t most,
                              const char *expected) {
  const struct attribute *value = &decoder->fields->values[field];
  if (fields_have(decoder->fields, field) && (value->type == ATTRIBUTE_INTEGER || is_whole(value))) {
    int64_t number = value->type == ATTRIBUTE_INTEGER ? value->integer : (int64_t)value->real;
    if (number >= least && number <= most) return number;
  }
  refuse(decoder, field, expected);
  return 0;
}

static inline uint32_t id(struct decoder *decoder, enum field field) {
  return (uint32_t)integer(decoder, field, 0, UINT32_MAX, "a whole number from 0 to 4294967295");
}

static inline int64_t amount(struct decoder *decoder, enum field field) {
  return integer(decoder, field, 0, MAX_AMOUNT, "a whole number from 0 to 2^48");
}

static inline struct text string(struct decoder *decoder, enum field field) {
  if (!fields_have(decoder->fields, field) || decoder->fields->values[field].type != ATTRIBUTE_STRING) {
    refuse(decoder, field, "a string");
  }
  return fields_text(decoder->fields, field);
}

static bool is_true(const struct fields *fields, enum field field) {
  return fields_have(fields, field) && fields->values[field].type == ATTRIBUTE_BOOLEAN && fields->values[field].integer;
}

// A name that a later version has added counts as `unknown`.
static inline uint8_t enum_value(const struct fields *fields, enum field field, const struct text *names, int count,
                                 int unknown) {
  if (!fields_have(fields, field)) return 0;
  int index = enum_index(names, count, fields_text(fields, field));
  return (uint8_t)(index ? index : unknown);
}

static struct text shortened(struct text name) {
  if (name.size <= MAX_NAME_BYTES) return name;
  name.size = MAX_NAME_BYTES;
  while (((uint8_t)name.bytes[name.size] & 0xC0) == 0x80) name.size--;
  return name;
}

static struct text copy_to(char *room, struct text text) {
  if (text.size) memcpy(room, text.bytes, text.size);
  return (struct text){room, text.size};
}

static void describe(struct decoder *decoder, enum json_event_type type, struct json_event_details details) {
  details.name = shortened(details.name);
  details.size = sizeof details + details.data.size + details.name.size;
  struct json_event_details *copy = malloc(details.size);
  if (!copy || decoder->fields->attributes.failed || decoder->fields->frames.failed) {
    decoder->valid = diagnostics_out_of_memory(decoder->diagnostics);
    free(copy);
    return;
  }
  *copy = details;
  copy->data = copy_to((char *)(copy + 1), details.data);
  copy->name = copy_to((char *)(copy + 1) + details.data.size, details.name);
  decoder->json->type = (uint8_t)type;
  decoder->json->details = copy;
}

static inline void take_time(struct decoder *decoder) {
  decoder->json->time = integer(decoder, FIELD_TS, 0, INT64_MAX, "a number of microseconds from 0 to 4e15");
}

// As in Perfetto, a JSON event without a tid is the main thread's.
static inline void take_tid(struct decoder *decoder) {
  decoder->json->tid = fields_have(decoder->fields, FIELD_TID) ? id(decoder, FIELD_TID) : decoder->json->pid;
}

static inline void take_gc_label(struct json_event *json, const struct fields *fields) {
  json->value = enum_value(fields, ARG_GC_BY, gc_trigger_names, GC_TRIGGER_COUNT, GC_TRIGGER_OTHER);
  json->qualifier = enum_value(fields, ARG_MAJOR_BY, gc_major_names, GC_MAJOR_COUNT, GC_MAJOR_OTHER);
}

// The last four are the names in the gvl-tracing gem's first releases.
static inline enum state state_named(struct text name) {
#define ENUM_AS_TEST(constant, spelling)                                                                               \
  if (text_equal(name, TEXT(spelling))) return constant;
  STATE_TABLE(ENUM_AS_TEST)
  ENUM_AS_TEST(STATE_WANTS_GVL, "ready")
  ENUM_AS_TEST(STATE_RUNNING, "resumed")
  ENUM_AS_TEST(STATE_WAITING, "suspended")
  ENUM_AS_TEST(STATE_DIED, "exited")
  return STATE_ABSENT;
}

static inline void decode_slice(struct decoder *decoder) {
  struct json_event *json = decoder->json;
  take_time(decoder);
  take_tid(decoder);
  struct text name = string(decoder, FIELD_NAME);
  json->value = (uint8_t)state_named(name);
  json->qualifier = enum_value(decoder->fields, ARG_REASON, reason_names, REASON_COUNT, REASON_NONE);
  if (json->value) {
    json->type = JSON_EVENT_STATE;
  } else if (text_equal(name, TEXT("started_tracing"))) {
    json->type = JSON_EVENT_STARTED_TRACING;
  } else {
    json->type = text_equal(name, TEXT("stopped_tracing")) ? JSON_EVENT_STOPPED_TRACING : JSON_EVENT_OTHER_SLICE;
  }
}

// Perfetto gives a slice that never ended a negative length.
static void decode_whole_slice(struct decoder *decoder) {
  decode_slice(decoder);
  int64_t length = integer(decoder, FIELD_DUR, INT64_MIN, INT64_MAX, "a number of microseconds up to 4e15");
  if (length >= 0) decoder->json->until = decoder->json->time + length;
}

static inline void decode_slice_end(struct decoder *decoder) {
  decoder->json->type = JSON_EVENT_SLICE_END;
  take_time(decoder);
  take_tid(decoder);
  take_gc_label(decoder->json, decoder->fields);
}

static void decode_span(struct decoder *decoder, bool opens) {
  const struct fields *fields = decoder->fields;
  take_time(decoder);
  decoder->json->tid = id(decoder, ARG_TID);
  decoder->json->value = enum_value(fields, ARG_END, span_end_names, SPAN_END_COUNT, SPAN_RETURNED);
  describe(decoder, opens ? JSON_EVENT_SPAN_OPEN : JSON_EVENT_SPAN_CLOSE,
           (struct json_event_details){.id = integer(decoder, ARG_ID, INT64_MIN, INT64_MAX, "a whole number"),
                                       .name = opens ? string(decoder, FIELD_NAME) : fields_text(fields, ARG_NAME),
                                       .data = buffer_text(&fields->attributes)});
}

static void decode_sample(struct decoder *decoder) {
  take_time(decoder);
  decoder->json->tid = id(decoder, ARG_TID);
  decoder->json->value = enum_value(decoder->fields, ARG_KIND, kind_names, KIND_COUNT, KIND_UNKNOWN);
  struct json_event_details details = {.id = id(decoder, ARG_STACK)};
  details.interval = amount(decoder, ARG_INTERVAL);
  details.stall = amount(decoder, ARG_STALL);
  details.late = is_true(decoder->fields, ARG_LATE);
  details.partial = is_true(decoder->fields, ARG_PARTIAL);
  details.blocks_event_loop = is_true(decoder->fields, ARG_BLOCKS_EVENT_LOOP);
  describe(decoder, JSON_EVENT_SAMPLE, details);
}

static void decode_native(struct decoder *decoder) {
  uint8_t role = enum_value(decoder->fields, FIELD_NAME, native_role_names, NATIVE_ROLE_COUNT, NATIVE_NO_ROLE);
  if (!role) return; // It is the lane's title, or a later version's.

  take_time(decoder);
  decoder->json->tid = id(decoder, ARG_TID);
  decoder->json->value = enum_value(decoder->fields, ARG_KIND, kind_names, KIND_COUNT, KIND_UNKNOWN);
  decoder->json->qualifier = role;
  struct json_event_details details = {.id = id(decoder, ARG_STACK)};
  details.stall = amount(decoder, ARG_STALL);
  describe(decoder, JSON_EVENT_NATIVE, details);
}

static void decode_lock(struct decoder *decoder) {
  const struct fields *fields = decoder->fields;
  take_time(decoder);
  decoder->json->tid = id(decoder, ARG_TID);
  decoder->json->value = enum_value(fields, FIELD_NAME, lock_action_names, LOCK_ACTION_COUNT, LOCK_NO_ACTION);
  decoder->json->qualifier = enum_value(fields, ARG_KIND, lock_kind_names, LOCK_KIND_COUNT, LOCK_NONE);
  struct json_event_details details = {.id = amount(decoder, ARG_ID), .name = fields_text(fields, ARG_NAME)};
  details.data = shortened(fields_text(fields, ARG_LOCATION));
  details.pool_size = fields_have(fields, ARG_SIZE) ? id(decoder, ARG_SIZE) : 0;
  details.used = fields_have(fields, ARG_USED) ? amount(decoder, ARG_USED) : -1;
  describe(decoder, JSON_EVENT_LOCK, details);
}

static void decode_instant(struct decoder *decoder, struct text category) {
  if (text_equal(category, TEXT("mark"))) {
    take_time(decoder);
    decoder->json->tid = id(decoder, ARG_TID);
    struct text attributes = buffer_text(&decoder->fields->attributes);
    if (text_equal(string(decoder, FIELD_NAME), DISK_FULL_MARK))
      decoder->diagnostics->warning_counts[WARNING_DISK_FULL]++;
    describe(decoder, JSON_EVENT_MARK,
             (struct json_event_details){.name = string(decoder, FIELD_NAME), .data = attributes});
  } else if (text_equal(category, TEXT("lock"))) {
    decode_lock(decoder);
  } else if (text_equal(category, TEXT("loss"))) {
    take_time(decoder);
    describe(decoder, JSON_EVENT_LOSS, (struct json_event_details){.id = amount(decoder, ARG_COUNT)});
  }
}

static void decode_format(struct decoder *decoder) {
  int64_t format = integer(decoder, ARG_FORMAT, 1, INT64_MAX, "a whole number from 1");
  if (format > CHROME_FORMAT_VERSION) {
    decoder->valid =
        diagnostics_fail(decoder->diagnostics, &decoder->json->place,
                         "the trace is in format %" PRId64 ", and this gvl-timeline reads up to format %d; "
                         "upgrade the gem",
                         format, CHROME_FORMAT_VERSION);
  }
  describe(decoder, JSON_EVENT_METADATA,
           (struct json_event_details){.data = buffer_text(&decoder->fields->attributes)});
}

static void decode_stack(struct decoder *decoder) {
  struct text entries = buffer_text(&decoder->fields->frames);
  if (!entries.size || entries.size % sizeof(struct stack_entry)) {
    decoder->valid = diagnostics_fail(decoder->diagnostics, &decoder->json->place,
                                      "`args.frames` must be pairs of a frame's id and a line");
  }
  size_t most = STACK_MAX_DEPTH * sizeof(struct stack_entry);
  if (entries.size > most) entries.size = most;
  describe(decoder, JSON_EVENT_STACK, (struct json_event_details){.id = id(decoder, ARG_ID), .data = entries});
}

static void decode_metadata(struct decoder *decoder) {
  const struct fields *fields = decoder->fields;
  struct json_event *json = decoder->json;
  struct text name = fields_text(fields, FIELD_NAME);
  if (text_equal(name, TEXT("stack"))) {
    decode_stack(decoder);
  } else if (text_equal(name, TEXT("frame"))) {
    struct json_event_details details = {.id = id(decoder, ARG_ID), .data = shortened(fields_text(fields, ARG_PATH))};
    details.name = string(decoder, ARG_METHOD);
    describe(decoder, JSON_EVENT_FRAME, details);
  } else if (text_equal(name, TEXT("thread_name"))) {
    take_tid(decoder);
    describe(decoder, JSON_EVENT_THREAD_NAME, (struct json_event_details){.name = string(decoder, ARG_NAME)});
  } else if (text_equal(name, TEXT("thread_ractor"))) {
    take_time(decoder);
    take_tid(decoder);
    json->type = JSON_EVENT_RACTOR;
    json->value = !is_true(fields, ARG_MAIN);
  } else if (text_equal(name, TEXT("process_name"))) {
    describe(decoder, JSON_EVENT_PROCESS_NAME, (struct json_event_details){.name = fields_text(fields, ARG_NAME)});
  } else if (text_equal(name, TEXT("gvl_timeline"))) {
    decode_format(decoder);
  } else if (text_equal(name, TEXT("trace_end"))) {
    take_time(decoder);
    json->type = JSON_EVENT_TRACE_END;
  }
}

static inline void decode_phase(struct decoder *decoder, char phase) {
  struct text category = fields_text(decoder->fields, FIELD_CAT);
  switch (phase) {
    case 'B': decode_slice(decoder); break;
    case 'E': decode_slice_end(decoder); break;
    case 'X': decode_whole_slice(decoder); break;
    case 'M': decode_metadata(decoder); break;
    case 'i': decode_instant(decoder, category); break;
    case 'b':
    case 'e':
      if (text_equal(category, CATEGORY_SPAN)) decode_span(decoder, phase == 'b');
      break;
    case 'n': // Without a stack, it is the lane's title.
      if (text_equal(category, CATEGORY_SAMPLE) && fields_have(decoder->fields, ARG_STACK)) decode_sample(decoder);
      if (text_equal(category, CATEGORY_NATIVE)) decode_native(decoder);
      break;
    default: break;
  }
}

bool json_event_decode(struct json_event *json, const struct fields *fields, struct diagnostics *diagnostics) {
  *json = (struct json_event){.time = NO_TIME, .until = NO_TIME, .place = json->place};
  if (!fields->present) return true; // Some tools end with `{}`, to follow the last comma.

  struct decoder decoder = {json, fields, diagnostics, true};
  struct text phase = string(&decoder, FIELD_PH);
  if (fields_have(fields, FIELD_PID)) json->pid = id(&decoder, FIELD_PID);
  if (phase.size == 1 && json->pid != OS_VIEW_PID) decode_phase(&decoder, phase.bytes[0]);
  if (!decoder.valid) free(json->details);
  return decoder.valid;
}

bool json_event_decode_os_view(struct json_event *json, const struct fields *fields, struct diagnostics *diagnostics) {
  if (!fields->present || !fields_have(fields, FIELD_PID) || json->pid != OS_VIEW_PID) return true;
  bool begins = text_equal(fields_text(fields, FIELD_PH), TEXT("B"));
  if (!begins && !text_equal(fields_text(fields, FIELD_PH), TEXT("E"))) return true;

  // No figure depends on these JSON events, so a malformed one is only left out.
  struct diagnostics ignored = {0};
  struct decoder decoder = {json, fields, &ignored, true};
  take_time(&decoder);
  json->tid = id(&decoder, FIELD_TID);
  if (!decoder.valid) return true;

  json->type = JSON_EVENT_OS_VIEW;
  decoder.diagnostics = diagnostics;
  if (begins)
    describe(&decoder, JSON_EVENT_OS_VIEW, (struct json_event_details){.name = fields_text(fields, FIELD_NAME)});
  return decoder.valid;
}

struct json_event json_event_ending(const struct json_event *json, const struct fields *fields) {
  struct json_event ending = *json;
  ending.type = JSON_EVENT_SLICE_END;
  ending.time = json->until;
  ending.place.byte++; // Even a slice of no length ends after it begins.
  take_gc_label(&ending, fields);
  return ending;
}
