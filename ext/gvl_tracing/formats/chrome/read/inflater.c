#include "formats/chrome/read/inflater.h"

#include <inttypes.h>

// No JSON begins with this byte, so it alone tells the two apart.
enum { GZIP_FIRST_BYTE = 0x1F, GZIP_ONLY = MAX_WBITS + 16 };

static struct text take(struct inflater *inflater, struct text *input, size_t size) {
  struct text taken = {input->bytes, size};
  if (size) *input = (struct text){input->bytes + size, input->size - size};
  inflater->taken += size;
  return taken;
}

static size_t piece_size(const struct text *input) {
  return input->size < INFLATER_CHUNK ? input->size : INFLATER_CHUNK;
}

static void recognise(struct inflater *inflater, const struct text *input, struct diagnostics *diagnostics) {
  if (input->bytes[0] != GZIP_FIRST_BYTE) {
    inflater->stage = INFLATER_PLAIN;
  } else if (inflateInit2(&inflater->stream, GZIP_ONLY) == Z_OK) {
    inflater->stage = INFLATER_IN_MEMBER;
  } else {
    diagnostics_out_of_memory(diagnostics);
  }
}

// As for gzip itself, zeroes may follow a member.
static void seek_member(struct inflater *inflater, struct text *input) {
  while (input->size && !input->bytes[0]) take(inflater, input, 1);
  if (!input->size) return;
  inflateReset(&inflater->stream);
  inflater->stage = INFLATER_IN_MEMBER;
}

static size_t inflate_piece(struct inflater *inflater, struct text *input, struct diagnostics *diagnostics) {
  z_stream *stream = &inflater->stream;
  size_t offered = piece_size(input);
  stream->next_in = (Bytef *)input->bytes;
  stream->avail_in = (uInt)offered;
  stream->next_out = (Bytef *)inflater->chunk;
  stream->avail_out = INFLATER_CHUNK;
  int status = inflate(stream, Z_NO_FLUSH);
  take(inflater, input, offered - stream->avail_in);

  if (status == Z_STREAM_END) {
    inflater->stage = INFLATER_BETWEEN_MEMBERS;
  } else if (status != Z_OK && status != Z_BUF_ERROR) {
    diagnostics_fail(diagnostics, NULL, "byte %" PRIu64 ": damaged gzip data (%s)", inflater->taken,
                     stream->msg ? stream->msg : zError(status));
    return 0;
  }
  return INFLATER_CHUNK - stream->avail_out;
}

struct text inflater_next(struct inflater *inflater, struct text *input, struct diagnostics *diagnostics) {
  if (inflater->stage == INFLATER_NEW && input->size) recognise(inflater, input, diagnostics);
  if (inflater->stage == INFLATER_PLAIN) return take(inflater, input, piece_size(input));

  size_t size = 0;
  do {
    if (inflater->stage == INFLATER_BETWEEN_MEMBERS) seek_member(inflater, input);
    if (inflater->stage == INFLATER_IN_MEMBER) size = inflate_piece(inflater, input, diagnostics);
  } while (!size && input->size && !diagnostics_failed(diagnostics));
  return (struct text){inflater->chunk, size};
}

void inflater_free(struct inflater *inflater) {
  if (inflater->stage == INFLATER_IN_MEMBER || inflater->stage == INFLATER_BETWEEN_MEMBERS) {
    inflateEnd(&inflater->stream);
  }
}
