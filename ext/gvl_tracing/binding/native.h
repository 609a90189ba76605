// The binding: GvlTracing::Native, a private module. sig/gvl_tracing/support/extension.rbs lists its methods.
// Each file of the binding defines its part from one function.
#pragma once

#include "cruby/ruby_text.h"
#include "model/sink.h"
#include "model/writer.h"

void define_native_tracer(VALUE native);
void define_native_reader(VALUE native);
void define_native_support(VALUE native);
void define_native_merger(VALUE native);
void define_native_pools(VALUE native);
void define_native_queue_time(VALUE native);
void define_native_workload(VALUE native);
void define_native_spans(VALUE module, VALUE native);
VALUE define_native_sink(VALUE native);
void define_native_flight_recorder(VALUE native, VALUE sink_class);
void define_native_summaries(VALUE native, VALUE sink_class);

// Makes a Native::Workload that owns a finished workload, and sets `*finished` to NULL, unless it raises.
struct workload;
VALUE native_workload_take(struct workload **finished);

// A sink that is being made from Ruby. `writer` borrows the texts, so this must not move.
struct new_sink {
  VALUE self;
  struct writer_options writer;
  struct sink *sink; // For the constructor to set.
  char name[TEXT_LIMIT], metadata[ATTRIBUTES_LIMIT];
};

// Makes an empty instance of a subclass of Native::Sink, before the sink, so that no exception can leak that. `options`
// has the keys of Metadata.trace_header. This is where the format of recorded traces is chosen.
void native_sink_begin(struct new_sink *made, VALUE klass, VALUE options);

// Hands the sink's first reference to the instance, and returns that. Raises if `error` is an errno, or there is no
// sink.
VALUE native_sink_finish(const struct new_sink *made, int error);

// For reading a sink's results. NULL if it was abandoned or is a parent process's, when it must not be touched.
struct sink *native_sink_get(VALUE self);

// Calls `function` without the GVL, unless an interrupt is pending, and then handles interrupts, which may raise. The
// sink is kept alive meanwhile, since another thread may disown it.
void native_sink_without_gvl(struct sink *sink, void *(*function)(void *), void *argument);

static inline VALUE native_option(VALUE options, const char *name) {
  return rb_hash_fetch(options, ID2SYM(rb_intern(name)));
}
