#include "formats/chrome/read/splitter.h"

#define BYTE_ORDER_MARK TEXT("\xEF\xBB\xBF")
#define EVENTS_KEY TEXT("\"traceEvents\"")

static inline bool is_space(char character) {
  return character == ' ' || character == '\n' || character == '\r' || character == '\t';
}

static inline struct text unread(const struct splitter *splitter) {
  return (struct text){splitter->text.bytes + splitter->at, splitter->text.size - splitter->at};
}

static inline struct place here(const struct splitter *splitter) {
  return (struct place){splitter->newlines + 1, splitter->dropped + splitter->at + 1};
}

static inline void pass(struct splitter *splitter, size_t size) {
  while (size--) splitter->newlines += splitter->text.bytes[splitter->at++] == '\n';
}

static bool fail_here(const struct splitter *splitter, struct diagnostics *diagnostics, const char *cause) {
  struct place place = here(splitter);
  return diagnostics_fail(diagnostics, &place, "%s", cause);
}

// Whether the unread text agrees with `expected` for as far as both go.
static bool may_be(const struct splitter *splitter, struct text expected) {
  struct text text = unread(splitter);
  return memcmp(text.bytes, expected.bytes, text.size < expected.size ? text.size : expected.size) == 0;
}

static inline void follow(struct nesting *nesting, char character) {
  if (nesting->escaped) {
    nesting->escaped = false;
  } else if (character == '"') {
    nesting->in_string = !nesting->in_string;
  } else if (nesting->in_string) {
    nesting->escaped = character == '\\';
  } else if (character == '{' || character == '[') {
    nesting->depth++;
  } else if (character == '}' || character == ']') {
    nesting->depth--;
  }
}

// Each step_ function deals with what comes next. It returns false when it needs more text, and on an error.

static bool step_at_start(struct splitter *splitter, char next, struct diagnostics *diagnostics) {
  if (splitter->dropped + splitter->at == 0 && may_be(splitter, BYTE_ORDER_MARK)) {
    if (unread(splitter).size < BYTE_ORDER_MARK.size) return false;
    pass(splitter, BYTE_ORDER_MARK.size);
    return true;
  }
  if (next == '[') {
    splitter->stage = SPLITTER_EVENTS;
    splitter->found_events = true;
  } else if (next == '{') {
    splitter->stage = SPLITTER_WRAPPER;
    splitter->wrapped = true;
    splitter->wrapper.depth = 1;
  } else if (!is_space(next)) {
    return fail_here(splitter, diagnostics, "not a trace: a trace is JSON, and begins with `[` or `{`");
  }
  pass(splitter, 1);
  return true;
}

// The wrapper's other members are passed over unparsed, whatever their size.
static bool step_in_wrapper(struct splitter *splitter, char next) {
  if (splitter->wrapper.depth == 1 && !splitter->wrapper.in_string && may_be(splitter, EVENTS_KEY)) {
    if (unread(splitter).size < EVENTS_KEY.size) return false;
    pass(splitter, EVENTS_KEY.size);
    splitter->stage = SPLITTER_BEFORE_EVENTS;
    return true;
  }
  follow(&splitter->wrapper, next);
  if (!splitter->wrapper.depth) splitter->stage = SPLITTER_DONE;
  pass(splitter, 1);
  return true;
}

static bool step_before_events(struct splitter *splitter, char next) {
  if (next == '[') {
    splitter->stage = SPLITTER_EVENTS;
    splitter->found_events = true;
  } else if (next != ':' && !is_space(next)) {
    splitter->stage = SPLITTER_WRAPPER;
    return true;
  }
  pass(splitter, 1);
  return true;
}

static bool step_between_events(struct splitter *splitter, char next, struct diagnostics *diagnostics) {
  if (next != ']') return fail_here(splitter, diagnostics, "not a trace, or damaged: an event must begin with `{`");
  splitter->stage = splitter->wrapped ? SPLITTER_WRAPPER : SPLITTER_DONE;
  pass(splitter, 1);
  return true;
}

static bool fail_without_events(struct diagnostics *diagnostics) {
  return diagnostics_fail(diagnostics, NULL, "not a trace: it is a JSON object without a `traceEvents` array");
}

static bool step_after_end(struct splitter *splitter, char next, struct diagnostics *diagnostics) {
  if (!splitter->found_events) return fail_without_events(diagnostics);
  if (!is_space(next)) {
    return fail_here(splitter, diagnostics,
                     "text follows the end of the trace; to join traces, use `gvl-tracing merge`");
  }
  pass(splitter, 1);
  return true;
}

static bool step(struct splitter *splitter, char next, struct diagnostics *diagnostics) {
  switch (splitter->stage) {
    case SPLITTER_START: return step_at_start(splitter, next, diagnostics);
    case SPLITTER_WRAPPER: return step_in_wrapper(splitter, next);
    case SPLITTER_BEFORE_EVENTS: return step_before_events(splitter, next);
    case SPLITTER_EVENTS: return step_between_events(splitter, next, diagnostics);
    case SPLITTER_DONE: break;
  }
  return step_after_end(splitter, next, diagnostics);
}

static bool fail_on_syntax(struct splitter *splitter, const struct syntax_error *error,
                           struct diagnostics *diagnostics) {
  pass(splitter, error->offset ? error->offset - 1 : 0);
  struct place place = here(splitter);
  return diagnostics_fail(diagnostics, &place, "damaged JSON: %s", error->cause);
}

// A JSON event that has lost a quote or a brace seems never to end. Returns true, and fails, if this is one.
static bool fails_before_its_end(struct splitter *splitter, size_t size, struct fields *fields,
                                 struct diagnostics *diagnostics) {
  struct syntax_error error;
  if (fields_parse(fields, (struct text){unread(splitter).bytes, size}, &error) || error.offset == size) return false;
  fail_on_syntax(splitter, &error, diagnostics);
  return true;
}

static bool refuse_event(struct splitter *splitter, struct fields *fields, struct diagnostics *diagnostics) {
  if (fails_before_its_end(splitter, splitter->event_seen, fields, diagnostics)) return false;
  struct place place = here(splitter);
  if (splitter->event.depth > MAX_NESTING) {
    return diagnostics_fail(diagnostics, &place, "the event is nested more than %d deep", MAX_NESTING);
  }
  return diagnostics_fail(diagnostics, &place, "the event is longer than %d bytes", MAX_EVENT_BYTES);
}

static bool read_any_event(struct splitter *splitter, struct fields *fields, struct diagnostics *diagnostics) {
  struct text text = unread(splitter);
  do {
    if (splitter->event_seen == text.size) return false;
    follow(&splitter->event, text.bytes[splitter->event_seen++]);
    if (splitter->event.depth > MAX_NESTING || splitter->event_seen > MAX_EVENT_BYTES)
      return refuse_event(splitter, fields, diagnostics);
  } while (splitter->event.depth);

  struct syntax_error error;
  text.size = splitter->event_seen;
  splitter->event_seen = 0;
  // The fast path is tried again because it is exact where jansson rounds, and a chunk's end must change nothing.
  if (!fields_scan(fields, text.bytes) && !fields_parse(fields, text, &error)) {
    return fail_on_syntax(splitter, &error, diagnostics);
  }
  pass(splitter, text.size);
  return true;
}

static inline bool read_event(struct splitter *splitter, struct fields *fields, struct diagnostics *diagnostics) {
  const char *end = splitter->event_seen ? NULL : fields_scan(fields, unread(splitter).bytes);
  if (!end) return read_any_event(splitter, fields, diagnostics);
  splitter->at = (size_t)(end - splitter->text.bytes);
  return true;
}

// A crash may leave zeroes at the end of a file. One of them stays unread, in case anything else follows.
static bool pass_zeroes(struct splitter *splitter, struct diagnostics *diagnostics) {
  while (unread(splitter).size > 1 && !unread(splitter).bytes[1]) pass(splitter, 1);
  return unread(splitter).size > 1 &&
         fail_here(splitter, diagnostics, "damaged JSON: zero bytes stand in place of events");
}

bool splitter_next(struct splitter *splitter, struct fields *fields, struct place *place,
                   struct diagnostics *diagnostics) {
  while (splitter->at < splitter->text.size) {
    char next = splitter->text.bytes[splitter->at];
    if (splitter->stage == SPLITTER_EVENTS && next == '{') {
      *place = here(splitter);
      return read_event(splitter, fields, diagnostics);
    }
    if (splitter->stage == SPLITTER_EVENTS && !next) return pass_zeroes(splitter, diagnostics);
    if (splitter->stage == SPLITTER_EVENTS && (next == ',' || is_space(next))) {
      pass(splitter, 1);
    } else if (!step(splitter, next, diagnostics)) {
      break;
    }
  }
  return false;
}

bool splitter_append(struct splitter *splitter, struct text chunk, struct diagnostics *diagnostics) {
  struct buffer *text = &splitter->text;
  if (splitter->at) {
    text->size -= splitter->at;
    memmove(text->bytes, text->bytes + splitter->at, text->size);
    splitter->dropped += splitter->at;
    splitter->at = 0;
  }
  if (!buffer_reserve(text, chunk.size + FIELDS_PADDING)) return diagnostics_out_of_memory(diagnostics);
  buffer_append_text(text, chunk);
  memset(text->bytes + text->size, 0, FIELDS_PADDING);
  return true;
}

bool splitter_finish(struct splitter *splitter, struct fields *fields, struct place *end,
                     struct diagnostics *diagnostics) {
  *end = here(splitter);
  if (splitter->stage == SPLITTER_START) return diagnostics_fail(diagnostics, NULL, "not a trace: the file is empty");
  if (!splitter->found_events) return fail_without_events(diagnostics);

  // An editor may have added a newline to a cut JSON event, and a crash may have left zeroes after it.
  size_t size = splitter->event_seen;
  const char *text = unread(splitter).bytes;
  while (size && (is_space(text[size - 1]) || !text[size - 1])) size--;
  if (size) fails_before_its_end(splitter, size, fields, diagnostics);
  return splitter->stage == SPLITTER_DONE;
}

void splitter_free(struct splitter *splitter) { buffer_free(&splitter->text); }
