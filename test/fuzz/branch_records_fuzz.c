// Any bytes as a perf record, and as a ring of them, under any layout.
#include <stdlib.h>

#include "native/branch_records.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct {
    struct record_layout layout;
    uint64_t tail;
    uint16_t length;
  } input;
  if (size <= sizeof input) return 0;
  memcpy(&input, bytes, sizeof input);
  struct text rest = {(const char *)bytes + sizeof input, size - sizeof input};

  struct branches branches = {0};
  if (branches_decode(&branches, input.layout, rest) && branches.count > rest.size / 24) abort();

  // The ring ends where the input does, so that a read past it is caught.
  size_t ring_size = 1;
  while (2 * ring_size <= rest.size) ring_size *= 2;
  struct text ring = {rest.bytes + rest.size - ring_size, ring_size};
  branches_decode_newest(&branches, input.layout, ring, input.tail, input.tail + input.length);
  if (branches.count > MOST_BRANCHES) abort();
  return 0;
}
