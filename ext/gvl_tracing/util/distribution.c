#include "util/distribution.h"

#include <stdlib.h>
#include <string.h>

#include "util/inlining.h"

// A slot is a count above a bucket's number, or 0 when free. With BUCKETS slots, each bucket has its own.
enum { STEP_BITS = 4, STEPS = 1 << STEP_BITS, BUCKET_BITS = 10, BUCKETS = 1 << BUCKET_BITS, FEWEST_SLOTS = 4 };

static unsigned bucket_in(uint64_t slot) { return slot & (BUCKETS - 1); }
static uint64_t count_in(uint64_t slot) { return slot >> BUCKET_BITS; }
static unsigned bit_length(uint64_t value) { return value ? 64 - (unsigned)__builtin_clzll(value) : 0; }

static unsigned bucket_of(int64_t length) {
  unsigned shift = bit_length((uint64_t)length | STEPS) - 1 - STEP_BITS;
  return shift * STEPS + (unsigned)(length >> shift);
}

static int64_t middle_of(unsigned bucket) {
  unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
  return ((int64_t)(bucket - shift * STEPS) << shift) + (INT64_C(1) << shift) / 2;
}

static uint64_t *probe(uint64_t *slots, uint32_t capacity, unsigned bucket) {
  for (unsigned at = bucket;; at++) {
    uint64_t *slot = &slots[at & (capacity - 1)];
    if (!*slot || bucket_in(*slot) == bucket) return slot;
  }
}

static NEVER_INLINE void grow(struct distribution *distribution) {
  uint32_t capacity = distribution->capacity ? distribution->capacity * 2 : FEWEST_SLOTS;
  uint64_t *slots = calloc(capacity, sizeof *slots);
  if (!slots) return;

  for (uint32_t i = 0; i < distribution->capacity; i++) {
    uint64_t slot = distribution->slots[i];
    if (slot) *probe(slots, capacity, bucket_in(slot)) = slot;
  }
  free(distribution->slots);
  distribution->slots = slots;
  distribution->capacity = capacity;
}

static inline void count_bucket(struct distribution *distribution, unsigned bucket, uint64_t count) {
  if (distribution->used * 2 >= distribution->capacity && distribution->capacity < BUCKETS) {
    grow(distribution);
    if (distribution->used + 1 >= distribution->capacity) return;
  }
  uint64_t *slot = probe(distribution->slots, distribution->capacity, bucket);
  distribution->used += !*slot;
  *slot = (*slot | bucket) + (count << BUCKET_BITS);
}

static inline void widen(struct distribution *distribution, int64_t min, int64_t max) {
  if (!distribution->count || min < distribution->min) distribution->min = min;
  if (max > distribution->max) distribution->max = max;
}

void distribution_add(struct distribution *distribution, int64_t length) {
  widen(distribution, length, length);
  distribution->count++;
  distribution->sum += length;
  count_bucket(distribution, bucket_of(length), 1);
}

void distribution_merge(struct distribution *into, const struct distribution *from) {
  if (!from->count) return;

  widen(into, from->min, from->max);
  into->count += from->count;
  into->sum += from->sum;
  for (uint32_t i = 0; i < from->capacity; i++) {
    if (from->slots[i]) count_bucket(into, bucket_in(from->slots[i]), count_in(from->slots[i]));
  }
}

int64_t distribution_percentile(const struct distribution *distribution, unsigned percent) {
  uint64_t rank = (distribution->count * percent + 99) / 100;
  if (rank <= 1) return distribution->min;
  if (rank >= distribution->count || !distribution->slots) return distribution->max;

  uint64_t seen = 0;
  for (unsigned bucket = bucket_of(distribution->min); bucket <= bucket_of(distribution->max); bucket++) {
    seen += count_in(*probe(distribution->slots, distribution->capacity, bucket));
    if (seen < rank) continue;

    int64_t middle = middle_of(bucket);
    return middle < distribution->min ? distribution->min : middle > distribution->max ? distribution->max : middle;
  }
  return distribution->max;
}

void distribution_octaves(const struct distribution *distribution, uint64_t counts[DISTRIBUTION_OCTAVES]) {
  memset(counts, 0, DISTRIBUTION_OCTAVES * sizeof *counts);
  for (uint32_t i = 0; i < distribution->capacity; i++) {
    uint64_t slot = distribution->slots[i];
    counts[bit_length((uint64_t)middle_of(bucket_in(slot)))] += count_in(slot);
  }
}

void distribution_free(struct distribution *distribution) {
  free(distribution->slots);
  *distribution = (struct distribution){0};
}
