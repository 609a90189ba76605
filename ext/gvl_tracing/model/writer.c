#include "model/writer.h"

#include "model/attributes.h"

struct writer *writer_new_at(struct buffer *out, const struct writer_options *options, int64_t origin) {
  int64_t wall_origin = nanoseconds_on(CLOCK_REALTIME) - (monotonic_now() - origin);
  struct buffer metadata = {0};
  buffer_append_text(&metadata, options->metadata);
  attributes_append(&metadata, &(struct attribute){TEXT("origin_monotonic_ns"), ATTRIBUTE_INTEGER, .integer = origin});
  attributes_append(&metadata, &(struct attribute){TEXT("origin_unix_ns"), ATTRIBUTE_INTEGER, .integer = wall_origin});

  struct writer_options dated = *options;
  dated.origin = origin;
  dated.metadata = buffer_text(&metadata);
  struct writer *writer = writer_new(out, &dated);
  out->failed |= metadata.failed || !writer;
  buffer_free(&metadata);
  return writer;
}

struct writer_options writer_options_copy(const struct writer_options *options) {
  options->format->prepare();
  struct writer_options copy = *options;
  copy.process_name = copy.metadata = (struct text){0};
  text_assign(&copy.process_name, options->process_name);
  text_assign(&copy.metadata, options->metadata);
  return copy;
}

void writer_options_free(struct writer_options *copy) {
  text_free(&copy->process_name);
  text_free(&copy->metadata);
}
