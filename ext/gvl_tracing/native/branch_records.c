#include "native/branch_records.h"

// Linux's numbers, which never change. They are spelt out so that this compiles on any system.
enum { PERF_SAMPLE_RECORD = 9, HAS_HARDWARE_INDEX = 1 << 17, WORDS_IN_A_BRANCH = 3 };
enum {
  HAS_COUNTER_VALUES = 1 << 4,
  HAS_CALL_CHAIN = 1 << 5,
  HAS_RAW_DATA = 1 << 10,
  HAS_BRANCHES = 1 << 11,
  // A word each: ip, tid, time and addr; id, cpu, period and stream_id; identifier.
  ONE_WORD_FIELDS = 0xF | 0xF << 6 | 1 << 16,
};

struct record_header {
  uint32_t type;
  uint16_t misc, size;
};

// Each of these takes from the front of `rest`, and returns false if that is too short.

static bool skip(struct text *rest, uint64_t count, size_t item_size) {
  if (count > rest->size / item_size) return false;
  *rest = (struct text){rest->bytes + count * item_size, rest->size - count * item_size};
  return true;
}

static bool take(struct text *rest, void *value, size_t size) {
  if (size > rest->size) return false;
  memcpy(value, rest->bytes, size);
  return skip(rest, 1, size);
}

static bool skip_earlier_fields(struct text *rest, uint64_t fields) {
  uint64_t chain = 0;
  uint32_t raw = 0;
  return !(fields & HAS_COUNTER_VALUES) &&
         skip(rest, (uint64_t)__builtin_popcountll(fields & ONE_WORD_FIELDS), sizeof(uint64_t)) &&
         (!(fields & HAS_CALL_CHAIN) || take(rest, &chain, sizeof chain)) && skip(rest, chain, sizeof(uint64_t)) &&
         (!(fields & HAS_RAW_DATA) || take(rest, &raw, sizeof raw)) && skip(rest, raw, 1);
}

bool branches_decode(struct branches *branches, struct record_layout layout, struct text record) {
  struct record_header header;
  struct text rest = record;
  uint64_t count;
  if (!take(&rest, &header, sizeof header) || header.type != PERF_SAMPLE_RECORD || header.size != record.size) {
    return false;
  }
  if (!(layout.sample_type & HAS_BRANCHES) || !skip_earlier_fields(&rest, layout.sample_type)) return false;
  if (!take(&rest, &count, sizeof count)) return false;
  if (layout.branch_sample_type & HAS_HARDWARE_INDEX && !skip(&rest, 1, sizeof(uint64_t))) return false;

  const char *entries = rest.bytes;
  if (!skip(&rest, count, WORDS_IN_A_BRANCH * sizeof(uint64_t))) return false;
  branches->count = count < MOST_BRANCHES ? (uint32_t)count : MOST_BRANCHES;
  for (size_t i = 0; i < branches->count; i++) {
    memcpy(&branches->list[i], entries + i * WORDS_IN_A_BRANCH * sizeof(uint64_t), sizeof(struct branch));
  }
  return true;
}

// `size` is at most the ring's.
static void copy_from_ring(void *destination, struct text ring, uint64_t position, size_t size) {
  size_t offset = position & (ring.size - 1), first = size < ring.size - offset ? size : ring.size - offset;
  memcpy(destination, ring.bytes + offset, first);
  memcpy((char *)destination + first, ring.bytes, size - first);
}

bool branches_decode_newest(struct branches *branches, struct record_layout layout, struct text ring, uint64_t tail,
                            uint64_t head) {
  char record[UINT16_MAX];
  bool found = false;
  if (head - tail > ring.size) return false;

  for (struct record_header header; head - tail >= sizeof header; tail += header.size) {
    copy_from_ring(&header, ring, tail, sizeof header);
    if (header.size < sizeof header || header.size > head - tail) break;
    copy_from_ring(record, ring, tail, header.size);
    found |= branches_decode(branches, layout, (struct text){record, header.size});
  }
  return found;
}
