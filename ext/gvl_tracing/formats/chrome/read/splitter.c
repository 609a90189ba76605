#include "formats/chrome/read/splitter.h"

#define BYTE_ORDER_MARK TEXT("\xEF\xBB\xBF")
#define ROWS_KEY TEXT("\"traceEvents\"")

static inline bool is_space(char character) {
  return character == ' ' || character == '\n' || character == '\r' || character == '\t';
}

static inline struct text unread(const struct framer *framer) {
  return (struct text){framer->text.bytes + framer->at, framer->text.size - framer->at};
}

static inline struct place here(const struct framer *framer) {
  return (struct place){framer->newlines + 1, framer->dropped + framer->at + 1};
}

static inline void pass(struct framer *framer, size_t size) {
  while (size--) framer->newlines += framer->text.bytes[framer->at++] == '\n';
}

static bool fail_here(const struct framer *framer, struct problems *problems, const char *cause) {
  struct place place = here(framer);
  return problems_fail(problems, &place, "%s", cause);
}

// Whether the unread text agrees with `word` for as far as both go.
static bool may_be(const struct framer *framer, struct text word) {
  struct text text = unread(framer);
  return memcmp(text.bytes, word.bytes, text.size < word.size ? text.size : word.size) == 0;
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

static bool step_at_start(struct framer *framer, char next, struct problems *problems) {
  if (framer->dropped + framer->at == 0 && may_be(framer, BYTE_ORDER_MARK)) {
    if (unread(framer).size < BYTE_ORDER_MARK.size) return false;
    pass(framer, BYTE_ORDER_MARK.size);
    return true;
  }
  if (next == '[') {
    framer->stage = FRAMER_ROWS;
    framer->found_rows = true;
  } else if (next == '{') {
    framer->stage = FRAMER_WRAPPER;
    framer->wrapped = true;
    framer->wrapper.depth = 1;
  } else if (!is_space(next)) {
    return fail_here(framer, problems, "not a trace: a trace is JSON, and begins with `[` or `{`");
  }
  pass(framer, 1);
  return true;
}

// The wrapper's other members are passed over unparsed, whatever their size.
static bool step_in_wrapper(struct framer *framer, char next) {
  if (framer->wrapper.depth == 1 && !framer->wrapper.in_string && may_be(framer, ROWS_KEY)) {
    if (unread(framer).size < ROWS_KEY.size) return false;
    pass(framer, ROWS_KEY.size);
    framer->stage = FRAMER_BEFORE_ROWS;
    return true;
  }
  follow(&framer->wrapper, next);
  if (!framer->wrapper.depth) framer->stage = FRAMER_DONE;
  pass(framer, 1);
  return true;
}

static bool step_before_rows(struct framer *framer, char next) {
  if (next == '[') {
    framer->stage = FRAMER_ROWS;
    framer->found_rows = true;
  } else if (next != ':' && !is_space(next)) {
    framer->stage = FRAMER_WRAPPER;
    return true;
  }
  pass(framer, 1);
  return true;
}

static bool step_between_rows(struct framer *framer, char next, struct problems *problems) {
  if (next != ']') return fail_here(framer, problems, "not a trace, or damaged: a row must begin with `{`");
  framer->stage = framer->wrapped ? FRAMER_WRAPPER : FRAMER_DONE;
  pass(framer, 1);
  return true;
}

static bool fail_without_rows(struct problems *problems) {
  return problems_fail(problems, NULL, "not a trace: it is a JSON object without a `traceEvents` array");
}

static bool step_after_end(struct framer *framer, char next, struct problems *problems) {
  if (!framer->found_rows) return fail_without_rows(problems);
  if (!is_space(next)) {
    return fail_here(framer, problems, "text follows the end of the trace; to join traces, use `gvl-tracing merge`");
  }
  pass(framer, 1);
  return true;
}

static bool step(struct framer *framer, char next, struct problems *problems) {
  switch (framer->stage) {
    case FRAMER_START: return step_at_start(framer, next, problems);
    case FRAMER_WRAPPER: return step_in_wrapper(framer, next);
    case FRAMER_BEFORE_ROWS: return step_before_rows(framer, next);
    case FRAMER_ROWS: return step_between_rows(framer, next, problems);
    default: return step_after_end(framer, next, problems);
  }
}

static bool fail_on_syntax(struct framer *framer, const struct syntax_error *error, struct problems *problems) {
  pass(framer, error->offset ? error->offset - 1 : 0);
  struct place place = here(framer);
  return problems_fail(problems, &place, "damaged JSON: %s", error->cause);
}

// A row that has lost a quote or a brace seems to go on for ever. Returns true, and fails, if that is what happened.
static bool fails_before_its_end(struct framer *framer, size_t size, struct fields *fields, struct problems *problems) {
  struct syntax_error error;
  if (fields_parse(fields, (struct text){unread(framer).bytes, size}, &error) || error.offset == size) return false;
  fail_on_syntax(framer, &error, problems);
  return true;
}

static bool refuse_row(struct framer *framer, struct fields *fields, struct problems *problems) {
  if (fails_before_its_end(framer, framer->row_seen, fields, problems)) return false;
  struct place place = here(framer);
  if (framer->row.depth > MAX_NESTING) {
    return problems_fail(problems, &place, "the row is nested more than %d deep", MAX_NESTING);
  }
  return problems_fail(problems, &place, "the row is longer than %d bytes", MAX_ROW_BYTES);
}

static bool read_any_row(struct framer *framer, struct fields *fields, struct problems *problems) {
  struct text text = unread(framer);
  do {
    if (framer->row_seen == text.size) return false;
    follow(&framer->row, text.bytes[framer->row_seen++]);
    if (framer->row.depth > MAX_NESTING || framer->row_seen > MAX_ROW_BYTES)
      return refuse_row(framer, fields, problems);
  } while (framer->row.depth);

  struct syntax_error error;
  text.size = framer->row_seen;
  framer->row_seen = 0;
  // The short cut is tried again because it is exact where jansson rounds, and a piece's end must change nothing.
  if (!fields_scan(fields, text.bytes) && !fields_parse(fields, text, &error)) {
    return fail_on_syntax(framer, &error, problems);
  }
  pass(framer, text.size);
  return true;
}

static inline bool read_row(struct framer *framer, struct fields *fields, struct problems *problems) {
  const char *end = framer->row_seen ? NULL : fields_scan(fields, unread(framer).bytes);
  if (!end) return read_any_row(framer, fields, problems);
  framer->at = (size_t)(end - framer->text.bytes);
  return true;
}

// A crash may leave zeroes at the end of a file. One of them stays unread, in case anything else follows.
static bool pass_zeroes(struct framer *framer, struct problems *problems) {
  while (unread(framer).size > 1 && !unread(framer).bytes[1]) pass(framer, 1);
  return unread(framer).size > 1 && fail_here(framer, problems, "damaged JSON: zero bytes stand in place of rows");
}

bool framer_next(struct framer *framer, struct fields *fields, struct place *place, struct problems *problems) {
  while (framer->at < framer->text.size) {
    char next = framer->text.bytes[framer->at];
    if (framer->stage == FRAMER_ROWS && next == '{') {
      *place = here(framer);
      return read_row(framer, fields, problems);
    }
    if (framer->stage == FRAMER_ROWS && !next) return pass_zeroes(framer, problems);
    if (framer->stage == FRAMER_ROWS && (next == ',' || is_space(next))) {
      pass(framer, 1);
    } else if (!step(framer, next, problems)) {
      break;
    }
  }
  return false;
}

bool framer_append(struct framer *framer, struct text piece, struct problems *problems) {
  struct buffer *text = &framer->text;
  if (framer->at) {
    text->size -= framer->at;
    memmove(text->bytes, text->bytes + framer->at, text->size);
    framer->dropped += framer->at;
    framer->at = 0;
  }
  if (!buffer_reserve(text, piece.size + FIELDS_PADDING)) return problems_out_of_memory(problems);
  buffer_append_text(text, piece);
  memset(text->bytes + text->size, 0, FIELDS_PADDING);
  return true;
}

bool framer_finish(struct framer *framer, struct fields *fields, struct place *end, struct problems *problems) {
  *end = here(framer);
  if (framer->stage == FRAMER_START) return problems_fail(problems, NULL, "not a trace: the file is empty");
  if (!framer->found_rows) return fail_without_rows(problems);

  // An editor may have added a newline to a cut row, and a crash may have left zeroes after it.
  size_t size = framer->row_seen;
  const char *row = unread(framer).bytes;
  while (size && (is_space(row[size - 1]) || !row[size - 1])) size--;
  if (size) fails_before_its_end(framer, size, fields, problems);
  return framer->stage == FRAMER_DONE;
}

void framer_free(struct framer *framer) { buffer_free(&framer->text); }
