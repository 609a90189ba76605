#include "cruby/versions.h"

#include <stdatomic.h>

bool description_mentions(const char *word) {
  ID name = rb_intern("RUBY_DESCRIPTION");
  VALUE description = rb_const_defined(rb_cObject, name) ? rb_const_get(rb_cObject, name) : Qnil;
  return RB_TYPE_P(description, T_STRING) &&
         memmem(RSTRING_PTR(description), (size_t)RSTRING_LEN(description), word, strlen(word));
}

static atomic_bool jit_seen;

// Calling a JIT's `enabled?` would check for interrupts, and a job swallows exceptions.
bool jit_is_enabled(void) {
  if (!jit_seen) jit_seen = description_mentions("JIT");
  return jit_seen;
}

bool jit_was_enabled(void) { return jit_seen; }

#ifdef HAVE_RB_INTERNAL_THREAD_SPECIFIC_GET
static VALUE create_key(VALUE unused) { return INT2FIX(rb_internal_thread_specific_key_create()); }

static VALUE no_key(VALUE unused, VALUE error) { return INT2FIX(NO_STORAGE_KEY); }

// Ruby refuses when its eight keys are taken, and the first key while a second Ractor is alive.
int thread_storage_new_key(void) { return FIX2INT(rb_rescue(create_key, Qnil, no_key, Qnil)); }
#else
int thread_storage_new_key(void) { return NO_STORAGE_KEY; }
#endif

#ifdef HAVE_RB_POSTPONED_JOB_PREREGISTER
struct postponed_job postponed_job_new(void (*function)(void *)) {
  return (struct postponed_job){function, rb_postponed_job_preregister(0, function, NULL)};
}

void postponed_job_request(const struct postponed_job *job) {
  if (job->handle != POSTPONED_JOB_HANDLE_INVALID) rb_postponed_job_trigger(job->handle);
}
#else
struct postponed_job postponed_job_new(void (*function)(void *)) {
  return (struct postponed_job){function, 0};
}

void postponed_job_request(const struct postponed_job *job) { rb_postponed_job_register_one(0, job->function, NULL); }
#endif
