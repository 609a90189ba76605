#include "model/event.h"

#include "check.h"
#include "model/symbols.h"

static const struct frame frames[] = {{{"Array#sort", 10}}, {{"main", 4}, {"app.rb", 6}, 3}};

static void fill(struct event *event, const struct event_field *field) {
  void *value = (char *)event + field->offset;
  switch (field->type) {
    case FIELD_BOOL: *(bool *)value = true; break;
    case FIELD_UINT32: *(uint32_t *)value = UINT32_MAX; break;
    case FIELD_UINT64:
    case FIELD_INT64: *(uint64_t *)value = UINT64_MAX - field->offset; break;
    case FIELD_ENUM: *(unsigned *)value = 1 + (unsigned)check_random(3); break;
    case FIELD_TEXT:
    case FIELD_ATTRIBUTES: *(struct text *)value = text_of(field->name); break;
    case FIELD_STACK: *(struct stack *)value = (struct stack){frames, 2}; break;
  }
}

static bool is_equal(enum field_type type, const void *a, const void *b) {
  if (type == FIELD_TEXT || type == FIELD_ATTRIBUTES)
    return text_equal(*(const struct text *)a, *(const struct text *)b);
  if (type == FIELD_BOOL) return *(const bool *)a == *(const bool *)b;
  if (type == FIELD_UINT32 || type == FIELD_ENUM) return *(const uint32_t *)a == *(const uint32_t *)b;
  if (type != FIELD_STACK) return *(const uint64_t *)a == *(const uint64_t *)b;

  const struct stack *stack = b;
  return stack->depth == 2 && text_equal(stack->frames[1].path, frames[1].path) && stack->frames[1].line == 3;
}

static void test_every_field_of_every_type_survives_encoding(void) {
  struct symbols symbols;
  symbols_init(&symbols, SIZE_MAX);
  for (int type = 0; type < EVENT_TYPE_COUNT; type++) {
    const struct event_field *fields = event_descriptions[type].fields;
    struct event event = {(enum event_type)type, 77, 5 * SECOND}, copy;
    for (const struct event_field *field = fields; field->name; field++) fill(&event, field);

    struct buffer bytes = {0};
    struct frame room[STACK_MAX_DEPTH];
    CHECK(event_encode(&bytes, &event, SECOND, &symbols));
    CHECK(event_decode(bytes.bytes, &copy, SECOND, &symbols, room) == bytes.bytes + bytes.size);
    CHECK(copy.type == event.type && copy.tid == event.tid && copy.time == event.time);
    for (const struct event_field *field = fields; field->name; field++) {
      CHECK(is_equal(field->type, event_field_value(&event, field), event_field_value(&copy, field)));
    }
    buffer_free(&bytes);
  }
  symbols_clear(&symbols);
}

int main(void) {
  RUN(test_every_field_of_every_type_survives_encoding);
  return check_summary();
}
