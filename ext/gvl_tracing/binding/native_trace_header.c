#include "binding/native_trace_header.h"

#include <unistd.h>

#include "binding/native.h"
#include "formats/chrome/write/chrome_writer.h"

struct aggregator_options native_aggregator_options(struct trace_header_room *room, VALUE process_name,
                                                    VALUE metadata) {
  return (struct aggregator_options){.pid = (uint32_t)getpid(),
                                     .name = ruby_text_copy(room->name, sizeof room->name, process_name),
                                     .metadata = ruby_text_pack_attributes(room->metadata, metadata)};
}

struct writer_options native_writer_options(struct trace_header_room *room, VALUE options) {
  struct aggregator_options process =
      native_aggregator_options(room, native_option(options, "process_name"), native_option(options, "metadata"));
  return (struct writer_options){&chrome_format, .pid = process.pid, .process_name = process.name, .metadata = process.metadata};
}
