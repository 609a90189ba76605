// Has a stack reader read the holder's stack as often as it can, at any moment and not only in stalls. It is built
// together with the gem's sources, and loaded through a second name for the same library.
//
//   Flood.start   needs a recording, and a JIT
//   Flood.counts  how many helper processes have run, and how many of their stacks a job has named
//   Flood.stop
#include "cruby/sample_records.h"
#include "cruby/stack_reader.h"
#include "util/threading.h"

static struct {
  struct stall_meter meter;
  struct stack_reader reader;
  pthread_t thread;
  atomic_bool runs;
  atomic_long readings, named;
} flood;

// The job is requested only after the reading, so that Ruby code runs on during it.
static void *read_again_and_again(void *unused) {
  while (flood.runs) {
    hold_id hold = holder_current();
    const struct traced_thread *holder = holder_of(hold);
    if (!holder || tracer.gc_pausing || flood.reader.taken_in == hold) continue;

    stall_meter_request(&flood.meter, hold);
    stall_meter_start(&flood.meter, holder);
    flood.readings += stack_reader_follow(&flood.reader, holder, 0);
    if (!flood.reader.count || !stall_meter_send(&flood.meter)) continue;

    int64_t until = monotonic_now() + 30 * MICROSECOND;
    while (stall_meter_is_pending(&flood.meter) && monotonic_now() < until) continue;
  }
  return NULL;
}

static void name_frames(void *unused) {
  const struct traced_thread *thread = tracer_is_armed() ? holder_confirm() : NULL;
  if (!thread || !stall_meter_is_pending(&flood.meter)) return;

  int parts = stack_reader_take(&flood.reader);
  if (parts) stall_meter_finish(&flood.meter, thread);
  for (int i = 0; i < parts; i++) sample_record(thread, &flood.reader.parts[i].stack, &(struct sample){KIND_RUBY});
  flood.named += parts;
  stack_reader_release(&flood.reader);
}

static VALUE start(VALUE self) {
  flood.runs = true;
  int error = signal_blocked_thread_start(&flood.thread, read_again_and_again, NULL);
  if (error) rb_syserr_fail(error, "starting the flood");
  return self;
}

static VALUE counts(VALUE self) { return rb_assoc_new(LONG2NUM(flood.readings), LONG2NUM(flood.named)); }

static VALUE stop(VALUE self) {
  flood.runs = false;
  pthread_join(flood.thread, NULL);
  return self;
}

RUBY_FUNC_EXPORTED void Init_flood(void);

void Init_flood(void) {
  flood.meter.job = postponed_job_new(name_frames);
  stack_reader_init(&flood.reader, &flood.meter);
  VALUE module = rb_define_module("Flood");
  rb_define_singleton_method(module, "start", start, 0);
  rb_define_singleton_method(module, "counts", counts, 0);
  rb_define_singleton_method(module, "stop", stop, 0);
}
