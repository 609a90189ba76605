#include "formats/chrome/write/trace_header.h"

#include "model/attributes.h"
#include "util/cycles.h"

void trace_header_init(struct trace_header *trace_header, const struct chrome_options *options) {
  json_text_prepare();
  *trace_header = (struct trace_header){.pid = options->pid};
  text_assign(&trace_header->process_name, options->process_name);
  text_assign(&trace_header->metadata, options->metadata);
}

void trace_header_begin_trace(const struct trace_header *trace_header, struct chrome_writer *writer, struct buffer *out,
                              int64_t origin) {
  int64_t wall_origin = nanoseconds_on(CLOCK_REALTIME) - (monotonic_now() - origin);
  struct buffer metadata = {0};
  buffer_append_text(&metadata, trace_header->metadata);
  attributes_append(&metadata, &(struct attribute){TEXT("origin_monotonic_ns"), ATTRIBUTE_INTEGER, .integer = origin});
  attributes_append(&metadata, &(struct attribute){TEXT("origin_unix_ns"), ATTRIBUTE_INTEGER, .integer = wall_origin});
  chrome_writer_init(writer, out,
                     &(struct chrome_options){.pid = trace_header->pid,
                                              .origin = origin,
                                              .process_name = trace_header->process_name,
                                              .metadata = buffer_text(&metadata)});
  out->failed |= metadata.failed;
  buffer_free(&metadata);
}

void trace_header_free(struct trace_header *trace_header) {
  text_free(&trace_header->process_name);
  text_free(&trace_header->metadata);
}
