#include "sinks/socket_sink.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "util/output.h"

enum { SEND_BYTES = 32 * 1024 };
#define SEND_INTERVAL (40 * MILLISECOND)

struct socket_sink {
  struct sink sink;
  struct writer_options writer_options;
  int64_t length;
  bool repeats;

  struct writer *writer; // NULL before the first trace and after the last.
  int64_t ends_at;

  struct output output; // Its `pending` is the backlog, of which `sent` bytes have gone.
  size_t sent;
  int64_t tried_at, heard_at;
};

static void begin_trace(struct socket_sink *stream, int64_t time) {
  stream->writer = writer_new_at(&stream->output.pending, &stream->writer_options, time);
  stream->ends_at = time + stream->length;
}

static void end_trace(struct socket_sink *stream, int64_t time) {
  if (stream->writer) writer_take(stream->writer, &(struct event){EVENT_END, 0, time});
  writer_free(stream->writer);
  stream->writer = NULL;
}

static void apply_to(void *timeline, const struct event *event) { timeline_apply(timeline, event); }

// The next trace opens with the threads that this one knows. They are copied first, since EVENT_END forgets them.
static void begin_next_trace(struct socket_sink *stream, int64_t time) {
  struct timeline threads;
  timeline_init(&threads, NULL);
  timeline_advance(&stream->writer->timeline, time);
  timeline_replay(&stream->writer->timeline, 0, apply_to, &threads);
  end_trace(stream, time);
  begin_trace(stream, time);
  if (stream->writer) timeline_replay(&threads, 0, stream->writer->format->take, stream->writer);
  timeline_free(&threads);
}

// After a pause of the whole process, one long trace stands for all that were due.
static void let_time_pass(struct socket_sink *stream, int64_t now) {
  if (!stream->writer || now < stream->ends_at) return;
  if (stream->repeats) {
    begin_next_trace(stream, now - stream->ends_at >= stream->length ? now : stream->ends_at);
  } else {
    end_trace(stream, stream->ends_at);
  }
}

static void take(struct sink *sink, const struct event *event) {
  struct socket_sink *stream = (struct socket_sink *)sink;
  if (event->type == EVENT_BEGIN) begin_trace(stream, event->time);
  let_time_pass(stream, event->time);

  if (event->type == EVENT_END) end_trace(stream, event->time);
  if (stream->writer) writer_take(stream->writer, event);
}

static size_t backlog_of(const struct socket_sink *stream) { return stream->output.pending.size - stream->sent; }

// Returns false if the client is gone, or has read nothing for too long.
static bool send_backlog(struct socket_sink *stream, int socket, int64_t now) {
  struct buffer *pending = &stream->output.pending;
  while (backlog_of(stream)) {
    ssize_t sent = send(socket, pending->bytes + stream->sent, backlog_of(stream), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != ENOBUFS) return false;
    if (sent <= 0) break;
    stream->sent += (size_t)sent;
    stream->heard_at = now;
  }
  if (stream->sent && stream->sent >= backlog_of(stream)) {
    memmove(pending->bytes, pending->bytes + stream->sent, backlog_of(stream));
    pending->size -= stream->sent;
    stream->sent = 0;
  }
  if (!backlog_of(stream) || !stream->heard_at) stream->heard_at = now;
  return now - stream->heard_at < SOCKET_SINK_TIMEOUT;
}

// A client sends nothing after its request, so any byte, or the end of its input, asks to stop.
static bool client_asks_to_stop(int socket) { return recv(socket, &(char){0}, 1, MSG_DONTWAIT | MSG_PEEK) >= 0; }

static bool work(struct sink *sink, int64_t now) {
  struct socket_sink *stream = (struct socket_sink *)sink;
  let_time_pass(stream, now);
  if (stream->writer && backlog_of(stream) < SEND_BYTES && now - stream->tried_at < SEND_INTERVAL) return true;

  stream->tried_at = now;
  int socket = output_descriptor(&stream->output);
  if (backlog_of(stream) >= SOCKET_SINK_MAX_BACKLOG || client_asks_to_stop(socket)) end_trace(stream, now);
  bool connected = socket >= 0 && !stream->output.pending.failed && send_backlog(stream, socket, now);
  if (connected && (stream->writer || backlog_of(stream))) return true;

  shutdown(socket, SHUT_RDWR);
  output_close(&stream->output);
  return false;
}

static void destroy(struct sink *sink) {
  struct socket_sink *stream = (struct socket_sink *)sink;
  writer_free(stream->writer);
  output_close(&stream->output);
  writer_options_free(&stream->writer_options);
  free(stream);
}

int socket_sink_new(int socket, const struct socket_sink_options *options, struct sink **sink) {
  static const struct sink_type type = {take, work, destroy};

  struct socket_sink *stream = calloc(1, sizeof *stream);
  if (!stream) return ENOMEM;
  int error = output_open(&stream->output, socket, false);
  if (error) {
    free(stream);
    return error;
  }
  sink_init(&stream->sink, &type);
  stream->writer_options = writer_options_copy(&options->writer);
  buffer_append_text(&stream->output.pending, options->reply);
  stream->length = options->length;
  stream->repeats = options->repeats;
  *sink = &stream->sink;
  return 0;
}
