// Native::Workload, behind `predict`.
#include "binding/native.h"

#include "binding/ruby_values.h"
#include "prediction/replay.h"

static VALUE workload_class;

static void free_workload(void *workload) { workload_free(workload); }

static size_t workload_size(const void *pointer) {
  const struct workload *workload = pointer;
  return workload->steps.capacity + workload->requests.capacity;
}

static const rb_data_type_t workload_type = {"GvlTracing workload",
                                             {.dfree = free_workload, .dsize = workload_size},
                                             .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

VALUE native_workload_take(struct workload **finished) {
  VALUE self = TypedData_Wrap_Struct(workload_class, &workload_type, *finished);
  *finished = NULL;
  return self;
}

static const struct workload *workload_of(VALUE self) { return rb_check_typeddata(self, &workload_type); }

static VALUE row_records(const struct buffer *rows) {
  VALUE records = rb_ary_new();
  FOR_EACH(const struct latency_row, row, rows) {
    rb_ary_push(records,
                HASH(NUMBER(row, name), NUMBER(row, count), NUMBER(row, mean), NUMBER(row, p50), NUMBER(row, p99)));
  }
  return records;
}

static VALUE result_hash(VALUE argument) {
  const struct replay_result *result = (const struct replay_result *)argument;
  VALUE waits = rb_ary_new();
  FOR_EACH(const double, wait, &result->waits) rb_ary_push(waits, DBL2NUM(*wait));
  return HASH(FIELD(finished, result->finished ? Qtrue : Qfalse), NUMBER(result, answered),
              FIELD(elapsed, DBL2NUM(result->elapsed)), FIELD(rows, row_records(&result->rows)), FIELD(waits, waits));
}

static VALUE free_result(VALUE argument) {
  struct replay_result *result = (struct replay_result *)argument;
  buffer_free(&result->rows);
  buffer_free(&result->waits);
  return Qnil;
}

static VALUE hand_over(struct replay_result *result, bool whole) {
  if (whole) return rb_ensure(result_hash, (VALUE)result, free_result, (VALUE)result);

  free_result((VALUE)result);
  rb_memerror();
}

// The recorded latencies, in the form of a replay's.
static VALUE recorded(VALUE self) {
  const struct workload *workload = workload_of(self);
  struct replay_result result = {true, workload_count(workload)};
  struct named_latency *latencies = calloc(result.answered + 1, sizeof *latencies), *next = latencies;
  if (!latencies) rb_memerror();

  FOR_EACH(const struct recorded_request, request, &workload->requests) *next++ =
      (struct named_latency){request->name, request->latency};
  latency_rows(latencies, result.answered, &result.rows);
  free(latencies);
  return hand_over(&result, !result.rows.failed);
}

// `options` are the fields of struct setting, with `speeds` as a String of packed doubles.
static VALUE run_replay(VALUE self, VALUE options) {
  const struct workload *workload = workload_of(self);
  VALUE speeds = native_option(options, "speeds");
  struct setting setting = {NUM2UINT(native_option(options, "threads")),
                            NUM2UINT(native_option(options, "workers")),
                            NUM2LL(native_option(options, "timeslice")),
                            NUM2LL(native_option(options, "tick")),
                            NUM2DBL(native_option(options, "cpus")),
                            NUM2DBL(native_option(options, "load")),
                            (const double *)(const void *)StringValuePtr(speeds),
                            RTEST(native_option(options, "descheduled")),
                            RTEST(native_option(options, "ample_pools")),
                            RTEST(native_option(options, "saturated"))};
  bool has_every_speed = (size_t)RSTRING_LEN(speeds) == (workload->span_names.count + 1) * sizeof(double);
  if (!has_every_speed || !setting.threads || !setting.workers || setting.tick <= 0)
    rb_raise(rb_eArgError, "invalid setting");

  struct replay_result result;
  bool whole = replay(workload, &setting, &result);
  RB_GC_GUARD(speeds);
  return hand_over(&result, whole);
}

static VALUE facts(VALUE self) {
  const struct workload *workload = workload_of(self);
  VALUE span_names = rb_ary_new_from_args(1, Qnil), resources = rb_ary_new();
  for (uint32_t id = 1; id <= workload->span_names.count; id++)
    rb_ary_push(span_names, ruby_text_string(intern_key(&workload->span_names, id)));
  for (uint32_t id = 1; id <= workload->resource_names.count; id++) {
    const struct resource *resource = workload_resource(workload, id);
    rb_ary_push(resources, HASH(FIELD(name, ruby_text_string(intern_key(&workload->resource_names, id))),
                                FIELD(pool, resource->is_pool ? Qtrue : Qfalse), NUMBER(resource, size)));
  }
  struct arrival_pattern pattern = workload_arrival_pattern(workload);
  return HASH(FIELD(too_large, workload->too_large ? Qtrue : Qfalse), FIELD(count, SIZET2NUM(workload_count(workload))),
              FIELD(arriving, DBL2NUM(workload_arriving(workload))), NUMBER(workload, threads), NUMBER(workload, jobs),
              NUMBER(workload, without_queue_time), NUMBER(workload, sharing_a_thread), NUMBER(workload, held),
              NUMBER(workload, descheduled), FIELD(span_names, span_names), FIELD(resources, resources),
              FIELD(in_flight, DBL2NUM(pattern.in_flight)),
              FIELD(in_flight_variance, DBL2NUM(pattern.in_flight_variance)),
              FIELD(irregularity, DBL2NUM(pattern.irregularity)));
}

void define_native_workload(VALUE native) {
  rb_gc_register_address(&workload_class);
  workload_class = rb_define_class_under(native, "Workload", rb_cObject);
  rb_undef_alloc_func(workload_class);
  rb_define_method(workload_class, "facts", facts, 0);
  rb_define_method(workload_class, "recorded", recorded, 0);
  rb_define_method(workload_class, "replay", run_replay, 1);
}
