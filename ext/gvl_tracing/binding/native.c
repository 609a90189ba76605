#include "binding/native.h"

#include "cruby/hooks/tracer_control.h"

RUBY_FUNC_EXPORTED void Init_native(void);

void Init_native(void) {
  tracer_init();

  VALUE module = rb_define_module("GvlTracing");
  VALUE native = rb_define_module_under(module, "Native");
  define_native_tracer(native);
  define_native_reader(native);
  define_native_support(native);
  define_native_merger(native);
  define_native_pools(native);
  define_native_queue_time(native);
  define_native_workload(native);
  define_native_spans(module, native);
  VALUE sink_class = define_native_sink(native);
  define_native_flight_recorder(native, sink_class);
  define_native_summaries(native, sink_class);
}
