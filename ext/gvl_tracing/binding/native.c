#include "binding/native.h"

#include "cruby/gc_hooks.h"
#include "cruby/interrupts.h"
#include "cruby/ractor_start_guard.h"
#include "cruby/reasons.h"
#include "cruby/sampling/frames.h"
#include "cruby/sampling/sampler.h"
#include "cruby/sampling/stall_watch.h"
#include "cruby/spans.h"

RUBY_FUNC_EXPORTED void Init_native(void);

void Init_native(void) {
  tracer_init();
  threads_init();
  interrupts_init();
  reasons_init();
  gc_hooks_init();
  ractor_start_guard_init();
  frames_init();
  sampler_init();
  spans_init();
  stall_watches_init();

  VALUE module = rb_define_module("GvlTracing");
  VALUE native = rb_define_module_under(module, "Native");
  define_native_tracer(native);
  define_native_threads(native);
  define_native_host(native);
  define_native_interrupts(native);
  define_native_reader(native);
  define_native_merger(native);
  define_native_probes(native);
  define_native_spans(module, native);
  define_native_stall_watch(native);
  VALUE sink_class = define_native_sink(native);
  define_native_flight_recorder(native, sink_class);
  define_native_summaries(native, sink_class);
}
