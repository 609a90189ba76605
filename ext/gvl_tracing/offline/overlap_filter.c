#include "offline/overlap_filter.h"

#include <stdlib.h>

#include "model/attributes.h"

// Without a boot's id, clocks that agree this well on when the machine booted are taken to be of one boot.
#define BOOT_TOLERANCE SECOND

// Origins beyond this are not believed, so that sums with a trace's times cannot overflow.
#define MAX_ORIGIN INT64_C(4000000000000000000)

struct identity {
  struct text host, boot_id;
  int64_t pid, pid_namespace, origin, wall_origin;
  bool has_clock;
};

// What one stream covers, on the monotonic clock. `ended` is INT64_MAX while the stream is being read.
struct extent {
  struct extent *earlier; // Those with the same pid that began to be read before it.
  struct identity identity;
  int64_t began, ended;
  uint32_t label;
};

static bool is_origin(const struct attribute *attribute, struct text key) {
  if (attribute->type != ATTRIBUTE_INTEGER || !text_equal(attribute->key, key)) return false;
  return attribute->integer >= -MAX_ORIGIN && attribute->integer <= MAX_ORIGIN;
}

static struct identity identify(const struct trace_process *process) {
  struct identity identity = {.pid = process->pid};
  struct text metadata = process->metadata;
  for (struct attribute attribute; attributes_next(&metadata, &attribute);) {
    if (attribute.type == ATTRIBUTE_STRING) {
      if (text_equal(attribute.key, TEXT("host"))) text_assign(&identity.host, attribute.string);
      if (text_equal(attribute.key, TEXT("boot_id"))) text_assign(&identity.boot_id, attribute.string);
    } else if (is_origin(&attribute, TEXT("origin_monotonic_ns"))) {
      identity.origin = attribute.integer;
      identity.has_clock = true;
    } else if (is_origin(&attribute, TEXT("origin_unix_ns"))) {
      identity.wall_origin = attribute.integer;
    } else if (attribute.type == ATTRIBUTE_INTEGER) {
      if (text_equal(attribute.key, TEXT("original_pid"))) identity.pid = attribute.integer;
      if (text_equal(attribute.key, TEXT("pid_namespace"))) identity.pid_namespace = attribute.integer;
    }
  }
  return identity;
}

static bool booted_together(const struct identity *a, const struct identity *b) {
  int64_t apart;
  if (__builtin_sub_overflow(a->wall_origin - a->origin, b->wall_origin - b->origin, &apart)) return false;
  return apart >= -BOOT_TOLERANCE && apart <= BOOT_TOLERANCE;
}

// For two extents with the same pid.
static bool is_same_process(const struct extent *first, const struct extent *second) {
  const struct identity *a = &first->identity, *b = &second->identity;
  if (a->has_clock != b->has_clock || a->pid_namespace != b->pid_namespace) return false;
  if (!text_equal(a->host, b->host) || !text_equal(a->boot_id, b->boot_id)) return false;
  if (!a->has_clock) return first->began == second->began;
  return a->boot_id.size || booted_together(a, b);
}

// Of the process's earlier extents that last beyond `time`, the one that begins first; or NULL.
static const struct extent *next_overlap(const struct extent *own, int64_t time) {
  const struct extent *next = NULL;
  for (const struct extent *other = own->earlier; other; other = other->earlier) {
    if (other->ended <= time || !is_same_process(own, other)) continue;
    if (!next || other->began < next->began) next = other;
  }
  return next;
}

static bool was_read(const struct extent *own, int64_t time) {
  const struct extent *next = next_overlap(own, time);
  return next && next->began <= time;
}

static uint32_t label_ending_at(const struct extent *own, int64_t time) {
  for (const struct extent *other = own->earlier; other; other = other->earlier) {
    if (other->ended == time && other->label != NO_LABEL && is_same_process(own, other)) return other->label;
  }
  return NO_LABEL;
}

static void begin_piece_at_seam(struct overlap_filter *filter) {
  filter->stage = FILTER_PASSING;
  filter->at_seam = true;
  filter->continues = label_ending_at(filter->own, filter->since);
  timeline_advance(&filter->present, filter->since - filter->own->identity.origin);
  timeline_replay(&filter->present, 0, filter->handler, filter->context);
  filter->at_seam = false;
}

static void end_piece_at_seam(struct overlap_filter *filter) {
  filter->stage = FILTER_DROPPING;
  filter->dropped = filter->at_seam = true;
  filter->handler(filter->context, &(struct event){EVENT_END, 0, filter->since - filter->own->identity.origin});
  filter->own->label = NO_LABEL;
  filter->at_seam = false;
}

// Begins and ends pieces at each edge of an earlier extent, up to `time`. An event on an edge goes with earlier time.
static void cross_edges(struct overlap_filter *filter, int64_t time) {
  while (filter->since < time) {
    const struct extent *next = next_overlap(filter->own, filter->since);
    if (filter->stage == FILTER_PASSING) {
      if (!next || next->began >= time) return;
      filter->since = next->began;
      end_piece_at_seam(filter);
    } else if (next && next->began <= filter->since) {
      if (next->ended >= time) return;
      filter->since = next->ended;
    } else {
      begin_piece_at_seam(filter);
    }
  }
}

static void begin_stream(struct overlap_filter *filter, int64_t time) {
  filter->own->began = filter->since = time;
  filter->own->ended = INT64_MAX;
  filter->dropped = was_read(filter->own, time);
  if (filter->dropped) {
    filter->stage = FILTER_DROPPING;
  } else {
    filter->stage = next_overlap(filter->own, time) ? FILTER_PASSING : FILTER_ALONE;
  }
}

void overlap_filter_take(void *context, const struct event *event) {
  struct overlap_filter *filter = context;
  int64_t time = filter->own->identity.origin + event->time;
  if (filter->stage == FILTER_NEW) begin_stream(filter, time);
  if (filter->stage != FILTER_ALONE) {
    cross_edges(filter, time);
    timeline_apply(&filter->present, event);
  }
  if (filter->stage != FILTER_DROPPING) filter->handler(filter->context, event);
  if (event->type == EVENT_END) filter->own->ended = time;
}

static void free_extents(struct extent *latest) {
  for (struct extent *extent = latest, *earlier; extent; extent = earlier) {
    earlier = extent->earlier;
    text_free(&extent->identity.host);
    text_free(&extent->identity.boot_id);
    free(extent);
  }
}

bool overlap_filter_init(struct overlap_filter *filter, struct coverage *coverage, const struct trace_process *process,
                         event_handler *handler, void *context) {
  struct extent *own = malloc(sizeof *own);
  if (!own) return false;

  *own = (struct extent){.identity = identify(process), .ended = INT64_MIN, .label = NO_LABEL};
  uint64_t pid = (uint64_t)own->identity.pid;
  struct extent *earlier = map_get(&coverage->by_pid, pid);
  if (!map_put(&coverage->by_pid, pid, own)) {
    free_extents(own);
    return false;
  }
  own->earlier = earlier;
  *filter = (struct overlap_filter){.continues = NO_LABEL, .own = own, .handler = handler, .context = context};
  timeline_init(&filter->present, NULL);
  return true;
}

void overlap_filter_label(struct overlap_filter *filter, uint32_t label) { filter->own->label = label; }

void overlap_filter_free(struct overlap_filter *filter) { timeline_free(&filter->present); }

void coverage_free(struct coverage *coverage) {
  for (size_t i = 0; i < coverage->by_pid.capacity; i++) free_extents(coverage->by_pid.entries[i].value);
  map_free(&coverage->by_pid);
}
