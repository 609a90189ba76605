#include "sinks/flight/flight_recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/standard_error.h"
#include "util/threading.h"

struct flight_recorder {
  struct sink sink;
  struct writer_options writer_options;
  struct dump_folder folder;
  struct dump_queue queue;
  bool logs, queues;
  uint64_t log_inode;
  atomic_bool queue_was_full;

  // The drain thread's.
  struct window window;
  struct triggers triggers;

  // A request is under way from before it is put in `waiting` until it is done. Whoever takes it out owns it.
  atomic_int under_way[DUMP_KIND_COUNT];
  struct dump_request *_Atomic waiting[DUMP_KIND_COUNT];
  atomic_bool ended;
  _Atomic uint64_t progress;
};

static struct flight_recorder *flight_of(struct sink *sink) { return (struct flight_recorder *)sink; }

void dump_request_release(struct dump_request *request) {
  if (atomic_fetch_sub(&request->references, 1) == 1) free(request);
}

// The request has a reference to the sink until it is done. The caller has counted it as under way.
static struct dump_request *request_new(struct flight_recorder *flight, enum dump_kind kind) {
  struct dump_request *request = calloc(1, sizeof *request);
  if (!request) {
    flight->under_way[kind]--;
    return NULL;
  }
  request->references = 1;
  request->kind = kind;
  request->flight = flight;
  request->dump = (struct dump){.writer_options = &flight->writer_options, .progress = &flight->progress};
  request->client.fd = -1;
  sink_retain(&flight->sink);
  return request;
}

static void complete(struct dump_request *request, int error) {
  struct flight_recorder *flight = request->flight;
  frozen_window_free(&request->dump.past);
  output_close(&request->client);
  request->error = error;
  flight->under_way[request->kind]--;
  request->done = true;
  dump_request_release(request);
  sink_release(&flight->sink);
}

static int write_to_destination(struct dump_request *request) {
  if (request->kind == DUMP_FOR_CLIENT) return dump_to_output(&request->dump, &request->client);
  if (request->path[0]) return dump_to_path(&request->dump, request->path);
  return dump_folder_write(&request->flight->folder, &request->dump, request->path);
}

static void announce(struct flight_recorder *flight, const struct alert *alert, const char *path) {
  if (access(path, F_OK) != 0) return; // With room for one file, a milder stall's is deleted at once.

  if (flight->logs && !standard_error_is_captured(flight->log_inode)) {
    struct buffer sentence = {0};
    alert_describe(&sentence, alert);
    if (!sentence.failed) standard_error_warn("%.*s; dumped to %s", (int)sentence.size, sentence.bytes, path);
    buffer_free(&sentence);
  }
  if (!flight->queues || dump_queue_push(&flight->queue, alert, path)) return;
  if (atomic_exchange(&flight->queue_was_full, true)) return;
  standard_error_warn("the flight recorder's block is %d dumps behind, and misses those that follow", DUMP_QUEUE_LIMIT);
}

static void *write_dump(void *argument) {
  struct dump_request *request = argument;
  int error = write_to_destination(request);
  if (error && request->kind == DUMP_FOR_TRIGGER) dump_folder_warn(&request->flight->folder, error);
  if (!error && request->kind != DUMP_FOR_CLIENT) announce(request->flight, &request->dump.alert, request->path);
  complete(request, error);
  return NULL;
}

// Returns 0 when the request has passed to a thread of its own, or an errno.
static int start_dump(struct flight_recorder *flight, struct dump_request *request, struct alert alert) {
  request->dump.alert = alert;
  if (!window_freeze(&flight->window, alert.fired, &request->dump.past)) return ENOMEM;

  pthread_t thread;
  int error = signal_blocked_thread_start(&thread, write_dump, request);
  if (!error) pthread_detach(thread);
  return error;
}

// Short of memory or of threads, the alert stays open, and is tried again.
static void dump_alert(struct flight_recorder *flight) {
  flight->under_way[DUMP_FOR_TRIGGER]++;
  struct dump_request *request = request_new(flight, DUMP_FOR_TRIGGER);
  if (!request) return;

  int error = start_dump(flight, request, flight->triggers.alert);
  if (error) complete(request, error);
  if (!error) triggers_close(&flight->triggers);
}

static void serve_requests(struct flight_recorder *flight, uint32_t tid) {
  for (int kind = 0; kind < DUMP_KIND_COUNT; kind++) {
    struct dump_request *request = atomic_exchange(&flight->waiting[kind], NULL);
    int error =
        request ? start_dump(flight, request, (struct alert){.tid = tid, .fired = flight->window.timeline.now}) : 0;
    if (error) complete(request, error);
  }
}

// An early dump is better than one without its stall.
static void meet_budget(struct flight_recorder *flight) {
  const struct alert *alert = &flight->triggers.alert;
  if (flight->triggers.open && !flight->under_way[DUMP_FOR_TRIGGER]) {
    int64_t keep_from = alert->began >= window_start(&flight->window) ? alert->began : alert->fired;
    if (!window_trim(&flight->window, keep_from)) dump_alert(flight);
  }
  window_trim(&flight->window, INT64_MAX);
}

static void end(struct flight_recorder *flight, const struct event *event) {
  flight->ended = true;
  timeline_advance(&flight->window.timeline, event->time);
  triggers_poll(&flight->triggers);
  if (flight->triggers.open) dump_alert(flight);
  serve_requests(flight, event->tid);
  window_free(&flight->window);
}

static void take(struct sink *sink, const struct event *event) {
  struct flight_recorder *flight = flight_of(sink);
  if (atomic_load_explicit(&flight->ended, memory_order_relaxed)) return;
  if (event->type == EVENT_END) {
    end(flight, event);
    return;
  }
  triggers_before(&flight->triggers, event);
  bool over_budget = window_take(&flight->window, event);
  triggers_after(&flight->triggers);

  if (event->type == EVENT_CHECKPOINT) serve_requests(flight, event->tid);
  if (over_budget) meet_budget(flight);
}

static bool work(struct sink *sink, int64_t now) {
  struct flight_recorder *flight = flight_of(sink);
  if (flight->ended) return false;

  window_expire(&flight->window, now, flight->triggers.open ? flight->triggers.alert.fired : now);
  triggers_poll(&flight->triggers);
  if (!flight->under_way[DUMP_FOR_TRIGGER] && triggers_ready(&flight->triggers)) dump_alert(flight);
  meet_budget(flight);
  return true;
}

static bool is_idle(const struct sink *sink, int64_t until) {
  return triggers_are_idle(&((const struct flight_recorder *)sink)->triggers, until);
}

static void destroy(struct sink *sink) {
  struct flight_recorder *flight = flight_of(sink);
  if (!flight->ended) window_free(&flight->window);
  dump_folder_free(&flight->folder);
  dump_queue_free(&flight->queue);
  writer_options_free(&flight->writer_options);
  free(flight);
}

static const struct sink_type type = {take, work, destroy, is_idle};

bool sink_is_flight_recorder(const struct sink *sink) { return sink->type == &type; }

int flight_recorder_new(const struct flight_options *options, struct sink **sink) {
  struct flight_recorder *flight = calloc(1, sizeof *flight);
  if (!flight) return ENOMEM;
  int error = dump_folder_init(&flight->folder, options->folder, options->max_files);
  if (error) {
    free(flight);
    return error;
  }
  sink_init(&flight->sink, &type);
  dump_queue_init(&flight->queue);
  flight->logs = options->logs;
  flight->queues = options->queues;
  flight->log_inode = options->log_inode;
  flight->writer_options = writer_options_copy(&options->writer);
  window_init(&flight->window, options->window, options->max_bytes, sizeof(struct trigger_track));
  triggers_init(&flight->triggers, &flight->window.timeline, options->limits, options->cooldown);
  *sink = &flight->sink;
  return 0;
}

int flight_recorder_request_dump(struct sink *sink, int fd, const char *path, struct dump_request **made) {
  struct flight_recorder *flight = flight_of(sink);
  enum dump_kind kind = fd >= 0 ? DUMP_FOR_CLIENT : DUMP_FOR_FILE;
  if (path && strlen(path) >= PATH_MAX) return ENAMETOOLONG;
  if (flight->ended) return ECANCELED;
  if (!atomic_compare_exchange_strong(&flight->under_way[kind], &(int){0}, 1)) return EBUSY;
  struct dump_request *request = request_new(flight, kind);
  if (!request) return ENOMEM;

  if (path) memcpy(request->path, path, strlen(path));
  int error = fd >= 0 ? output_open(&request->client, fd, false) : 0;
  if (error) {
    request->client.fd = -1;
    complete(request, error);
    return error;
  }
  request->references++;
  flight->waiting[kind] = request;
  *made = request;
  // The drain thread sets `ended` before its last look for requests, so either it sees this request or this sees
  // `ended`.
  if (flight->ended && atomic_exchange(&flight->waiting[kind], NULL)) complete(request, ECANCELED);
  return 0;
}

struct dump_queue *flight_recorder_queue(struct sink *sink) {
  return &flight_of(sink)->queue;
}

bool flight_recorder_is_writing(struct sink *sink) {
  return flight_of(sink)->under_way[DUMP_FOR_TRIGGER] || flight_of(sink)->under_way[DUMP_FOR_FILE];
}

uint64_t flight_recorder_progress(struct sink *sink) { return flight_of(sink)->progress; }
