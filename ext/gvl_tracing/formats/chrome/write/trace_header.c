#include "formats/chrome/write/trace_header.h"

#include "model/attributes.h"
#include "util/cycles.h"

void heading_init(struct heading *heading, const struct chrome_options *options) {
  json_text_prepare();
  *heading = (struct heading){.pid = options->pid};
  text_assign(&heading->process_name, options->process_name);
  text_assign(&heading->metadata, options->metadata);
}

void heading_begin_trace(const struct heading *heading, struct chrome_writer *writer, struct buffer *out,
                         int64_t origin) {
  int64_t wall_origin = nanoseconds_on(CLOCK_REALTIME) - (monotonic_now() - origin);
  struct buffer metadata = {0};
  buffer_append_text(&metadata, heading->metadata);
  attributes_append(&metadata, &(struct attribute){TEXT("origin_monotonic_ns"), ATTRIBUTE_INTEGER, .integer = origin});
  attributes_append(&metadata, &(struct attribute){TEXT("origin_unix_ns"), ATTRIBUTE_INTEGER, .integer = wall_origin});
  chrome_writer_init(writer, out,
                     &(struct chrome_options){.pid = heading->pid,
                                              .origin = origin,
                                              .process_name = heading->process_name,
                                              .metadata = buffer_text(&metadata)});
  out->failed |= metadata.failed;
  buffer_free(&metadata);
}

void heading_free(struct heading *heading) {
  text_free(&heading->process_name);
  text_free(&heading->metadata);
}
