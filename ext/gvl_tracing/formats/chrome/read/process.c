#include "formats/chrome/read/process.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/chrome/format.h"

// Nanoseconds, summed over threads: 36 years. It keeps the sums of whoever takes the events from overflowing.
#define MAX_THREAD_TIME (INT64_C(1) << 60)

struct thread {
  uint32_t tid;
  enum { SLICE_NONE, SLICE_OPEN, SLICE_ENDING } slice;
  int64_t until;         // When the open slice will end, if it came from an X event.
  uint64_t other_slices; // Open inside it.
  struct gc_label label; // Of the slice that is ending.
  bool other_ractor;
  struct thread *previous_ending, *next_ending;
};

static inline struct diagnostics *diagnostics_of(const struct process *process) { return &process->file->diagnostics; }
static inline bool is_ours(const struct process *process) { return process->metadata.size; }

static inline void emit(const struct process *process, struct event event) {
  event.time = process->now;
  process->stream.handler(process->stream.context, &event);
}

static inline struct thread *find_thread(struct process *process, uint32_t tid) {
  if (!process->recent_thread || process->recent_thread->tid != tid) {
    process->recent_thread = map_get(&process->threads, tid);
  }
  return process->recent_thread;
}

static struct thread *add_thread(struct process *process, const struct json_event *json) {
  if (process->file->live_threads == MAX_LIVE_THREADS) {
    diagnostics_fail(diagnostics_of(process), &json->place, "more than %d threads are alive at once", MAX_LIVE_THREADS);
    return NULL;
  }
  struct thread *thread = calloc(1, sizeof *thread);
  if (!thread || !map_put(&process->threads, json->tid, thread)) {
    free(thread);
    diagnostics_out_of_memory(diagnostics_of(process));
    return NULL;
  }
  thread->tid = json->tid;
  process->file->live_threads++;
  return thread;
}

// Returns NULL on an error.
static inline struct thread *thread_of(struct process *process, const struct json_event *json) {
  struct thread *thread = find_thread(process, json->tid);
  return thread ? thread : add_thread(process, json);
}

static void forget_thread(struct process *process, uint32_t tid) {
  free(map_remove(&process->threads, tid));
  process->recent_thread = NULL;
  process->file->live_threads--;
}

static inline void change_state(struct process *process, struct thread *thread, enum state state, enum reason reason) {
  emit(process, (struct event){EVENT_STATE, thread->tid, .state = {state, reason, thread->label}});
  if (thread->slice == SLICE_ENDING) {
    *(thread->previous_ending ? &thread->previous_ending->next_ending : &process->first_ending) = thread->next_ending;
    if (thread->next_ending) thread->next_ending->previous_ending = thread->previous_ending;
  }
  *thread = (struct thread){thread->tid, .other_ractor = thread->other_ractor};
}

static inline void end_slice(struct process *process, const struct json_event *json) {
  struct thread *thread = find_thread(process, json->tid);
  if (!thread || thread->slice != SLICE_OPEN) return;
  if (thread->other_slices && json->until == NO_TIME) {
    thread->other_slices--;
    return;
  }
  if (thread->until != json->until) return; // It is the end of some other slice.

  thread->slice = SLICE_ENDING;
  thread->label = (struct gc_label){json->value, json->qualifier};
  thread->next_ending = process->first_ending;
  if (thread->next_ending) thread->next_ending->previous_ending = thread;
  process->first_ending = thread;
}

static inline bool begin_slice(struct process *process, const struct json_event *json, enum state state) {
  struct thread *thread = thread_of(process, json);
  if (!thread) return false;

  // Rounding makes neighbouring X events overlap slightly.
  if (thread->slice == SLICE_OPEN && (thread->until == NO_TIME || thread->until - json->time > MICROSECOND)) {
    diagnostics_of(process)->warning_counts[WARNING_OVERLAP]++;
  }
  change_state(process, thread, state, json->qualifier);
  thread->slice = SLICE_OPEN;
  thread->until = json->until;
  if (state == STATE_DIED) forget_thread(process, json->tid);
  return true;
}

// The E of a slice that is no state must not end the state around it.
static void skip_slice(struct process *process, const struct json_event *json) {
  struct thread *thread = find_thread(process, json->tid);
  if (thread && thread->slice == SLICE_OPEN && json->until == NO_TIME) thread->other_slices++;
}

// In our files these are moments. In the gvl-tracing gem's they are slices, and their thread holds the GVL.
static bool start_or_stop(struct process *process, const struct json_event *json) {
  if (json->type == JSON_EVENT_STOPPED_TRACING) process->stopper_tid = json->tid;
  if (!is_ours(process)) return begin_slice(process, json, STATE_RUNNING);
  skip_slice(process, json);
  return true;
}

// The writer labels a nameless thread after its last slice, for Perfetto's sake.
static bool is_label(const struct process *process, const struct thread *thread, struct text name) {
  char room[THREAD_LABEL_ROOM];
  return is_ours(process) && thread->slice == SLICE_ENDING &&
         text_equal(name, nameless_thread_label(room, thread->tid, thread->other_ractor));
}

static bool name_thread(struct process *process, const struct json_event *json) {
  struct text name = json->details->name;
  if (!name.size || process->stage == PROCESS_ENDED) return true;
  struct thread *thread = thread_of(process, json);
  if (!thread) return false;

  if (process->stage == PROCESS_NEW) {
    attributes_append(&process->early_names, &(struct attribute){.integer = json->tid, .string = name});
  } else if (!is_label(process, thread, name)) {
    emit(process, (struct event){EVENT_NAME, json->tid, .name = name});
  }
  return true;
}

static bool begin(struct process *process, uint32_t starter_tid) {
  const struct trace_listener *listener = &process->file->listener;
  process->stream =
      listener->open(listener->context, &(struct trace_process){process->pid, process->name, process->metadata});
  if (!process->stream.handler) return diagnostics_out_of_memory(diagnostics_of(process));

  process->stage = PROCESS_BEGUN;
  emit(process, (struct event){EVENT_BEGIN, starter_tid});
  struct text names = buffer_text(&process->early_names);
  for (struct attribute name; attributes_next(&names, &name);) {
    emit(process, (struct event){EVENT_NAME, (uint32_t)name.integer, .name = name.string});
  }
  buffer_free(&process->early_names);
  return true;
}

static void forget_contents(struct process *process) {
  for (size_t i = 0; i < process->threads.capacity; i++) free(process->threads.entries[i].value);
  process->file->live_threads -= (uint32_t)process->threads.count;
  map_free(&process->threads);
  process->recent_thread = process->first_ending = NULL;
  definitions_clear(&process->definitions);
}

static void end(struct process *process) {
  emit(process, (struct event){EVENT_END, process->stopper_tid});
  process->stage = PROCESS_ENDED;
  forget_contents(process);
}

static bool advance(struct process *process, const struct json_event *json) {
  int64_t elapsed = json->time - process->now, thread_time;
  if (elapsed < 0) {
    return diagnostics_fail(diagnostics_of(process), &json->place,
                            "the event is too far out of order to be sorted (%" PRId64
                            " us behind); sort the events by `ts`",
                            (MICROSECOND - 1 - elapsed) / MICROSECOND);
  }
  if (process->stage == PROCESS_ENDED) {
    return diagnostics_fail(diagnostics_of(process), &json->place, "the event comes after its process's `trace_end`");
  }
  if (process->stage == PROCESS_BEGUN) {
    if (__builtin_mul_overflow(elapsed, (int64_t)process->threads.count + 1, &thread_time) ||
        thread_time > MAX_THREAD_TIME - process->thread_time) {
      return diagnostics_fail(diagnostics_of(process), &json->place,
                              "`ts` lies implausibly far after the events before it");
    }
    process->thread_time += thread_time;
  }
  while (process->first_ending) change_state(process, process->first_ending, STATE_UNKNOWN, REASON_NONE);
  process->now = json->time;
  return true;
}

// Returns false on an error.
static bool emit_for_thread(struct process *process, const struct json_event *json, struct event event) {
  struct thread *thread = thread_of(process, json);
  if (!thread) return false;

  event.tid = json->tid;
  if (event.type == EVENT_RACTOR) thread->other_ractor = event.other_ractor;
  emit(process, event);
  return true;
}

static bool take_span(struct process *process, const struct json_event *json, enum event_type type) {
  struct span_change span = {(uint64_t)json->details->id, json->details->name, json->details->data, json->value};
  return emit_for_thread(process, json, (struct event){type, .span = span});
}

static bool take_sample(struct process *process, const struct json_event *json) {
  const struct json_event_details *details = json->details;
  struct frame frames[STACK_MAX_DEPTH];
  struct sample sample = {json->value,
                          details->late,
                          details->interval,
                          details->stall,
                          definitions_stack(&process->definitions, (uint32_t)details->id, frames),
                          details->partial,
                          details->blocks_event_loop};
  if (sample.stack.depth) return emit_for_thread(process, json, (struct event){EVENT_SAMPLE, .sample = sample});

  diagnostics_of(process)->warning_counts[WARNING_UNDEFINED_STACK]++;
  return thread_of(process, json);
}

static bool take_native(struct process *process, const struct json_event *json) {
  struct frame frames[STACK_MAX_DEPTH];
  struct native_sample sample = {json->value, json->qualifier, json->details->stall,
                                 definitions_stack(&process->definitions, (uint32_t)json->details->id, frames)};
  if (sample.stack.depth) return emit_for_thread(process, json, (struct event){EVENT_NATIVE, .native = sample});

  diagnostics_of(process)->warning_counts[WARNING_UNDEFINED_STACK]++;
  return thread_of(process, json);
}

static bool take_lock(struct process *process, const struct json_event *json) {
  const struct json_event_details *details = json->details;
  struct lock_change change = {json->value,   json->qualifier,    (uint64_t)details->id, details->name,
                               details->data, details->pool_size, details->used};
  return emit_for_thread(process, json, (struct event){EVENT_LOCK, .lock = change});
}

static inline bool take_timed(struct process *process, const struct json_event *json) {
  if (json->time != process->now && !advance(process, json)) return false;
  if (process->stage == PROCESS_ENDED) return true;

  if (json->type == JSON_EVENT_SLICE_END) {
    end_slice(process, json);
    return true;
  }
  if (json->type == JSON_EVENT_OTHER_SLICE) {
    diagnostics_of(process)->warning_counts[WARNING_UNKNOWN_SLICE]++;
    skip_slice(process, json);
    return true;
  }
  if (process->stage == PROCESS_NEW && !begin(process, json->type == JSON_EVENT_STARTED_TRACING ? json->tid : 0))
    return false;

  switch ((enum json_event_type)json->type) {
    case JSON_EVENT_STATE: return begin_slice(process, json, json->value);
    case JSON_EVENT_STARTED_TRACING:
    case JSON_EVENT_STOPPED_TRACING: return start_or_stop(process, json);
    case JSON_EVENT_LOSS: emit(process, (struct event){EVENT_LOSS, .lost = (uint64_t)json->details->id}); return true;
    case JSON_EVENT_TRACE_END: end(process); return true;
    case JSON_EVENT_RACTOR:
      return emit_for_thread(process, json, (struct event){EVENT_RACTOR, .other_ractor = json->value});
    case JSON_EVENT_SPAN_OPEN: return take_span(process, json, EVENT_SPAN_OPEN);
    case JSON_EVENT_SPAN_CLOSE: return take_span(process, json, EVENT_SPAN_CLOSE);
    case JSON_EVENT_MARK:
      return emit_for_thread(process, json,
                             (struct event){EVENT_MARK, .mark = {json->details->name, json->details->data}});
    case JSON_EVENT_SAMPLE: return take_sample(process, json);
    case JSON_EVENT_LOCK: return take_lock(process, json);
    case JSON_EVENT_NATIVE: return take_native(process, json);
    case JSON_EVENT_SKIPPED:
    case JSON_EVENT_PROCESS_NAME:
    case JSON_EVENT_METADATA:
    case JSON_EVENT_THREAD_NAME:
    case JSON_EVENT_FRAME:
    case JSON_EVENT_STACK:
    case JSON_EVENT_OTHER_SLICE:
    case JSON_EVENT_SLICE_END:
    case JSON_EVENT_OS_VIEW: break; // These never get this far.
  }
  return true;
}

bool process_take(struct process *process, const struct json_event *json) {
  if (json->type == JSON_EVENT_THREAD_NAME) return name_thread(process, json);
  if (json->type != JSON_EVENT_FRAME && json->type != JSON_EVENT_STACK) return take_timed(process, json);
  return definitions_add(&process->definitions, json) || diagnostics_out_of_memory(diagnostics_of(process));
}

bool process_describe(struct process *process, const struct json_event *json) {
  if (json->type == JSON_EVENT_PROCESS_NAME) {
    text_assign(&process->name, json->details->name);
    return true;
  }
  if (is_ours(process)) {
    return diagnostics_fail(diagnostics_of(process), &json->place,
                            "a second trace of pid %" PRIu32 " begins; to join traces, use `gvl-tracing merge`",
                            process->pid);
  }
  text_assign(&process->metadata, json->details->data);
  return is_ours(process) || diagnostics_out_of_memory(diagnostics_of(process));
}

bool process_finish(struct process *process) {
  bool cut_before_any_event = process->stage == PROCESS_NEW && is_ours(process);
  if (cut_before_any_event && !diagnostics_failed(diagnostics_of(process))) begin(process, 0);
  if (process->stage == PROCESS_BEGUN) end(process);
  return process->stage == PROCESS_ENDED;
}

struct process *process_new(uint32_t pid, struct file_context *file) {
  struct process *process = malloc(sizeof *process);
  if (process) *process = (struct process){.pid = pid, .newest_read = NO_TIME, .file = file};
  return process;
}

void process_free(struct process *process) {
  forget_contents(process);
  text_free(&process->name);
  text_free(&process->metadata);
  buffer_free(&process->early_names);
  free(process);
}
