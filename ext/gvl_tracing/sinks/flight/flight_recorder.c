#include "sinks/flight/flight_recorder.h"

#include <errno.h>
#include <stdlib.h>

#include "util/signal_blocked_thread.h"

struct flight_recorder {
  struct sink sink;
  struct writer_options writer_options;
  struct dump_folder folder;

  // The drain thread's.
  struct window window;
  struct triggers triggers;

  // An order counts as under way from before it is placed until it is done. Whoever takes it out of `placed` owns it.
  atomic_int under_way[ORDER_KIND_COUNT];
  struct order *_Atomic placed[ORDER_KIND_COUNT];
  atomic_bool ended;
  _Atomic uint64_t progress;
};

static struct flight_recorder *flight_of(struct sink *sink) { return (struct flight_recorder *)sink; }

void order_release(struct order *order) {
  if (atomic_fetch_sub(&order->references, 1) == 1) free(order);
}

// The order has a reference to the sink until it is done. The caller has counted it as under way.
static struct order *order_new(struct flight_recorder *flight, enum order_kind kind) {
  struct order *order = calloc(1, sizeof *order);
  if (!order) {
    flight->under_way[kind]--;
    return NULL;
  }
  order->references = 1;
  order->kind = kind;
  order->flight = flight;
  order->dump = (struct dump){.writer_options = &flight->writer_options, .progress = &flight->progress};
  order->client.fd = -1;
  sink_retain(&flight->sink);
  return order;
}

static void complete(struct order *order, int error) {
  struct flight_recorder *flight = order->flight;
  frozen_window_free(&order->dump.past);
  output_close(&order->client);
  order->error = error;
  flight->under_way[order->kind]--;
  order->done = true;
  order_release(order);
  sink_release(&flight->sink);
}

static int write_where_ordered(struct order *order) {
  if (order->kind == ORDER_FOR_CLIENT) return dump_to_output(&order->dump, &order->client);
  if (order->path[0]) return dump_to_path(&order->dump, order->path);
  return dump_folder_write(&order->flight->folder, &order->dump, order->path);
}

static void *write_dump(void *argument) {
  struct order *order = argument;
  int error = write_where_ordered(order);
  if (error && order->kind == ORDER_OF_TRIGGER) dump_folder_warn(&order->flight->folder, error);
  complete(order, error);
  return NULL;
}

// Returns 0 when the order has passed to a thread of its own, or an errno.
static int start_dump(struct flight_recorder *flight, struct order *order, struct incident incident) {
  order->dump.incident = incident;
  if (!window_freeze(&flight->window, incident.fired, &order->dump.past)) return ENOMEM;

  pthread_t thread;
  int error = signal_blocked_thread_start(&thread, write_dump, order);
  if (!error) pthread_detach(thread);
  return error;
}

// Short of memory or of threads, the incident stays open, and is tried again.
static void dump_incident(struct flight_recorder *flight) {
  flight->under_way[ORDER_OF_TRIGGER]++;
  struct order *order = order_new(flight, ORDER_OF_TRIGGER);
  if (!order) return;

  int error = start_dump(flight, order, flight->triggers.incident);
  if (error) complete(order, error);
  if (!error) triggers_close(&flight->triggers);
}

static void serve_orders(struct flight_recorder *flight, uint32_t tid) {
  for (int kind = 0; kind < ORDER_KIND_COUNT; kind++) {
    struct order *order = atomic_exchange(&flight->placed[kind], NULL);
    int error =
        order ? start_dump(flight, order, (struct incident){.tid = tid, .fired = flight->window.timeline.now}) : 0;
    if (error) complete(order, error);
  }
}

// An early dump is better than one without its stall.
static void meet_budget(struct flight_recorder *flight) {
  const struct incident *incident = &flight->triggers.incident;
  if (flight->triggers.open && !flight->under_way[ORDER_OF_TRIGGER]) {
    int64_t keep_from = incident->began >= window_start(&flight->window) ? incident->began : incident->fired;
    if (!window_trim(&flight->window, keep_from)) dump_incident(flight);
  }
  window_trim(&flight->window, INT64_MAX);
}

static void end(struct flight_recorder *flight, const struct event *event) {
  flight->ended = true;
  timeline_advance(&flight->window.timeline, event->time);
  triggers_poll(&flight->triggers);
  if (flight->triggers.open) dump_incident(flight);
  serve_orders(flight, event->tid);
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

  if (event->type == EVENT_CHECKPOINT) serve_orders(flight, event->tid);
  if (over_budget) meet_budget(flight);
}

static bool work(struct sink *sink, int64_t now) {
  struct flight_recorder *flight = flight_of(sink);
  if (flight->ended) return false;

  window_expire(&flight->window, now, flight->triggers.open ? flight->triggers.incident.fired : now);
  triggers_poll(&flight->triggers);
  if (!flight->under_way[ORDER_OF_TRIGGER] && triggers_ripe(&flight->triggers)) dump_incident(flight);
  meet_budget(flight);
  return true;
}

static void destroy(struct sink *sink) {
  struct flight_recorder *flight = flight_of(sink);
  if (!flight->ended) window_free(&flight->window);
  dump_folder_free(&flight->folder);
  writer_options_free(&flight->writer_options);
  free(flight);
}

static const struct sink_type type = {take, work, destroy};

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
  flight->writer_options = writer_options_copy(&options->writer);
  window_init(&flight->window, options->window, options->max_bytes, sizeof(struct trigger_track));
  triggers_init(&flight->triggers, &flight->window.timeline, options->limits, options->cooldown);
  *sink = &flight->sink;
  return 0;
}

int flight_recorder_order(struct sink *sink, int fd, const char *path, struct order **placed) {
  struct flight_recorder *flight = flight_of(sink);
  enum order_kind kind = fd >= 0 ? ORDER_FOR_CLIENT : ORDER_FOR_FILE;
  if (path && strlen(path) >= PATH_MAX) return ENAMETOOLONG;
  if (flight->ended) return ECANCELED;
  if (!atomic_compare_exchange_strong(&flight->under_way[kind], &(int){0}, 1)) return EBUSY;
  struct order *order = order_new(flight, kind);
  if (!order) return ENOMEM;

  if (path) memcpy(order->path, path, strlen(path));
  int error = fd >= 0 ? output_open(&order->client, fd, false) : 0;
  if (error) {
    order->client.fd = -1;
    complete(order, error);
    return error;
  }
  order->references++;
  flight->placed[kind] = order;
  *placed = order;
  // The drain thread sets `ended` before its last look for orders, so one of us two sees the other.
  if (flight->ended && atomic_exchange(&flight->placed[kind], NULL)) complete(order, ECANCELED);
  return 0;
}

bool flight_recorder_is_writing(struct sink *sink) {
  return flight_of(sink)->under_way[ORDER_OF_TRIGGER] || flight_of(sink)->under_way[ORDER_FOR_FILE];
}

uint64_t flight_recorder_progress(struct sink *sink) { return flight_of(sink)->progress; }
