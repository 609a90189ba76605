// Counts lengths of time in buckets, 16 to each power of two. So a percentile is within 1/32 of the true one, and
// memory follows the number of buckets in use, up to 8 KiB. All zeroes is an empty distribution.
#pragma once

#include <stdint.h>

enum { DISTRIBUTION_OCTAVES = 64 };

struct distribution {
  uint64_t count;
  int64_t sum, min, max;

  // Private: a hash table of bucket numbers and their counts. Without memory, only percentiles suffer.
  uint64_t *slots;
  uint32_t capacity, used;
};

// `length` is not negative.
void distribution_add(struct distribution *distribution, int64_t length);
void distribution_merge(struct distribution *into, const struct distribution *from);

// By nearest rank. Returns 0 when empty.
int64_t distribution_percentile(const struct distribution *distribution, unsigned percent);

// counts[0] is for the length 0, and counts[n] for those from 2^(n-1) to below 2^n.
void distribution_octaves(const struct distribution *distribution, uint64_t counts[DISTRIBUTION_OCTAVES]);

// Leaves it empty.
void distribution_free(struct distribution *distribution);
