// The sink that serves `attach`, `top` and `dump` on a Unix socket. docs/attaching.md specifies the protocol.
//
// All of it runs on the drain thread, so it needs no lock, no Ruby thread and no GVL: it answers even during a stall.
// Being attached keeps the recorder running, which is how a new client learns at once what every thread is doing.
// It never waits for a client, except for LISTENER_SHUTDOWN_TIMEOUT as it ends.
#pragma once

#include "model/writer.h"
#include "record/recorder.h"

enum { LISTENER_MAX_CLIENTS = 8 };
#define LISTENER_SHUTDOWN_TIMEOUT (250 * MILLISECOND)

struct listener_options {
  struct writer_options writer;         // The origin is each trace's own.
  struct recorder *recorder;            // The one that the sink will be attached to.
  void (*count_stack_user)(int change); // Counts a client that is being sent traces in (+1) or out (-1).
};

// Accepts on a duplicate of `socket`, which must be listening and non-blocking. Only the present effective user is
// served. Returns 0 and the sink's first reference, or an errno.
int listener_new(int socket, const struct listener_options *options, struct sink **sink);
