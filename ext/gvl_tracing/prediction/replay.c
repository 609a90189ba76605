#include "prediction/replay.h"

#include <stdlib.h>

#include "prediction/server_model.h"
#include "util/cycles.h"

enum {
  CLIENTS_PER_THREAD = 2, // That keep a saturated server busy.
  VISITS_PER_CLIENT = 50, // At least, so that the ends of a saturated replay count for little.
  EVENTS_PER_STEP = 16,   // With SPARE_EVENTS, the most that a replay may take.
  SPARE_EVENTS = 20000000,
  LONGEST_DISPATCH = 8,    // Steps.
  TYPICAL_PERCENTILE = 25, // Of the dispatcher's holds, which are more when it has several requests at once.
};

#define USUAL_HAND_OVER (30 * MICROSECOND) // For a workload in which nobody waited.

static size_t clients(const struct setting *setting) {
  return (size_t)CLIENTS_PER_THREAD * setting->threads * setting->workers;
}

static bool is_omitted(const struct model *model, const struct recorded_request *request) {
  return model->setting->speeds[request->name] == INFINITY;
}

static double time_in_replay(const struct model *model, int64_t recorded) {
  return ((double)recorded - (double)workload_request(model->workload, 0)->arrival) / model->setting->load;
}

// A saturated replay goes through the requests a whole number of times. Returns how many steps they have.
static uint64_t plan_visits(struct model *model) {
  size_t kept = 0;
  FOR_EACH(const struct recorded_request, request, &model->workload->requests) kept += !is_omitted(model, request);
  size_t rounds = model->setting->saturated && kept ? 1 + VISITS_PER_CLIENT * clients(model->setting) / kept : 1;
  model->visits = model->next_visit = model->visits_end = calloc(rounds * kept + 1, sizeof(struct visit));

  uint64_t steps = 0;
  for (size_t round = 0; model->visits && round < rounds; round++) {
    FOR_EACH(const struct recorded_request, request, &model->workload->requests) {
      if (is_omitted(model, request)) continue;
      *model->visits_end++ = (struct visit){.request = request, time_in_replay(model, request->arrival)};
      steps += request->script.count;
    }
  }
  return steps;
}

static void plan_dispatch(struct model *model, struct step script[LONGEST_DISPATCH]) {
  const struct workload *workload = model->workload;
  int64_t holds = distribution_percentile(&workload->dispatcher_holds, TYPICAL_PERCENTILE);
  if (!workload->dispatcher_time) return;

  model->dispatch = script;
  for (; holds > 1; holds--) *script++ = (struct step){STEP_WAIT};
  *script++ = (struct step){STEP_DEFER};
  *script++ = step_of(STEP_RUBY, workload->dispatcher_time / (int64_t)workload_count(workload));
  *script++ = (struct step){STEP_ACCEPT};
  model->dispatch_end = script;
}

static uint32_t resource_size(const struct setting *setting, const struct resource *resource) {
  if (resource->is_pool && setting->ample_pools) return UINT32_MAX;
  return resource->most_leased_at_a_wait ? resource->most_leased_at_a_wait : resource->size;
}

// Returns the first of `threads` that it did not need.
static struct model_thread *start_process(struct model *model, struct model_process *process,
                                          struct model_thread *thread) {
  const struct workload *workload = model->workload;
  process->tick_at = INFINITY;
  for (uint32_t id = 1; id <= workload->resource_names.count; id++) {
    process->resources[id].free = resource_size(model->setting, workload_resource(workload, id));
  }
  for (uint32_t i = 0; i < model->setting->threads; i++, thread++) {
    thread->process = process;
    ENQUEUE(&process->idle, thread);
  }
  FOR_EACH(const struct background, background, &workload->backgrounds) {
    *thread = (struct model_thread){.process = process, .background = background};
    double at = time_in_replay(model, background->began);
    model_start_background(model, thread++, model->setting->saturated && at < 0 ? 0 : at);
  }
  *thread = (struct model_thread){.process = process, .scale = 1};
  if (model->dispatch) process->idle_dispatcher = thread;
  return thread + 1;
}

// ---- Events

static bool computes(const struct model_process *process) {
  const struct model_thread *holder = process->holder;
  return holder && process->hand_over_left <= 0 && (holder->doing == STEP_RUBY || holder->doing == STEP_C_CALL);
}

static double *time_left(struct model_process *process) {
  return process->hand_over_left > 0 ? &process->hand_over_left : &process->holder->left;
}

// Returns false if nothing is left to happen.
static bool take_next_event(struct model *model) {
  struct model_process *first = model->processes, *end = first + model->setting->workers, *due = NULL;
  double computing = 0;
  for (const struct model_process *process = first; process < end; process++) computing += computes(process);
  double slowdown = computing > model->setting->cpus ? computing / model->setting->cpus : 1;

  bool arrives = !model->setting->saturated && model->next_visit < model->visits_end, ticks = false;
  double arrival = arrives ? model->next_visit->arrival + model->lead : INFINITY;
  double at = model->sleeper_count && model->sleepers->until < arrival ? model->sleepers->until : arrival;
  for (struct model_process *process = first; process < end; process++) {
    double done = process->holder ? model->now + *time_left(process) * (computes(process) ? slowdown : 1) : INFINITY;
    if (done >= at && process->tick_at >= at) continue;
    ticks = process->tick_at < done;
    at = ticks ? process->tick_at : done;
    due = process;
  }
  if (at == INFINITY) return false;

  for (struct model_process *process = first; process < end; process++) {
    if (!process->holder) continue;
    double *left = time_left(process), passed = (at - model->now) / (computes(process) ? slowdown : 1);
    *left = (process == due && !ticks) || passed > *left ? 0 : *left - passed;
  }
  model->now = at;
  if (due) {
    (ticks ? model_tick : model_run)(model, due);
  } else {
    (at == arrival ? model_arrive : model_wake_first_sleeper)(model);
  }
  return true;
}

static void run(struct model *model, uint64_t steps) {
  size_t count = (size_t)(model->visits_end - model->visits), wanted = count;
  if (model->setting->saturated && count) {
    wanted -= clients(model->setting); // The server is less busy for these.
    while (model->next_visit < model->visits + clients(model->setting)) model_arrive(model);
  }
  steps += model->workload->steps.size / sizeof(struct step) * model->setting->workers;
  uint64_t events_left = SPARE_EVENTS + EVENTS_PER_STEP * steps;
  while (model->result->answered < wanted && events_left-- && take_next_event(model)) continue;
  model->result->finished = model->result->answered >= wanted;
  model->result->elapsed = model->now;
}

static bool sum_up(const struct model *model) {
  size_t count = (size_t)(model->visits_end - model->visits);
  if (model->setting->saturated || !model->result->finished) return true;

  struct named_latency *latencies = calloc(count + 1, sizeof *latencies);
  if (!latencies) return false;
  for (size_t i = 0; i < count; i++) {
    double latency = model->visits[i].answer - model->visits[i].arrival;
    latencies[i] =
        (struct named_latency){model->visits[i].request->name, latency < 1e18 ? (int64_t)latency : (int64_t)1e18};
  }
  latency_rows(latencies, count, &model->result->rows);
  free(latencies);
  return !model->result->rows.failed;
}

bool replay(const struct workload *workload, const struct setting *setting, struct replay_result *result) {
  *result = (struct replay_result){.finished = true};
  size_t resource_count = workload->resource_names.count + 1;
  for (size_t id = 1; id < resource_count; id++) buffer_append(&result->waits, &(double){0}, sizeof(double));
  if (!workload_count(workload)) return !result->waits.failed;

  struct model model = {workload, setting, result, .now = -INFINITY,
                        .lead = (double)distribution_percentile(&workload->lead, 50)};
  model.hand_over =
      workload->hand_over_count ? (double)workload->hand_over_sum / (double)workload->hand_over_count : USUAL_HAND_OVER;
  if (setting->saturated) model.now = 0;
  struct step dispatch[LONGEST_DISPATCH];
  plan_dispatch(&model, dispatch);
  uint64_t steps = plan_visits(&model);

  size_t thread_count =
      setting->workers * (setting->threads + workload->backgrounds.size / sizeof(struct background) + 1);
  struct model_thread *threads = calloc(thread_count, sizeof *threads), *unused = threads;
  struct model_resource *resources = calloc(setting->workers * resource_count, sizeof *resources);
  model.processes = calloc(setting->workers, sizeof *model.processes);
  model.sleepers = calloc(thread_count, sizeof *model.sleepers);
  bool whole = threads && resources && model.processes && model.sleepers && model.visits && !result->waits.failed;
  if (whole) {
    for (size_t i = 0; i < setting->workers; i++) {
      model.processes[i].resources = resources + i * resource_count;
      unused = start_process(&model, &model.processes[i], unused);
    }
    run(&model, steps);
    whole = sum_up(&model);
  }
  free(threads);
  free(resources);
  free(model.processes);
  free(model.sleepers);
  free(model.visits);
  return whole;
}
