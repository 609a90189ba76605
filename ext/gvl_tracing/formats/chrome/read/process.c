#include "formats/chrome/read/process.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/chrome/format.h"

// Nanoseconds, summed over threads: 36 years. It keeps the sums of whoever takes the events from overflowing.
#define MAX_THREAD_TIME (INT64_C(1) << 60)

struct thread {
  uint32_t tid;
  enum { SLICE_NONE, SLICE_OPEN, SLICE_ENDING } slice;
  int64_t until;         // When the open slice will end, if it came from an X row.
  uint64_t other_slices; // Open inside it.
  struct gc_label label; // Of the slice that is ending.
  bool other_ractor;
  struct thread *previous_ending, *next_ending;
};

static inline struct diagnostics *diagnostics_of(const struct process *process) {
  return &process->surroundings->diagnostics;
}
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

static struct thread *add_thread(struct process *process, const struct row *row) {
  if (process->surroundings->live_threads == MAX_LIVE_THREADS) {
    diagnostics_fail(diagnostics_of(process), &row->place, "more than %d threads are alive at once", MAX_LIVE_THREADS);
    return NULL;
  }
  struct thread *thread = calloc(1, sizeof *thread);
  if (!thread || !map_put(&process->threads, row->tid, thread)) {
    free(thread);
    diagnostics_out_of_memory(diagnostics_of(process));
    return NULL;
  }
  thread->tid = row->tid;
  process->surroundings->live_threads++;
  return thread;
}

// Returns NULL on an error.
static inline struct thread *thread_of(struct process *process, const struct row *row) {
  struct thread *thread = find_thread(process, row->tid);
  return thread ? thread : add_thread(process, row);
}

static void forget_thread(struct process *process, uint32_t tid) {
  free(map_remove(&process->threads, tid));
  process->recent_thread = NULL;
  process->surroundings->live_threads--;
}

static inline void change_state(struct process *process, struct thread *thread, enum state state, enum reason reason) {
  emit(process, (struct event){EVENT_STATE, thread->tid, .state = {state, reason, thread->label}});
  if (thread->slice == SLICE_ENDING) {
    *(thread->previous_ending ? &thread->previous_ending->next_ending : &process->first_ending) = thread->next_ending;
    if (thread->next_ending) thread->next_ending->previous_ending = thread->previous_ending;
  }
  *thread = (struct thread){thread->tid, .other_ractor = thread->other_ractor};
}

static inline void end_slice(struct process *process, const struct row *row) {
  struct thread *thread = find_thread(process, row->tid);
  if (!thread || thread->slice != SLICE_OPEN) return;
  if (thread->other_slices && row->until == NO_TIME) {
    thread->other_slices--;
    return;
  }
  if (thread->until != row->until) return; // It is the end of some other slice.

  thread->slice = SLICE_ENDING;
  thread->label = (struct gc_label){row->word, row->qualifier};
  thread->next_ending = process->first_ending;
  if (thread->next_ending) thread->next_ending->previous_ending = thread;
  process->first_ending = thread;
}

static inline bool begin_slice(struct process *process, const struct row *row, enum state state) {
  struct thread *thread = thread_of(process, row);
  if (!thread) return false;

  // Rounding makes neighbouring X rows overlap by a hair.
  if (thread->slice == SLICE_OPEN && (thread->until == NO_TIME || thread->until - row->time > MICROSECOND)) {
    diagnostics_of(process)->warning_counts[WARNING_OVERLAP]++;
  }
  change_state(process, thread, state, row->qualifier);
  thread->slice = SLICE_OPEN;
  thread->until = row->until;
  if (state == STATE_DIED) forget_thread(process, row->tid);
  return true;
}

// The E of a slice that is no state must not end the state around it.
static void skip_slice(struct process *process, const struct row *row) {
  struct thread *thread = find_thread(process, row->tid);
  if (thread && thread->slice == SLICE_OPEN && row->until == NO_TIME) thread->other_slices++;
}

// In our files these are moments. In the gvl-tracing gem's they are slices, and their thread holds the GVL.
static bool start_or_stop(struct process *process, const struct row *row) {
  if (row->type == ROW_STOPPED_TRACING) process->stopper_tid = row->tid;
  if (!is_ours(process)) return begin_slice(process, row, STATE_RUNNING);
  skip_slice(process, row);
  return true;
}

// The writer labels a nameless thread after its last slice, for Perfetto's sake.
static bool is_label(const struct process *process, const struct thread *thread, struct text name) {
  char room[THREAD_LABEL_ROOM];
  return is_ours(process) && thread->slice == SLICE_ENDING &&
         text_equal(name,
                    nameless_thread_label(room, thread->tid, thread->other_ractor));
}

static bool name_thread(struct process *process, const struct row *row) {
  struct text name = row->details->name;
  if (!name.size || process->stage == PROCESS_ENDED) return true;
  struct thread *thread = thread_of(process, row);
  if (!thread) return false;

  if (process->stage == PROCESS_NEW) {
    attributes_append(&process->early_names, &(struct attribute){.integer = row->tid, .string = name});
  } else if (!is_label(process, thread, name)) {
    emit(process, (struct event){EVENT_NAME, row->tid, .name = name});
  }
  return true;
}

static bool begin(struct process *process, uint32_t starter_tid) {
  const struct trace_listener *listener = &process->surroundings->listener;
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
  process->surroundings->live_threads -= (uint32_t)process->threads.count;
  map_free(&process->threads);
  process->recent_thread = process->first_ending = NULL;
  definitions_clear(&process->definitions);
}

static void end(struct process *process) {
  emit(process, (struct event){EVENT_END, process->stopper_tid});
  process->stage = PROCESS_ENDED;
  forget_contents(process);
}

static bool advance(struct process *process, const struct row *row) {
  int64_t elapsed = row->time - process->now, thread_time;
  if (elapsed < 0) {
    return diagnostics_fail(diagnostics_of(process), &row->place,
                            "the row is too far out of order to be sorted (%" PRId64
                            " us behind); sort the rows by `ts`",
                            (MICROSECOND - 1 - elapsed) / MICROSECOND);
  }
  if (process->stage == PROCESS_ENDED) {
    return diagnostics_fail(diagnostics_of(process), &row->place, "the row comes after its process's `trace_end`");
  }
  if (process->stage == PROCESS_BEGUN) {
    if (__builtin_mul_overflow(elapsed, (int64_t)process->threads.count + 1, &thread_time) ||
        thread_time > MAX_THREAD_TIME - process->thread_time) {
      return diagnostics_fail(diagnostics_of(process), &row->place,
                              "`ts` lies implausibly far after the rows before it");
    }
    process->thread_time += thread_time;
  }
  while (process->first_ending) change_state(process, process->first_ending, STATE_UNKNOWN, REASON_NONE);
  process->now = row->time;
  return true;
}

static void take_sample(struct process *process, const struct row *row) {
  const struct row_details *details = row->details;
  struct frame frames[STACK_MAX_DEPTH];
  struct sample sample = {row->word, row->qualifier, details->interval, details->stall,
                          definitions_stack(&process->definitions, (uint32_t)details->id, frames)};
  if (sample.stack.depth) {
    emit(process, (struct event){EVENT_SAMPLE, row->tid, .sample = sample});
  } else {
    diagnostics_of(process)->warning_counts[WARNING_UNDEFINED_STACK]++;
  }
}

static bool take_annotation(struct process *process, const struct row *row) {
  const struct row_details *details = row->details;
  struct thread *thread = thread_of(process, row);
  if (!thread) return false;

  if (row->type == ROW_RACTOR) {
    thread->other_ractor = row->word;
    emit(process, (struct event){EVENT_RACTOR, row->tid, .other_ractor = thread->other_ractor});
  } else if (row->type == ROW_SAMPLE) {
    take_sample(process, row);
  } else if (row->type == ROW_MARK) {
    emit(process, (struct event){EVENT_MARK, row->tid, .mark = {details->name, details->data}});
  } else {
    struct span_change span = {(uint64_t)details->id, details->name, details->data, row->word};
    emit(process,
         (struct event){row->type == ROW_SPAN_OPEN ? EVENT_SPAN_OPEN : EVENT_SPAN_CLOSE, row->tid, .span = span});
  }
  return true;
}

static inline bool take_timed(struct process *process, const struct row *row) {
  if (row->time != process->now && !advance(process, row)) return false;
  if (process->stage == PROCESS_ENDED) return true;

  if (row->type == ROW_SLICE_END) {
    end_slice(process, row);
    return true;
  }
  if (row->type == ROW_OTHER_SLICE) {
    diagnostics_of(process)->warning_counts[WARNING_UNKNOWN_SLICE]++;
    skip_slice(process, row);
    return true;
  }
  if (process->stage == PROCESS_NEW && !begin(process, row->type == ROW_STARTED_TRACING ? row->tid : 0)) return false;

  switch (row->type) {
    case ROW_STATE: return begin_slice(process, row, row->word);
    case ROW_STARTED_TRACING:
    case ROW_STOPPED_TRACING: return start_or_stop(process, row);
    case ROW_LOSS: emit(process, (struct event){EVENT_LOSS, .lost = (uint64_t)row->details->id}); return true;
    case ROW_TRACE_END: end(process); return true;
    default: return take_annotation(process, row);
  }
}

bool process_take(struct process *process, const struct row *row) {
  switch (row->type) {
    case ROW_THREAD_NAME: return name_thread(process, row);
    case ROW_FRAME:
    case ROW_STACK:
      return definitions_add(&process->definitions, row) || diagnostics_out_of_memory(diagnostics_of(process));
    default: return take_timed(process, row);
  }
}

bool process_describe(struct process *process, const struct row *row) {
  if (row->type == ROW_PROCESS_NAME) {
    text_assign(&process->name, row->details->name);
    return true;
  }
  if (is_ours(process)) {
    return diagnostics_fail(diagnostics_of(process), &row->place,
                            "a second trace of pid %" PRIu32 " begins; to join traces, use `gvl-tracing merge`",
                            process->pid);
  }
  text_assign(&process->metadata, row->details->data);
  return is_ours(process) || diagnostics_out_of_memory(diagnostics_of(process));
}

bool process_finish(struct process *process) {
  bool cut_before_any_event = process->stage == PROCESS_NEW && is_ours(process);
  if (cut_before_any_event && !diagnostics_failed(diagnostics_of(process))) begin(process, 0);
  if (process->stage == PROCESS_BEGUN) end(process);
  return process->stage == PROCESS_ENDED;
}

struct process *process_new(uint32_t pid, struct process_surroundings *surroundings) {
  struct process *process = malloc(sizeof *process);
  if (process) *process = (struct process){.pid = pid, .newest_read = NO_TIME, .surroundings = surroundings};
  return process;
}

void process_free(struct process *process) {
  forget_contents(process);
  text_free(&process->name);
  text_free(&process->metadata);
  buffer_free(&process->early_names);
  free(process);
}
