#include "sinks/socket_sink.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "formats/chrome/write/trace_header.h"
#include "util/cycles.h"
#include "util/output.h"

enum { SEND_BYTES = 32 * 1024 };
#define SEND_INTERVAL (40 * MILLISECOND)

// A writer cannot move, and the next one opens with the threads that the last one knows. So two take turns.
struct turn {
  struct chrome_writer writer;
  struct buffer rows;
};

struct socket_sink {
  struct sink sink;
  struct trace_header trace_header;
  int64_t length;
  bool repeats;

  struct turn turns[2], *current; // NULL before the first trace and after the last.
  int64_t ends_at;

  struct output output; // Its `pending` is the backlog, of which `sent` bytes have gone.
  size_t sent;
  int64_t tried_at, heard_at;
};

static void write_event(void *writer, const struct event *event) { chrome_writer_take(writer, event); }

static void collect_rows(struct socket_sink *stream, struct turn *turn) {
  buffer_append_text(&stream->output.pending, buffer_text(&turn->rows));
  if (turn->rows.failed) stream->output.pending.failed = true;
  turn->rows.size = 0;
}

static void begin_trace(struct socket_sink *stream, struct turn *turn, int64_t time) {
  trace_header_begin_trace(&stream->trace_header, &turn->writer, &turn->rows, time);
  stream->current = turn;
  stream->ends_at = time + stream->length;
}

static void end_trace(struct socket_sink *stream, int64_t time, bool last) {
  struct turn *ending = stream->current;
  if (!ending) return;

  stream->current = NULL;
  if (!last) {
    timeline_advance(&ending->writer.timeline, time);
    begin_trace(stream, &stream->turns[ending == &stream->turns[0]], time);
    timeline_replay(&ending->writer.timeline, 0, write_event, &stream->current->writer);
  }
  chrome_writer_take(&ending->writer, &(struct event){EVENT_END, 0, time});
  chrome_writer_free(&ending->writer);
  collect_rows(stream, ending);
}

// After a pause of the whole process, one long trace stands for all that were due.
static void let_time_pass(struct socket_sink *stream, int64_t now) {
  if (!stream->current || now < stream->ends_at) return;
  bool overslept = stream->repeats && now - stream->ends_at >= stream->length;
  end_trace(stream, overslept ? now : stream->ends_at, !stream->repeats);
}

static void take(struct sink *sink, const struct event *event) {
  struct socket_sink *stream = (struct socket_sink *)sink;
  if (event->type == EVENT_BEGIN) begin_trace(stream, &stream->turns[0], event->time);
  let_time_pass(stream, event->time);

  if (event->type == EVENT_END) end_trace(stream, event->time, true);
  if (stream->current) chrome_writer_take(&stream->current->writer, event);
}

static size_t backlog_of(const struct socket_sink *stream) { return stream->output.pending.size - stream->sent; }

// Returns false if the client is gone, or as good as gone. This thread has SIGPIPE blocked.
static bool send_backlog(struct socket_sink *stream, int socket, int64_t now) {
  struct buffer *pending = &stream->output.pending;
  while (backlog_of(stream)) {
    ssize_t sent = send(socket, pending->bytes + stream->sent, backlog_of(stream), MSG_DONTWAIT);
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

// A client has nothing to say after its request, so whatever comes is its wish to stop.
static bool client_has_had_enough(int socket) { return recv(socket, &(char){0}, 1, MSG_DONTWAIT | MSG_PEEK) >= 0; }

static bool work(struct sink *sink, int64_t now) {
  struct socket_sink *stream = (struct socket_sink *)sink;
  let_time_pass(stream, now);
  if (stream->current) collect_rows(stream, stream->current);
  if (stream->current && backlog_of(stream) < SEND_BYTES && now - stream->tried_at < SEND_INTERVAL) return true;

  stream->tried_at = now;
  int socket = output_descriptor(&stream->output);
  if (backlog_of(stream) >= SOCKET_SINK_MAX_BACKLOG || client_has_had_enough(socket)) end_trace(stream, now, true);
  bool connected = socket >= 0 && !stream->output.pending.failed && send_backlog(stream, socket, now);
  if (connected && (stream->current || backlog_of(stream))) return true;

  shutdown(socket, SHUT_RDWR);
  output_close(&stream->output);
  return false;
}

static void destroy(struct sink *sink) {
  struct socket_sink *stream = (struct socket_sink *)sink;
  if (stream->current) chrome_writer_free(&stream->current->writer);
  for (int i = 0; i < 2; i++) buffer_free(&stream->turns[i].rows);
  output_close(&stream->output);
  trace_header_free(&stream->trace_header);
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
  trace_header_init(&stream->trace_header, &options->chrome);
  buffer_append_text(&stream->output.pending, options->greeting);
  stream->length = options->length;
  stream->repeats = options->repeats;
  *sink = &stream->sink;
  return 0;
}
