#include "analysis/native_samples.h"

enum { MOST_WAITING = 65536, STACK_BYTES = 4 * 1024 * 1024 };

// Under a JIT one stall can have several calls, each with a Ruby sample. Where one ends is known only to within a
// round of the drain thread, and an eighth of the stall so far (cruby/stack_reader.h).
#define ROUND (5 * MILLISECOND)

struct waiting_sample {
  enum kind kind;
  enum native_role role;
  uint32_t stack;
  int64_t stall;
  bool claimed;
};

static void count(const struct native_samples *samples, struct summary *summary, const struct waiting_sample *waiting,
                  struct native_key key, int64_t time) {
  struct frame frames[STACK_MAX_DEPTH];
  key.role = waiting->role;
  summary_add_native(summary, key, symbols_stack(&samples->stacks, waiting->stack, frames), 1, time);
}

// A stack that was taken only nearby means nothing without its site.
static void count_without_site(const struct native_samples *samples, struct summary *summary,
                               const struct waiting_sample *waiting) {
  bool stands_alone = waiting->role == NATIVE_STACK || waiting->role == NATIVE_BRANCHES;
  if (stands_alone && !waiting->claimed)
    count(samples, summary, waiting, (struct native_key){.kind = waiting->kind}, 0);
}

// Ends the wait of the samples of one kind, up to a point of their stall.
static void release(struct native_samples *samples, struct summary *summary, enum kind kind, int64_t up_to) {
  size_t kept = 0;
  FOR_EACH(const struct waiting_sample, waiting, &samples->waiting) {
    if (waiting->kind == kind && waiting->stall <= up_to) {
      count_without_site(samples, summary, waiting);
      continue;
    }
    memmove(samples->waiting.bytes + kept, waiting, sizeof *waiting);
    kept += sizeof *waiting;
  }
  samples->waiting.size = kept;
  if (!kept) native_samples_free(samples);
}

// What no Ruby sample of its own stall has claimed must not go to a later one.
static void end_stall(struct native_samples *samples, struct summary *summary) {
  release(samples, summary, KIND_C_CALL, INT64_MAX);
  release(samples, summary, KIND_BLOCKED, INT64_MAX);
  samples->past[KIND_C_CALL] = samples->past[KIND_BLOCKED] = 0;
}

void native_samples_add(struct native_samples *samples, struct summary *summary, const struct event *event) {
  const struct native_sample *sample = &event->native;
  if (event->tid != samples->tid) native_samples_flush(samples, summary);
  if (sample->kind != KIND_GC && (samples->past[KIND_C_CALL] || samples->past[KIND_BLOCKED]))
    end_stall(samples, summary);
  if (!samples->waiting.size) symbols_init(&samples->stacks, STACK_BYTES);

  bool has_room = samples->waiting.size < MOST_WAITING * sizeof(struct waiting_sample);
  struct waiting_sample waiting = {sample->kind, sample->role, 0, sample->stall};
  if (has_room) waiting.stack = symbols_add_stack(&samples->stacks, sample->stack);
  if (waiting.stack) buffer_append(&samples->waiting, &waiting, sizeof waiting);
  if (!waiting.stack) summary->natives.overflowed = true;
  samples->tid = event->tid;
  if (!samples->waiting.size) native_samples_free(samples);
}

static int64_t doubt_at(int64_t boundary) { return boundary / 8 + ROUND; }

// Which native samples a Ruby sample ends, and which of those are certainly its own.
struct claim {
  enum kind kind;
  int64_t end, certain_from, certain_to;
  bool has_anchor;
};

static struct claim claim_of(struct native_samples *samples, const struct sample *sample) {
  if (sample->kind == KIND_GC) return (struct claim){KIND_GC, INT64_MAX, 0, INT64_MAX};

  enum kind kind = sample->kind == KIND_BLOCKED ? KIND_BLOCKED : KIND_C_CALL;
  int64_t from = samples->past[kind], to = from + sample->stall;
  samples->past[kind] = to < SECOND * SECOND ? to : 0;
  struct claim claim = {kind, to, from ? from + doubt_at(from) : 0, to};
  FOR_EACH(const struct waiting_sample, waiting, &samples->waiting) {
    if (sample->partial && waiting->kind == kind && waiting->stall > to) claim.certain_to = to - doubt_at(to);
    claim.has_anchor |= waiting->role == NATIVE_ANCHOR;
  }
  return claim;
}

static bool is_certain(const struct claim *claim, const struct waiting_sample *waiting) {
  if (waiting->role == NATIVE_NEARBY && !claim->has_anchor) return false;
  return waiting->kind == claim->kind && waiting->stall >= claim->certain_from && waiting->stall <= claim->certain_to;
}

static bool stands_for_time(const struct waiting_sample *waiting) {
  return waiting->role == NATIVE_STACK || waiting->role == NATIVE_NEARBY;
}

void native_samples_claim(struct native_samples *samples, struct summary *summary, const struct event *event,
                          uint32_t site) {
  const struct sample *sample = &event->sample;
  if (!samples->waiting.size || event->tid != samples->tid || sample->kind == KIND_DESCHEDULED) return;

  struct claim claim = claim_of(samples, sample);
  int64_t stacks = 0;
  FOR_EACH(const struct waiting_sample, waiting, &samples->waiting) {
    stacks += is_certain(&claim, waiting) && stands_for_time(waiting);
  }
  int64_t share = stacks ? sample->interval / stacks : 0;
  FOR_EACH(struct waiting_sample, waiting, &samples->waiting) {
    if (!is_certain(&claim, waiting)) continue;
    waiting->claimed = true;
    count(samples, summary, waiting, (struct native_key){site, sample->kind}, stands_for_time(waiting) ? share : 0);
  }
  release(samples, summary, claim.kind, claim.end);
  if (claim.kind == KIND_C_CALL && !sample->partial) end_stall(samples, summary);
}

void native_samples_flush(struct native_samples *samples, struct summary *summary) {
  FOR_EACH(const struct waiting_sample, waiting, &samples->waiting) count_without_site(samples, summary, waiting);
  native_samples_free(samples);
}

void native_samples_free(struct native_samples *samples) {
  buffer_free(&samples->waiting);
  symbols_clear(&samples->stacks);
  *samples = (struct native_samples){0};
}
