#include "prediction/server_model.h"

#include "util/cycles.h"

// A busy Puma worker sleeps before it accepts: about this long with every thread busy, and half as long with hardly
// any.
#define DEFERRAL (250 * MICROSECOND)

enum { MOST_LAPS = 16 }; // Of a background thread's script, in the time of the recording.

static struct model_thread *take_thread(struct thread_queue *queue) {
  struct model_thread *thread = queue->first;
  if (thread) queue->first = thread->behind;
  return thread;
}

static struct visit *take_visit(struct visit_queue *queue) {
  struct visit *visit = queue->first;
  if (visit) queue->first = visit->behind;
  return visit;
}

// ---- Sleeping

static bool wakes_before(const struct sleeper *a, const struct sleeper *b) {
  return a->until < b->until || (a->until == b->until && a->order < b->order);
}

static void sleep_until(struct model *model, struct model_thread *thread, double until) {
  struct sleeper sleeper = {until, model->sleeps++, thread}, *heap = model->sleepers;
  size_t at = model->sleeper_count++;
  for (; at && wakes_before(&sleeper, &heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  heap[at] = sleeper;
}

static struct model_thread *take_first_sleeper(struct model *model) {
  struct sleeper *heap = model->sleepers, last = heap[--model->sleeper_count];
  struct model_thread *first = heap->thread;
  size_t at = 0;
  for (size_t child; (child = 2 * at + 1) < model->sleeper_count; at = child) {
    if (child + 1 < model->sleeper_count && wakes_before(&heap[child + 1], &heap[child])) child++;
    if (!wakes_before(&heap[child], &last)) break;
    heap[at] = heap[child];
  }
  heap[at] = last;
  return first;
}

// ---- The GVL

static void grant(struct model_process *process, struct model_thread *thread, double hand_over) {
  process->holder = thread;
  process->hand_over_left = hand_over;
  process->used = 0;
  process->tick_pending = false;
}

static void want_gvl(struct model *model, struct model_thread *thread) {
  struct model_process *process = thread->process;
  if (!process->holder) {
    grant(process, thread, 0);
    return;
  }
  ENQUEUE(&process->wanting, thread);
  if (process->tick_at == INFINITY) process->tick_at = model->now + (double)model->setting->tick;
}

static void release_gvl(const struct model *model, struct model_process *process) {
  grant(process, take_thread(&process->wanting), model->hand_over);
}

// Returns whether the holder was preempted.
static bool notice_tick(struct model *model, struct model_process *process) {
  process->tick_pending = false;
  process->used += model->setting->tick;
  if (process->used < model->setting->timeslice || !process->wanting.first) return false;

  struct model_thread *preempted = process->holder;
  release_gvl(model, process);
  want_gvl(model, preempted);
  return true;
}

void model_tick(struct model *model, struct model_process *process) {
  process->tick_at = process->wanting.first ? model->now + (double)model->setting->tick : INFINITY;
  if (!process->wanting.first || process->hand_over_left > 0) return;

  process->tick_pending = true;
  if (process->holder->doing == STEP_RUBY) notice_tick(model, process);
}

void model_wake_first_sleeper(struct model *model) { want_gvl(model, take_first_sleeper(model)); }

// ---- Locks and pools

// Returns false if the thread must wait. It then has the resource once it runs again.
static bool acquire(const struct model *model, struct model_thread *thread, uint32_t id) {
  if (thread->held_count == MOST_HELD) return true;

  struct model_resource *resource = &thread->process->resources[id];
  thread->held[thread->held_count++] = id;
  if (resource->free) {
    resource->free--;
    return true;
  }
  thread->since = model->now;
  ENQUEUE(&resource->waiters, thread);
  return false;
}

static void release(struct model *model, struct model_thread *thread, uint32_t id) {
  uint32_t index = 0;
  while (index < thread->held_count && thread->held[index] != id) index++;
  if (index == thread->held_count) return;

  thread->held[index] = thread->held[--thread->held_count];
  struct model_resource *resource = &thread->process->resources[id];
  struct model_thread *waiter = take_thread(&resource->waiters);
  if (!waiter) {
    resource->free++;
    return;
  }
  if (waiter->visit) ((double *)(void *)model->result->waits.bytes)[id - 1] += model->now - waiter->since;
  want_gvl(model, waiter);
}

// ---- Scripts

static void begin_script(const struct model *model, struct model_thread *thread, struct script script) {
  thread->next = (const struct step *)(const void *)model->workload->steps.bytes + script.first;
  thread->end = thread->next + script.count;
  thread->scale = 1;
  thread->depth = thread->scaled_depth = 0;
}

void model_start_background(struct model *model, struct model_thread *thread, double at) {
  begin_script(model, thread, thread->background->script);
  thread->lap = at;
  thread->progress_at_lap = model->progress;
  sleep_until(model, thread, at);
}

// Returns false if no request is waiting for the thread.
static bool begin_request(struct model *model, struct model_thread *thread) {
  struct model_process *process = thread->process;
  thread->visit = take_visit(model->dispatch ? &process->accepted : &model->arrived);
  if (!thread->visit) return false;

  process->load += !model->dispatch;
  begin_script(model, thread, thread->visit->request->script);
  return true;
}

static void wake_idle_thread(struct model *model, struct model_process *process) {
  struct model_thread *thread = take_thread(&process->idle);
  if (thread && begin_request(model, thread)) want_gvl(model, thread);
}

static void wake_dispatcher(struct model *model, struct model_process *process) {
  struct model_thread *thread = process->idle_dispatcher;
  if (!thread || !model->arrived.first) return;

  process->idle_dispatcher = NULL;
  thread->next = model->dispatch;
  thread->end = model->dispatch_end;
  want_gvl(model, thread);
}

void model_arrive(struct model *model) {
  struct visit *visit = model->next_visit++;
  struct model_process *least_busy = model->processes;
  ENQUEUE(&model->arrived, visit);
  for (struct model_process *process = least_busy; process < model->processes + model->setting->workers; process++) {
    if (process->load < least_busy->load) least_busy = process;
    wake_dispatcher(model, process);
  }
  if (!model->dispatch) wake_idle_thread(model, least_busy);
}

static void accept_request(struct model *model, struct model_process *process) {
  struct visit *visit = take_visit(&model->arrived);
  if (!visit) return;

  ENQUEUE(&process->accepted, visit);
  process->load++;
  wake_idle_thread(model, process);
}

static void answer(struct model *model, struct visit *visit) {
  if (!visit) return; // Only a request's script has an answer.

  visit->answer = model->now;
  model->result->answered++;
  if (model->setting->saturated && model->next_visit < model->visits_end) model_arrive(model);
}

// One that lasted for the whole recording starts again, as long as the replay is getting anywhere.
static void repeat_background(struct model *model, struct model_thread *thread) {
  bool more_will_come = !model->setting->saturated && model->next_visit < model->visits_end;
  bool is_permanent = thread->background->lasted && thread->background->began <= model->workload->began;
  if (!is_permanent || (!more_will_come && model->progress == thread->progress_at_lap)) return;

  double earliest = thread->lap + ((double)model->workload->ended - (double)model->workload->began) / MOST_LAPS;
  model_start_background(model, thread, earliest > model->now ? earliest : model->now);
}

// Returns whether the holder goes on with another script.
static bool end_script(struct model *model, struct model_thread *thread) {
  struct model_process *process = thread->process;
  while (thread->held_count) release(model, thread, thread->held[0]);
  if (thread->background) {
    repeat_background(model, thread);
  } else if (thread->visit) {
    process->load--;
    if (begin_request(model, thread)) return true;
    ENQUEUE(&process->idle, thread);
  } else {
    process->idle_dispatcher = thread;
    wake_dispatcher(model, process);
  }
  return false;
}

static void enter_span(const struct model *model, struct model_thread *thread, uint32_t name) {
  thread->depth++;
  if (thread->scaled_depth || model->setting->speeds[name] == 1) return;

  thread->scale = 1 / model->setting->speeds[name];
  thread->scaled_depth = thread->depth;
}

static void leave_span(struct model_thread *thread) {
  if (thread->depth-- != thread->scaled_depth) return;

  thread->scale = 1;
  thread->scaled_depth = 0;
}

// Returns false if the holder lets go of the GVL.
static bool take_step(struct model *model, struct model_thread *thread, struct step step) {
  struct model_process *process = thread->process;
  double time = (double)step.value * thread->scale;
  switch ((enum step_kind)step.kind) {
    case STEP_NONE: break;
    case STEP_RUBY:
    case STEP_C_CALL:
    case STEP_BLOCKED:
    case STEP_DESCHEDULED:
      thread->doing = step.kind;
      thread->left = step.kind != STEP_DESCHEDULED || model->setting->descheduled ? time : 0;
      break;
    case STEP_WAIT:
      if (thread->scale == 0) break;
      sleep_until(model, thread, model->now + time);
      return false;
    case STEP_ACQUIRE: return thread->scale == 0 || acquire(model, thread, (uint32_t)step.value);
    case STEP_RELEASE: release(model, thread, (uint32_t)step.value); break;
    case STEP_ENTER: enter_span(model, thread, (uint32_t)step.value); break;
    case STEP_LEAVE: leave_span(thread); break;
    case STEP_ANSWER: answer(model, thread->visit); break;
    case STEP_DEFER:
      if (model->setting->workers == 1 || !process->load) break;
      sleep_until(model, thread,
                  model->now + (double)DEFERRAL * (1 + (double)process->load / model->setting->threads) / 2);
      return false;
    case STEP_ACCEPT: accept_request(model, process); break;
  }
  return true;
}

void model_run(struct model *model, struct model_process *process) {
  struct model_thread *thread = process->holder;
  if (process->tick_pending && notice_tick(model, process)) return;

  model->progress += thread->visit != NULL;
  while (thread->left <= 0) {
    bool holds = thread->next == thread->end ? end_script(model, thread) : take_step(model, thread, *thread->next++);
    if (holds) continue;
    release_gvl(model, process);
    return;
  }
}
