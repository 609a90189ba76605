// Counts slices by any mix of dimensions. A slice's site is that of the sample that stands for most of it; a GC
// pause's is that of the next KIND_GC sample in its hold. When grouping by span, a slice is divided wherever its
// innermost span changes, and the parts wait with the span for its final name.
#include <stdlib.h>

#include "analysis/aggregator_private.h"

enum { MAX_OPEN_GROUPS = 32768, MAX_PAUSES = 1024 };

struct slice_part {
  uint32_t site;
  uint16_t state, reason;
  int64_t length;
};

static uint64_t pack(struct slice_part part) {
  return (uint64_t)part.site << 32 | (uint64_t)part.state << 16 | part.reason;
}

static struct slice_part unpack(uint64_t label) {
  return (struct slice_part){(uint32_t)(label >> 32), (uint16_t)(label >> 16), (uint16_t)label};
}

static struct distribution *group_of(struct aggregator *aggregator, struct slice_part part, uint32_t span,
                                     uint32_t thread) {
  struct summary *summary = aggregator->summary;
  const struct site_key *site = table_key(&summary->sites, part.site);
  unsigned by = summary->by;
  struct group_key key = {by & BY_PID ? aggregator->options.pid : 0,
                          by & BY_THREAD ? thread : 0,
                          by & BY_STATE ? part.state : 0,
                          by & BY_REASON ? part.reason : 0,
                          by & BY_SPAN ? span : 0,
                          by & BY_LINE ? site->location : 0,
                          by & BY_STACK ? site->stack : 0};
  uint32_t id = table_add(&summary->groups, TABLE_KEY(key), PRIORITY_ORDINARY);
  return table_row(&summary->groups, id);
}

static struct distribution *open_group_of(struct aggregator *aggregator, struct span *span, struct slice_part part) {
  struct map *groups = &span_data(span)->groups;
  struct distribution *group = map_get(groups, pack(part));
  if (group) return group;

  group = aggregator->open_groups < MAX_OPEN_GROUPS ? calloc(1, sizeof *group) : NULL;
  if (group && map_put(groups, pack(part), group)) {
    aggregator->open_groups++;
    return group;
  }
  free(group);
  aggregator->summary->groups.overflowed = true;
  return table_row(&aggregator->summary->groups, 0);
}

static void count(struct aggregator *aggregator, struct track *track, struct span *span, struct slice_part part) {
  bool name_is_pending = span && aggregator->summary->by & BY_SPAN;
  distribution_add(name_is_pending ? open_group_of(aggregator, span, part)
                                   : group_of(aggregator, part, NO_SPAN, aggregator_thread(aggregator, track)),
                   part.length);
}

// The paused track's innermost span is the same as when it paused.
static void count_pauses(struct aggregator *aggregator, struct span *span, uint32_t site) {
  for (size_t at = 0; at < aggregator->pauses.size; at += sizeof(struct slice_part)) {
    struct slice_part pause;
    memcpy(&pause, aggregator->pauses.bytes + at, sizeof pause);
    pause.site = site;
    count(aggregator, aggregator->paused_track, span, pause);
  }
  aggregator->pauses.size = 0;
  aggregator->paused_track = NULL;
}

static bool defer_pause(struct aggregator *aggregator, struct track *track, struct slice_part pause) {
  if (track->other_ractor || (aggregator->paused_track && aggregator->paused_track != track)) return false;
  if (aggregator->pauses.size >= MAX_PAUSES * sizeof pause || !buffer_reserve(&aggregator->pauses, sizeof pause))
    return false;

  buffer_append(&aggregator->pauses, &pause, sizeof pause);
  aggregator->paused_track = track;
  return true;
}

static void end_part(struct aggregator *aggregator, struct track *track, struct span *span, const struct event *event) {
  struct track_data *data = track_data(track);
  bool ends_slice = event->type == EVENT_STATE;
  struct gc_label label = ends_slice && track->state == STATE_GC ? event->state.ended_gc : (struct gc_label){0};
  struct slice_part part = {data->leading_site, (uint16_t)track->state, (uint16_t)slice_reason(track->reason, label),
                            event->time - data->part_began};
  bool is_whole = ends_slice && data->part_began == track->since;
  data->part_began = event->time;
  data->leading_site = 0;
  data->leading_interval = 0;

  if (track->state == STATE_ABSENT || (!part.length && !is_whole)) return;
  if (track->state != STATE_GC || !defer_pause(aggregator, track, part)) count(aggregator, track, span, part);
}

void groups_observe(struct aggregator *aggregator, struct track *track, struct span *span, const struct event *event,
                    uint32_t site) {
  struct track_data *data = track_data(track);
  unsigned by = aggregator->summary->by;
  if (data->hidden) return;

  if (event->type != EVENT_SAMPLE) {
    if (event->type == EVENT_STATE || by & BY_SPAN) end_part(aggregator, track, span, event);
    bool goes_on = event->type == EVENT_STATE && state_holds_gvl(event->state.to);
    if (aggregator->paused_track == track && !goes_on) count_pauses(aggregator, span, 0);
  } else if (event->sample.kind == KIND_GC) {
    if (aggregator->paused_track == track) count_pauses(aggregator, span, site);
  } else if (by & (BY_LINE | BY_STACK) && event->sample.kind != KIND_DESCHEDULED &&
             event->sample.interval > data->leading_interval) {
    data->leading_site = site;
    data->leading_interval = event->sample.interval;
  }
}

void groups_flush_span(struct aggregator *aggregator, struct span *span, uint32_t name, uint32_t thread) {
  struct map *groups = &span_data(span)->groups;
  for (size_t i = 0; i < groups->capacity; i++) {
    struct distribution *group = groups->entries[i].value;
    if (!group) continue;

    distribution_merge(group_of(aggregator, unpack(groups->entries[i].key), name, thread), group);
    distribution_free(group);
    free(group);
    aggregator->open_groups--;
  }
  map_free(groups);
}
