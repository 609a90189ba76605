#include "sinks/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sinks/flight/flight_recorder.h"
#include "sinks/socket_sink.h"
#include "util/standard_error.h"

enum { REQUEST_BYTES = 128, REPLY_ROOM = 256, MAX_DIGITS = 8 };
#define ACCEPT_INTERVAL (40 * MILLISECOND)
#define REQUEST_TIMEOUT (2 * SECOND)
#define DUMP_TIMEOUT (5 * SECOND)

struct client {
  enum { CLIENT_ABSENT, CLIENT_REQUESTING, CLIENT_STREAMING, CLIENT_DUMPING } phase;
  struct output socket; // An output, so that a forked child closes it.
  int64_t deadline;     // For the request, and then for a dump's next progress.

  char request[REQUEST_BYTES + 1]; // NUL-terminated.
  size_t request_size;

  struct sink *source;       // A reference to its socket sink, or to the flight recorder.
  struct dump_request *dump; // A reference; NULL while another client's dump is being written.
  uint64_t progress;
};

struct listener {
  struct sink sink;
  struct writer_options writer_options;
  struct recorder *recorder;
  void (*count_stack_user)(int change);
  uid_t uid;
  struct output server;
  int64_t accepted_at;
  bool ended;
  unsigned client_count;
  struct client clients[LISTENER_MAX_CLIENTS];
};

// A new socket always has room for one line.
static void reply(int socket, const char *status, const char *reason) {
  char line[REPLY_ROOM];
  (void)snprintf(line, sizeof line, "%s%s\n", status, reason);
  send(socket, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

// The shutdown also frees a thread that is still writing a dump to a duplicate.
static void drop(struct listener *listener, struct client *client) {
  if (client->phase == CLIENT_STREAMING) listener->count_stack_user(-1);
  if (client->source) sink_release(client->source);
  if (client->dump) dump_request_release(client->dump);
  shutdown(output_descriptor(&client->socket), SHUT_RDWR);
  output_close(&client->socket);
  *client = (struct client){CLIENT_ABSENT};
  listener->client_count--;
}

static void drop_all(struct listener *listener) {
  for (int i = 0; i < LISTENER_MAX_CLIENTS; i++) {
    if (listener->clients[i].phase) drop(listener, &listener->clients[i]);
  }
}

// Returns false, as the functions below do for a client that is to be dropped.
static bool refuse(const struct client *client, const char *reason) {
  reply(output_descriptor(&client->socket), "error ", reason);
  return false;
}

static void pass_to(void *sink, const struct event *event) { ((struct sink *)sink)->type->take(sink, event); }

static bool begin_stream(struct listener *listener, struct client *client, int64_t length, bool repeats) {
  struct socket_sink_options options = {listener->writer_options, TEXT("ok\n"), length, repeats};
  if (socket_sink_new(output_descriptor(&client->socket), &options, &client->source) != 0) {
    return refuse(client, "it has run out of memory or descriptors");
  }
  client->phase = CLIENT_STREAMING;
  listener->count_stack_user(+1);
  timeline_replay(&listener->recorder->normalizer->timeline, 0, pass_to, client->source);
  return true;
}

// The recorder lists its sinks newest first.
static bool begin_dump(const struct listener *listener, struct client *client, int64_t now) {
  struct sink *flight = listener->recorder->sinks;
  while (flight && !sink_is_flight_recorder(flight)) flight = flight->next;
  if (!flight) {
    return refuse(client, "it has no flight recorder; call GvlTracing.flight_recorder, or set "
                          "GVL_TRACING_FLIGHT_RECORDER");
  }
  sink_retain(flight);
  client->source = flight;
  client->phase = CLIENT_DUMPING;
  client->deadline = now + DUMP_TIMEOUT;
  reply(output_descriptor(&client->socket), "ok", "");
  return true;
}

static bool continue_dump(const struct listener *listener, struct client *client, int64_t now) {
  if (!client->dump) {
    int socket = output_descriptor(&client->socket);
    int error = socket < 0 ? EBADF : flight_recorder_request_dump(client->source, socket, NULL, &client->dump);
    if (!error) error = recorder_request(listener->recorder, REQUEST_CHECKPOINT, client->source, 0);
    if (error && error != EBUSY) return false;
  }
  uint64_t progress = flight_recorder_progress(client->source);
  if (progress != client->progress) client->deadline = now + DUMP_TIMEOUT;
  client->progress = progress;
  return now < client->deadline && !(client->dump && client->dump->done);
}

// For the request "PREFIX MILLISECONDS\n", returns nanoseconds. For any other, returns 0.
static int64_t length_after(const char *prefix, const char *request) {
  if (strncmp(request, prefix, strlen(prefix)) != 0) return 0;

  const char *number = request + strlen(prefix);
  size_t digits = strspn(number, "0123456789");
  if (digits > MAX_DIGITS || strcmp(number + digits, "\n") != 0) return 0;
  return strtoll(number, NULL, 10) * MILLISECOND;
}

static bool begin_request(struct listener *listener, struct client *client, int64_t now) {
  int64_t attach_length = length_after("gvl-tracing 1 attach ", client->request);
  int64_t top_length = length_after("gvl-tracing 1 top ", client->request);
  if (attach_length) return begin_stream(listener, client, attach_length, false);
  if (top_length) return begin_stream(listener, client, top_length, true);
  if (strcmp(client->request, "gvl-tracing 1 dump\n") == 0) return begin_dump(listener, client, now);
  return refuse(client, "it does not know this request; use the same version of the gem");
}

static bool read_request(struct listener *listener, struct client *client, int64_t now) {
  ssize_t size = recv(output_descriptor(&client->socket), client->request + client->request_size,
                      REQUEST_BYTES - client->request_size, MSG_DONTWAIT);
  if (size == 0 || (size < 0 && errno != EAGAIN)) return false;
  if (size > 0) client->request_size += (size_t)size;

  bool is_whole = memchr(client->request, '\n', client->request_size) || client->request_size == REQUEST_BYTES;
  if (is_whole) return begin_request(listener, client, now);
  return now < client->deadline || refuse(client, "no request came");
}

static bool serve(struct listener *listener, struct client *client, int64_t now) {
  if (client->phase == CLIENT_REQUESTING && (listener->ended || !read_request(listener, client, now))) return false;
  if (client->phase == CLIENT_STREAMING) return client->source->type->work(client->source, now);
  if (client->phase == CLIENT_DUMPING) return continue_dump(listener, client, now);
  return true;
}

static void serve_all(struct listener *listener, int64_t now) {
  for (int i = 0; listener->client_count && i < LISTENER_MAX_CLIENTS; i++) {
    struct client *client = &listener->clients[i];
    if (client->phase && !serve(listener, client, now)) drop(listener, client);
  }
}

#ifdef __linux__
static int accept_connection(int server) { return accept4(server, NULL, NULL, SOCK_CLOEXEC); }

static bool peer_is(int socket, uid_t uid) {
  struct ucred peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.uid == uid;
}
#else
// On macOS, `send` waits for room in spite of MSG_DONTWAIT, and the room is 8 KiB unless more is asked for.
static int accept_connection(int server) {
  int socket = accept(server, NULL, NULL), room = 256 * 1024;
  if (socket < 0) return socket;
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  fcntl(socket, F_SETFL, O_NONBLOCK);
  setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
  return socket;
}

static bool peer_is(int socket, uid_t uid) {
  uid_t peer;
  return getpeereid(socket, &peer, &(gid_t){0}) == 0 && peer == uid;
}
#endif

static void admit(struct listener *listener, int socket, int64_t now) {
  if (!peer_is(socket, listener->uid)) {
    char reason[REPLY_ROOM / 2];
    (void)snprintf(reason, sizeof reason, "it serves only its own user (uid %" PRIu32 ")", (uint32_t)listener->uid);
    reply(socket, "error ", reason);
    return;
  }
  struct client *client = listener->clients;
  while (client < listener->clients + LISTENER_MAX_CLIENTS && client->phase) client++;
  if (listener->client_count == LISTENER_MAX_CLIENTS || output_open(&client->socket, socket, false) != 0) {
    reply(socket, "error ", "it is serving too many clients");
    return;
  }
  client->phase = CLIENT_REQUESTING;
  client->deadline = now + REQUEST_TIMEOUT;
  listener->client_count++;
}

// Returns false if the socket is gone. It takes a bounded number, so that a flood cannot starve the other sinks.
static bool accept_clients(struct listener *listener, int64_t now) {
  listener->accepted_at = now;
  int server = output_descriptor(&listener->server);
  if (server < 0) {
    standard_error_warn("process %" PRIu32 " has stopped listening: the program has closed the socket",
                        listener->writer_options.pid);
    return false;
  }
  for (int count = 0, socket; count < LISTENER_MAX_CLIENTS && (socket = accept_connection(server)) >= 0; count++) {
    admit(listener, socket, now);
    close(socket);
  }
  return true;
}

static void take(struct sink *sink, const struct event *event) {
  struct listener *listener = (struct listener *)sink;
  if (event->type == EVENT_END) listener->ended = true;
  for (int i = 0; listener->client_count && i < LISTENER_MAX_CLIENTS; i++) {
    if (listener->clients[i].phase == CLIENT_STREAMING) pass_to(listener->clients[i].source, event);
  }
}

static void shut_down(struct listener *listener, int64_t now) {
  output_close(&listener->server);
  if (!listener->ended) take(&listener->sink, &(struct event){EVENT_END, 0, now});

  int64_t deadline = monotonic_now() + LISTENER_SHUTDOWN_TIMEOUT;
  for (serve_all(listener, now); listener->client_count && monotonic_now() < deadline; serve_all(listener, now)) {
    nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
  }
  drop_all(listener);
}

static bool work(struct sink *sink, int64_t now) {
  struct listener *listener = (struct listener *)sink;
  bool accept_is_due = now - listener->accepted_at >= ACCEPT_INTERVAL;
  if (listener->ended || (accept_is_due && !accept_clients(listener, now))) {
    shut_down(listener, now);
    return false;
  }
  serve_all(listener, now);
  return true;
}

static void destroy(struct sink *sink) {
  struct listener *listener = (struct listener *)sink;
  drop_all(listener);
  output_close(&listener->server);
  writer_options_free(&listener->writer_options);
  free(listener);
}

int listener_new(int socket, const struct listener_options *options, struct sink **sink) {
  static const struct sink_type type = {take, work, destroy};

  struct listener *listener = calloc(1, sizeof *listener);
  if (!listener) return ENOMEM;
  int error = output_open(&listener->server, socket, false);
  if (error) {
    free(listener);
    return error;
  }
  sink_init(&listener->sink, &type);
  listener->writer_options = writer_options_copy(&options->writer);
  listener->recorder = options->recorder;
  listener->count_stack_user = options->count_stack_user;
  listener->uid = geteuid();
  *sink = &listener->sink;
  return 0;
}
