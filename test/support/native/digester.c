// An extension to look inside. It is built with -O2 -g -fomit-frame-pointer, and its methods take seconds.
//
//   Digester.digest(seconds)   computes in `scramble` and, a third as much, in `fold`
//   Digester.fold(seconds)     computes in `fold` alone
//   Digester.nap(seconds)      sleeps with the GVL, for less than a second
//   Digester.rounds(count)     does a fixed amount of `digest`'s work
//
// Tests find lines by their comments.
#include <ruby.h>
#include <time.h>

#define SEPARATE static __attribute__((noinline, used))

enum { STEPS = 100000 };

static volatile uint64_t result;
static long interruptions;

static double cpu_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) uint64_t stir(uint64_t bits) {
  return (bits ^ bits >> 29) * 0x9E3779B97F4A7C15 ^ bits >> 7; // the hot line
}

SEPARATE uint64_t scramble(uint64_t bits, int steps) {
  while (steps--) bits = stir(bits); // calls stir
  return bits;
}

SEPARATE uint64_t fold(uint64_t bits, int steps) {
  while (steps--) bits = (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9 ^ bits >> 5; // folds
  return bits;
}

SEPARATE void digest_block(void) {
  result = scramble(result + 1, 3 * STEPS); // calls scramble
  result = fold(result, STEPS);
}

static VALUE digest(VALUE self, VALUE seconds) {
  for (double until = cpu_now() + NUM2DBL(seconds); cpu_now() < until;) digest_block(); // calls digest_block
  return self;
}

static VALUE only_fold(VALUE self, VALUE seconds) {
  for (double until = cpu_now() + NUM2DBL(seconds); cpu_now() < until;) result = fold(result + 1, STEPS);
  return self;
}

static VALUE rounds(VALUE self, VALUE count) {
  for (long left = NUM2LONG(count); left > 0; left--) digest_block();
  return self;
}

SEPARATE void wait_for_reply(double seconds) {
  struct timespec left = {.tv_nsec = (long)(seconds * 1e9)};
  while (nanosleep(&left, &left) != 0) interruptions++;
}

static VALUE nap(VALUE self, VALUE seconds) {
  wait_for_reply(NUM2DBL(seconds));
  return LONG2NUM(interruptions);
}

void Init_digester(void);

void Init_digester(void) {
  VALUE digester = rb_define_module("Digester");
  rb_define_singleton_method(digester, "digest", digest, 1);
  rb_define_singleton_method(digester, "fold", only_fold, 1);
  rb_define_singleton_method(digester, "rounds", rounds, 1);
  rb_define_singleton_method(digester, "nap", nap, 1);
}
