// Naming a frame costs far more than finding its id, so ids are cached by the frame's address. The cache marks no
// frame: that would keep its class alive, and a singleton class's object. So an entry is dropped once the collector may
// have freed or moved its frame, and given the address to another:
//
//  - Any collection may free a young frame. Only a major one frees an old frame, or moves any. An application's frames
//    are nearly all old, so they are named again only after a major collection.
//  - A collection is counted as it begins, but incremental marking lets the program run on. A frame that is cached
//    meanwhile can still die in that collection, so the end of marking counts as another one.
//  - Lazy sweeping frees only what was dead when marking ended, and such a frame is on no stack.
//
// The collector's own counters are read for each sample, so none of this depends on the GC hooks.
#include "cruby/sample_records.h"

#include "cruby/ruby_text.h"
#include "model/symbols.h"

enum {
  METHOD_LIMIT = 512,
  PATH_LIMIT = 1024,
  REST_FACTOR = 20,
  DEFINITION_BYTES = 2 * 1024 * 1024, // The drain thread keeps a copy of each definition until the ids start again.
};

struct id_cache {
  struct map ids; // By address.
  size_t epoch;   // Of the collector, when the entries were last known to be valid.
};

static struct {
  struct id_cache young, old;
  uint32_t last_id;
  size_t defined_bytes;
  int64_t resume_at;
  VALUE major_gc_count, state, marking; // Static symbols.
} frames;

void sample_records_forget_frames(void) {
  map_free(&frames.young.ids);
  map_free(&frames.old.ids);
  frames.last_id = 0;
  frames.defined_bytes = 0;
}

static void expire(struct id_cache *cache, size_t collections_begun, bool marking) {
  size_t epoch = 2 * collections_begun - marking;
  if (cache->epoch != epoch) map_free(&cache->ids);
  cache->epoch = epoch;
}

// Once for a stack is enough, although naming its frames may collect: they are all pinned until it is recorded.
static void drop_stale_ids(void) {
  bool marking = rb_gc_latest_gc_info(frames.state) == frames.marking;
  expire(&frames.young, rb_gc_count(), marking);
  expire(&frames.old, rb_gc_stat(frames.major_gc_count), marking);
}

static size_t copy_string(char *destination, size_t room, VALUE string) {
  return RB_TYPE_P(string, T_STRING) ? ruby_text_copy_in_job(destination, room, string).size : 0;
}

// `number` is from a frame that is a Fixnum.
static struct frame frame_of_number(int number) {
  return number == OMITTED_FRAMES ? (struct frame){OMITTED_METHOD, OMITTED_PATH} : frame_of_system_call(number);
}

// Returns the frame's new id, or 0 when the definition could not be recorded.
static NEVER_INLINE uint32_t define(const struct traced_thread *thread, VALUE frame) {
  struct {
    struct named_payload head;
    char text[METHOD_LIMIT + PATH_LIMIT];
  } definition;
  size_t method_size, path_size;
  if (FIXNUM_P(frame)) {
    struct frame named = frame_of_number(FIX2INT(frame));
    method_size = text_copy_valid(definition.text, METHOD_LIMIT, named.method);
    path_size = text_copy_valid(definition.text + method_size, PATH_LIMIT, named.path);
  } else {
    method_size = copy_string(definition.text, METHOD_LIMIT, rb_profile_frame_full_label(frame));
    path_size = copy_string(definition.text + method_size, PATH_LIMIT, frame_path(frame));
  }
  definition.head = (struct named_payload){frames.last_id + 1, method_size};

  struct text payload = {(const char *)&definition, sizeof definition.head + method_size + path_size};
  if (!tracer_record_payload(thread, RECORD_FRAME, 0, cycles_now(), payload)) return 0;
  frames.defined_bytes += payload.size;
  return ++frames.last_id;
}

// Returns 0 when the frame needed a definition, and that could not be recorded.
static uint32_t id_of(const struct traced_thread *thread, VALUE frame) {
  void *cached = map_get(&frames.old.ids, frame);
  if (!cached) cached = map_get(&frames.young.ids, frame);
  if (cached) return (uint32_t)(uintptr_t)cached;

  struct id_cache *cache = FIXNUM_P(frame) || object_is_old(frame) ? &frames.old : &frames.young;
  uint32_t id = define(thread, frame);
  if (id) map_put(&cache->ids, frame, (void *)(uintptr_t)id); // Without memory, it is defined again next time.
  return id;
}

static void push_sample(const struct traced_thread *thread, const struct captured_stack *stack,
                        const struct sample *sample) {
  bool is_full = frames.last_id + STACK_MAX_DEPTH >= FRAME_IDS || frames.defined_bytes >= DEFINITION_BYTES;
  if (is_full) sample_records_forget_frames();
  drop_stale_ids();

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
  unsigned detail = sample->kind | (sample->late ? SAMPLE_IS_LATE : 0) | (sample->partial ? SAMPLE_IS_PARTIAL : 0);
  if (sample->blocks_event_loop) detail |= SAMPLE_BLOCKS_EVENT_LOOP;
  tracer_record_payload(thread, RECORD_SAMPLE, detail, cycles_now(), (struct text){(const char *)&payload, size});
}

// Under GC.stress every name that is made collects, which expires the cache and asks for another sample. So sampling
// rests after such a sample, or it would never end.
void sample_record(const struct traced_thread *thread, const struct captured_stack *stack,
                   const struct sample *sample) {
  int64_t began = monotonic_now();
  if (stack->depth <= 0 || began < frames.resume_at) return;

  size_t collections = rb_gc_count();
  push_sample(thread, stack, sample);
  if (rb_gc_count() - collections > 1) frames.resume_at = began + REST_FACTOR * (monotonic_now() - began);
}

void sample_records_init(void) {
  frames.major_gc_count = ID2SYM(rb_intern("major_gc_count"));
  frames.state = ID2SYM(rb_intern("state"));
  frames.marking = ID2SYM(rb_intern("marking"));
}
