#include "binding/ruby_summary.h"

#include "binding/ruby_trace.h"
#include "cruby/ruby_text.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ROW(...) rb_ary_new_from_values((long)COUNT_OF(((VALUE[]){__VA_ARGS__})), (VALUE[]){__VA_ARGS__})

struct source {
  const struct summary *summary;
  int64_t origin;
};

static VALUE number(int64_t value) { return LL2NUM(value); }
static VALUE boolean(bool value) { return value ? Qtrue : Qfalse; }
static VALUE symbol(struct text text) { return rb_str_intern(ruby_text_string(text)); }
static VALUE instant(const struct source *source, int64_t time) { return number(time - source->origin); }
static VALUE span_id(uint32_t span) { return span == NO_SPAN ? Qnil : number(span); }

static VALUE word(const struct source *source, uint32_t id) {
  return id ? ruby_text_string(intern_key(&source->summary->words, id)) : Qnil;
}

static VALUE process_row(const struct source *source, uint32_t index) {
  size_t count;
  const struct process_row *row = summary_processes(source->summary, &count) + index;
  return ROW(number(row->pid), ruby_text_string(row->name), ruby_trace_attributes(row->metadata),
             instant(source, row->began), instant(source, row->ended), number(row->held), number(row->waited),
             number(row->unattributed), number(row->number), number(row->gc), ULL2NUM(row->lost),
             number(row->waiting_now));
}

static VALUE distribution_row(const struct distribution *slices, int64_t sum) {
  return ROW(ULL2NUM(slices->count), number(sum), number(slices->min),
             number(slices->count ? slices->sum / (int64_t)slices->count : 0), number(slices->max),
             number(distribution_percentile(slices, 50)), number(distribution_percentile(slices, 99)));
}

static int64_t grid_size(const struct summary *summary) {
  return (summary->ended >> summary->grid.shift) - summary->grid.first + 1;
}

static VALUE lane_row(const struct source *source, const struct lane *lane) {
  VALUE activities = rb_ary_new();
  for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
    VALUE times = rb_ary_new();
    for (int64_t bucket = 0; bucket < grid_size(source->summary); bucket++)
      rb_ary_push(times, number(lane->time[bucket][activity]));
    rb_ary_push(activities, times);
  }
  return activities;
}

static VALUE thread_row(const struct source *source, uint32_t id) {
  const struct thread_key *key = table_key(&source->summary->threads, id);
  const struct thread_row *row = table_row(&source->summary->threads, id);
  const struct thread_figures *figures = &row->figures;

  VALUE states = rb_hash_new();
  for (int state = 0; state < STATE_COUNT; state++) {
    if (!figures->slices[state].count && !figures->time[state]) continue;
    rb_hash_aset(states, symbol(state_names[state]), distribution_row(&figures->slices[state], figures->time[state]));
  }
  return ROW(number(key->process), number(row->pid), number(key->tid), ruby_text_string(row->name),
             boolean(row->other_ractor), number(figures->time[STATE_WANTS_GVL]), number(figures->caused),
             ULL2NUM(figures->preemptions), number(figures->open_wait), states,
             row->lane ? lane_row(source, row->lane) : Qnil);
}

static VALUE instance_row(const struct source *source, const struct instance *instance) {
  return ROW(number(instance->thread), instant(source, instance->at), number(instance->duration),
             number(instance->caused), ruby_trace_attributes(instance->attributes));
}

static VALUE stall_row(const struct source *source, const struct stall *stall) {
  return ROW(number(stall->thread), instant(source, stall->at), number(stall->duration), number(stall->site));
}

static VALUE span_name(const struct source *source, uint32_t id) {
  return id ? ruby_text_string(intern_key(&source->summary->spans.keys, id)) : Qnil;
}

static VALUE span_row(const struct source *source, uint32_t id) {
  const struct span_row *row = table_row(&source->summary->spans, id);
  if (!row->count && !row->total && !row->stall.duration) return Qnil;

  return ROW(ULL2NUM(row->count), ULL2NUM(row->raised), ULL2NUM(row->cut), number(row->total),
             number(row->totals.running), number(row->totals.waited), number(row->totals.caused),
             number(row->totals.gc),
             ROW(DBL2NUM(row->total_squares), DBL2NUM(row->waited_squares), DBL2NUM(row->caused_squares)),
             row->count ? instance_row(source, &row->longest) : Qnil,
             row->most_caused.caused ? instance_row(source, &row->most_caused) : Qnil,
             row->stall.duration ? stall_row(source, &row->stall) : Qnil);
}

static VALUE frame_row(const struct source *source, uint32_t id) {
  if (!id) return Qnil;

  struct frame frame = symbols_frame(&source->summary->symbols, id);
  return ROW(ruby_text_string(frame.method), ruby_text_string(frame.path));
}

// Each frame is one Integer: its id above 32 bits of line.
static VALUE stack_row(const struct source *source, uint32_t id) {
  uint32_t depth = 0;
  const struct stack_entry *entries = id ? symbols_stack_entries(&source->summary->symbols, id, &depth) : NULL;
  VALUE frames = rb_ary_new_capa(depth);
  for (uint32_t i = 0; i < depth; i++)
    rb_ary_push(frames, ULL2NUM((uint64_t)entries[i].frame_id << 32 | entries[i].line));
  return frames;
}

static VALUE site_row(const struct source *source, uint32_t id) {
  const struct site_key *site = table_key(&source->summary->sites, id);
  return ROW(word(source, site->method), word(source, site->location), word(source, site->noticed_at),
             number(site->stack));
}

static VALUE link_row(const struct source *source, uint32_t id) {
  return id ? ruby_text_string(intern_key(&source->summary->links.keys, id)) : Qnil;
}

static VALUE profile_row(const struct source *source, uint32_t id) {
  const struct profile_key *key = table_key(&source->summary->profile, id);
  const struct profile_row *row = table_row(&source->summary->profile, id);
  return ROW(span_id(key->span), number(key->thread), number(key->link), instant(source, row->at), number(row->waited),
             symbol(kind_names[key->kind]), number(key->site), number(row->total.caused), number(row->total.held),
             boolean(row->estimated));
}

static VALUE reason_text(uint32_t reason) {
  if (reason < REASON_COUNT) return reason ? ruby_text_string(reason_names[reason]) : Qnil;

  struct gc_label label = slice_reason_label(reason);
  const char *trigger = gc_trigger_names[label.trigger].bytes;
  char text[64];
  if (label.major) snprintf(text, sizeof text, "major (%s, %s)", trigger, gc_major_names[label.major].bytes);
  if (!label.major) snprintf(text, sizeof text, "minor (%s)", trigger);
  return ruby_text_string(text_of(text));
}

static VALUE histogram_row(const struct distribution *slices) {
  uint64_t counts[DISTRIBUTION_OCTAVES], seen = 0;
  distribution_octaves(slices, counts);

  VALUE buckets = rb_ary_new();
  for (int octave = 0; octave < DISTRIBUTION_OCTAVES && seen < slices->count; octave++) {
    seen += counts[octave];
    if (seen) rb_ary_push(buckets, ROW(ULL2NUM((UINT64_C(1) << octave) / 2), ULL2NUM(counts[octave])));
  }
  return buckets;
}

static VALUE group_row(const struct source *source, uint32_t id) {
  const struct group_key *key = table_key(&source->summary->groups, id);
  const struct distribution *slices = table_row(&source->summary->groups, id);
  VALUE parts = ROW(number(key->pid), number(key->thread), symbol(state_names[key->state]), reason_text(key->reason),
                    span_id(key->span), word(source, key->location), number(key->stack));
  return ROW(id ? parts : Qnil, distribution_row(slices, slices->sum), histogram_row(slices));
}

static VALUE folded(const struct summary *summary) {
  const struct {
    const char *name;
    bool reached;
  } limits[] = {{"threads", summary->threads.overflowed},
                {"spans", summary->spans.overflowed},
                {"stacks", summary->sites.overflowed || summary->stacks_overflowed},
                {"profile", summary->profile.overflowed},
                {"links", summary->links.overflowed},
                {"groups", summary->groups.overflowed}};

  VALUE names = rb_ary_new();
  for (size_t i = 0; i < COUNT_OF(limits); i++) {
    if (limits[i].reached) rb_ary_push(names, symbol(text_of(limits[i].name)));
  }
  return names;
}

VALUE ruby_summary(const struct summary *summary, int64_t origin) {
  if (summary->failed) rb_memerror();

  size_t processes;
  summary_processes(summary, &processes);
  const struct {
    const char *name;
    VALUE (*row)(const struct source *, uint32_t);
    size_t count;
  } tables[] = {{"processes", process_row, processes},
                {"threads", thread_row, table_last(&summary->threads) + 1},
                {"span_names", span_name, table_last(&summary->spans) + 1},
                {"spans", span_row, table_last(&summary->spans) + 1},
                {"frames", frame_row, summary->symbols.frames.count + 1},
                {"stacks", stack_row, summary->symbols.stacks.count + 1},
                {"sites", site_row, table_last(&summary->sites) + 1},
                {"links", link_row, table_last(&summary->links) + 1},
                {"profile", profile_row, table_last(&summary->profile) + 1},
                {"groups", group_row, table_last(&summary->groups) + 1}};

  struct source source = {summary, origin};
  VALUE result = rb_hash_new();
  for (size_t i = 0; i < COUNT_OF(tables); i++) {
    VALUE rows = rb_ary_new_capa((long)tables[i].count);
    for (uint32_t id = 0; id < tables[i].count; id++) rb_ary_push(rows, tables[i].row(&source, id));
    rb_hash_aset(result, symbol(text_of(tables[i].name)), rows);
  }
  rb_hash_aset(result, symbol(TEXT("folded")), folded(summary));
  return result;
}
