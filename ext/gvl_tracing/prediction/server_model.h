// The state of a replay (prediction/replay.h), for the files that share it. Times are nanoseconds since its beginning.
#pragma once

#include <math.h>

#include "prediction/replay.h"

enum { MOST_HELD = 8 }; // A thread's further locks and connections are not waited for.

// One arrival of a request.
struct visit {
  struct visit *behind;
  const struct recorded_request *request;
  double arrival, answer;
};

struct visit_queue {
  struct visit *first, *last;
};

struct model_thread {
  struct model_thread *behind; // In whichever queue it is.
  struct model_process *process;
  const struct step *next, *end;
  struct visit *visit;                 // A serving thread's.
  const struct background *background; // A background thread's.
  double since;                        // When it began to wait for a resource.
  double lap;                          // When a background thread's script last began.
  uint64_t progress_at_lap;

  enum step_kind doing; // The step that it is in the middle of, if `left` is positive.
  double left;

  // The outermost span with a speed of its own scales the steps within it.
  double scale;
  uint32_t depth, scaled_depth;

  uint32_t held[MOST_HELD], held_count;
};

struct thread_queue {
  struct model_thread *first, *last;
};

struct model_resource {
  uint32_t free;
  struct thread_queue waiters;
};

struct model_process {
  struct model_thread *holder;
  double hand_over_left; // The holder starts once this has passed.
  struct thread_queue wanting;
  double tick_at; // INFINITY while the timer rests.
  bool tick_pending;
  int64_t used; // Of the holder's timeslice.

  struct thread_queue idle;
  uint32_t load; // Requests that it has taken and not finished.
  struct visit_queue accepted;
  struct model_thread *idle_dispatcher;
  struct model_resource *resources; // By id.
};

struct sleeper {
  double until;
  uint64_t order;
  struct model_thread *thread;
};

struct model {
  const struct workload *workload;
  const struct setting *setting;
  struct replay_result *result;
  double now, hand_over, lead;
  uint64_t progress; // Grows with each step of a request.

  struct model_process *processes;
  struct visit *visits, *next_visit, *visits_end;
  struct visit_queue arrived;
  const struct step *dispatch, *dispatch_end; // The dispatchers' script; both NULL without them.

  struct sleeper *sleepers; // A binary heap, with room for every thread.
  size_t sleeper_count;
  uint64_t sleeps;
};

// ---- server_model.c: each event, at `model->now`.

void model_arrive(struct model *model);
void model_wake_first_sleeper(struct model *model);
void model_tick(struct model *model, struct model_process *process);

// The holder's hand-over or step has ended.
void model_run(struct model *model, struct model_process *process);

void model_start_background(struct model *model, struct model_thread *thread, double at);

// For a queue of any items that have `behind`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ENQUEUE(queue, item)                                                                                           \
  do {                                                                                                                 \
    (item)->behind = NULL;                                                                                             \
    *((queue)->first ? &(queue)->last->behind : &(queue)->first) = (item);                                             \
    (queue)->last = (item);                                                                                            \
  } while (0)
// NOLINTEND(bugprone-macro-parentheses)
