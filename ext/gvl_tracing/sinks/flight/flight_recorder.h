// The sink that keeps a window of the recent past, and dumps it when a trigger fires or on an order.
//
// The drain thread only freezes the window. Each dump is written by a short-lived thread of its own, so a slow disk or
// client costs no events. A dump keeps its frozen window alive, and so only one of each kind is written at a time; an
// incident that finds its kind busy stays open.
#pragma once

#include "model/sink.h"
#include "sinks/flight/dump_folder.h"

struct flight_options {
  struct writer_options writer; // The origin is each dump's own.
  const char *folder;           // Absolute.
  int64_t window, cooldown, limits[TRIGGER_COUNT];
  size_t max_bytes, max_files;
};

enum order_kind { ORDER_OF_TRIGGER, ORDER_FOR_FILE, ORDER_FOR_CLIENT, ORDER_KIND_COUNT };

// An order for one dump. Lifetime: counted references.
struct order {
  atomic_bool done; // Until then, the two below must not be read.
  int error;
  char path[PATH_MAX];

  // Private.
  atomic_int references;
  enum order_kind kind;
  struct flight_recorder *flight;
  struct dump dump;
  struct output client;
};

// Returns 0 and the sink's first reference, or an errno.
int flight_recorder_new(const struct flight_options *options, struct sink **sink);

bool sink_is_flight_recorder(const struct sink *sink);

// Orders a dump, which begins with the sink's next EVENT_CHECKPOINT. It goes to a duplicate of `fd` unless that is
// negative, else to the absolute `path` unless that is NULL, else into the folder. For any thread. Returns 0 and a
// reference, or an errno: EBUSY while another of its kind is under way, and ECANCELED once the sink has ended.
int flight_recorder_order(struct sink *sink, int fd, const char *path, struct order **placed);

void order_release(struct order *order);

// Whether a dump is on its way to a file. For any thread.
bool flight_recorder_is_writing(struct sink *sink);

// A number that changes as long as dumps get anywhere. For any thread.
uint64_t flight_recorder_progress(struct sink *sink);
