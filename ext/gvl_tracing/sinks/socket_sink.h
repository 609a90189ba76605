// The sink that sends traces to a client's socket. It never waits for the client, and needs no GVL to end.
//
// It sends one trace of a given length, or traces of that length one after another with nothing lost between them.
// It completes the last trace early when the client shuts down its half of the socket, on EVENT_END, or when
// the client is SOCKET_SINK_MAX_BACKLOG behind. Once all is sent, or the client has read nothing for
// SOCKET_SINK_TIMEOUT, it shuts the socket down. Unlike other sinks it may want `work` after EVENT_END, so only the
// listener drives it.
#pragma once

#include "model/sink.h"
#include "model/writer.h"

enum { SOCKET_SINK_MAX_BACKLOG = 16 * 1024 * 1024 };
#define SOCKET_SINK_TIMEOUT (10 * SECOND)

struct socket_sink_options {
  struct writer_options writer; // The origin is each trace's own.
  struct text reply;            // Sent first, and so only once the sink is attached.
  int64_t length;
  bool repeats;
};

// Sends to a duplicate of `socket`. Returns 0 and the sink's first reference, or an errno.
int socket_sink_new(int socket, const struct socket_sink_options *options, struct sink **sink);
