// The sink that keeps a window of the recent past, and dumps it when a trigger fires or on request.
//
// The drain thread only freezes the window. Each dump is written by a short-lived thread of its own, so a slow disk or
// client costs no events. A dump keeps its frozen window alive, and so only one of each kind is written at a time; an
// alert that finds its kind busy stays open. The thread that has written a file also logs it, and queues it.
#pragma once

#include "model/sink.h"
#include "sinks/flight/dump.h"
#include "sinks/flight/dump_queue.h"
#include "sinks/flight/triggers.h"

struct flight_options {
  struct writer_options writer; // The origin is each dump's own.
  const char *folder;           // Absolute.
  int64_t window, cooldown, limits[TRIGGER_COUNT];
  size_t max_bytes, max_files;
  bool logs, queues;  // Whether each file gets a line on standard error, and a place in the queue.
  uint64_t log_inode; // For standard_error_is_captured.
};

enum dump_kind { DUMP_FOR_TRIGGER, DUMP_FOR_FILE, DUMP_FOR_CLIENT, DUMP_KIND_COUNT };

// A request for one dump. Lifetime: counted references.
struct dump_request {
  atomic_bool done; // Until then, `error` and `path` must not be read.
  int error;
  char path[PATH_MAX];

  // Private.
  atomic_int references;
  enum dump_kind kind;
  struct flight_recorder *flight;
  struct dump dump;
  struct output client;
};

// Returns 0 and the sink's first reference, or an errno.
int flight_recorder_new(const struct flight_options *options, struct sink **sink);

bool sink_is_flight_recorder(const struct sink *sink);

// Requests a dump, which begins with the sink's next EVENT_CHECKPOINT. It goes to a duplicate of `fd` unless that is
// negative, else to the absolute `path` unless that is NULL, else into the folder. For any thread. Returns 0 and a
// reference, or an errno: EBUSY while another of its kind is under way, and ECANCELED once the sink has ended.
int flight_recorder_request_dump(struct sink *sink, int fd, const char *path, struct dump_request **made);

void dump_request_release(struct dump_request *request);

// It lasts as long as the sink. A file is in it before flight_recorder_is_writing turns false.
struct dump_queue *flight_recorder_queue(struct sink *sink);

// Whether a dump is on its way to a file. For any thread.
bool flight_recorder_is_writing(struct sink *sink);

// A number that changes as long as dumps get anywhere. For any thread.
uint64_t flight_recorder_progress(struct sink *sink);
