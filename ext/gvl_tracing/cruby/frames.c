#include "cruby/frames.h"

#include "core/symbols.h"

enum { METHOD_LIMIT = 512, PATH_LIMIT = 1024 };

// Maps each frame that the recording has been told of to its id. `keeper` pins them, since the key is an address.
static struct {
  struct map ids;
  VALUE keeper;
} frames;

static void mark_known_frames(void *unused) {
  for (size_t i = 0; i < frames.ids.capacity; i++) {
    if (frames.ids.entries[i].value) rb_gc_mark((VALUE)frames.ids.entries[i].key);
  }
}

void frames_init(void) {
  // With write barriers, a minor collection does not visit the frames again.
  static const rb_data_type_t type = {
      "GvlTracing frames", {.dmark = mark_known_frames}, .flags = RUBY_TYPED_WB_PROTECTED};
  frames.keeper = rb_data_typed_object_wrap(0, &frames, &type);
  rb_gc_register_mark_object(frames.keeper);
}

void frames_forget(void) { map_free(&frames.ids); }

void captured_stack_take(struct captured_stack *stack) {
  stack->depth = rb_profile_frames(0, STACK_MAX_DEPTH, stack->frames, stack->lines);
}

void captured_stack_mark(const struct captured_stack *stack) {
  for (int i = 0; i < stack->depth; i++) rb_gc_mark(stack->frames[i]);
}

bool captured_stack_is_in_c(const struct captured_stack *stack) {
  return stack->depth > 0 && NIL_P(rb_profile_frame_path(stack->frames[0]));
}

static size_t copy_string(char *destination, size_t room, VALUE string) {
  if (!RB_TYPE_P(string, T_STRING)) return 0;
  size_t size = text_copy_valid(destination, room, (struct text){RSTRING_PTR(string), (size_t)RSTRING_LEN(string)});
  RB_GC_GUARD(string);
  return size;
}

// Nil for a method written in C. Evaluated code has no absolute path.
static VALUE path_of(VALUE frame) {
  VALUE path = rb_profile_frame_path(frame);
  VALUE absolute = NIL_P(path) ? Qnil : rb_profile_frame_absolute_path(frame);
  return NIL_P(absolute) ? path : absolute;
}

// Returns 0 when the definition could not be recorded.
static uint32_t id_of(const struct traced_thread *thread, VALUE frame) {
  uint32_t id = (uint32_t)(uintptr_t)map_get(&frames.ids, frame);
  if (id) return id;

  struct {
    struct named_payload head;
    char text[METHOD_LIMIT + PATH_LIMIT];
  } definition;
  id = (uint32_t)frames.ids.count + 1;
  size_t method_size = copy_string(definition.text, METHOD_LIMIT, rb_profile_frame_full_label(frame));
  size_t path_size = copy_string(definition.text + method_size, PATH_LIMIT, path_of(frame));
  definition.head = (struct named_payload){id, method_size};

  struct text payload = {(const char *)&definition, sizeof definition.head + method_size + path_size};
  if (!tracer_record_payload(thread, RECORD_FRAME, 0, ticks_now(), payload)) return 0;
  if (!map_put(&frames.ids, frame, (void *)(uintptr_t)id)) return 0;
  RB_OBJ_WRITTEN(frames.keeper, Qundef, frame);
  return id;
}

void frames_record_sample(const struct traced_thread *thread, const struct captured_stack *stack,
                          const struct sample *sample) {
  if (stack->depth <= 0) return;
  if (frames.ids.count + STACK_MAX_DEPTH >= FRAME_IDS) frames_forget();

  struct {
    struct sample_payload head;
    struct stack_entry entries[STACK_MAX_DEPTH];
  } payload;
  payload.head = (struct sample_payload){sample->interval, sample->stall};
  for (int i = 0; i < stack->depth; i++) {
    uint32_t line = stack->lines[i] > 0 ? (uint32_t)stack->lines[i] : 0;
    payload.entries[i] = (struct stack_entry){id_of(thread, stack->frames[i]), line};
    if (!payload.entries[i].frame_id) return;
  }
  size_t size = sizeof payload.head + (size_t)stack->depth * sizeof *payload.entries;
  tracer_record_payload(thread, RECORD_SAMPLE, sample->kind | (sample->late ? SAMPLE_IS_LATE : 0), ticks_now(),
                        (struct text){(const char *)&payload, size});
}
