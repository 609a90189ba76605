#include "binding/ruby_values.h"

#include "model/attributes.h"

VALUE ruby_hash(const VALUE *keys_and_values, size_t count) {
  VALUE record = rb_hash_new();
  rb_hash_bulk_insert((long)count, keys_and_values, record);
  return record;
}

static VALUE boolean(bool value) { return value ? Qtrue : Qfalse; }

static VALUE attribute_value(const struct attribute *attribute) {
  switch (attribute->type) {
    case ATTRIBUTE_BOOLEAN: return boolean(attribute->integer);
    case ATTRIBUTE_INTEGER: return LL2NUM(attribute->integer);
    case ATTRIBUTE_REAL: return DBL2NUM(attribute->real);
    case ATTRIBUTE_STRING: return ruby_text_string(attribute->string);
    default: return Qnil;
  }
}

VALUE ruby_attributes(struct text packed) {
  VALUE hash = rb_hash_new();
  for (struct attribute attribute; attributes_next(&packed, &attribute);) {
    rb_hash_aset(hash, rb_str_intern(ruby_text_string(attribute.key)), attribute_value(&attribute));
  }
  return hash;
}

VALUE ruby_trace_outcome(const struct trace_outcome *outcome) {
  VALUE warnings = rb_ary_new();
  for (uint32_t i = 0; i < outcome->warning_count; i++) {
    rb_ary_push(warnings, ruby_text_string(text_of(outcome->warnings[i])));
  }
  VALUE error = outcome->error[0] ? ruby_text_string(text_of(outcome->error)) : Qnil;
  return HASH(FIELD(error, error), FIELD(complete, boolean(outcome->complete)), FIELD(warnings, warnings));
}

// ---- A summary: an Array for each table, in which a row's index is its id.

struct source {
  const struct summary *summary;
  int64_t origin;
};

#define INSTANT(row, member) FIELD(member, LL2NUM((row)->member - source->origin))

static VALUE interned(const struct intern *texts, uint32_t id) {
  return id ? ruby_text_string(intern_key(texts, id)) : Qnil;
}

static VALUE span_id(uint32_t span) { return span == NO_SPAN ? Qnil : UINT2NUM(span); }

static VALUE parts_row(const struct parts *parts) {
  VALUE row = rb_hash_new();
  for (int i = 1; i <= PART_COUNT; i++)
    rb_hash_aset(row, ruby_enum(part_names[i % PART_COUNT]), LL2NUM(parts->time[i % PART_COUNT]));
  return row;
}

static VALUE service_row(const struct service *row) {
  VALUE problems = rb_hash_new();
  for (int i = 1; i < STAMP_PROBLEM_COUNT; i++) {
    if (row->stamp_problems[i])
      rb_hash_aset(problems, ruby_text_string(stamp_problem_names[i]), ULL2NUM(row->stamp_problems[i]));
  }
  return HASH(NUMBER(row, served), NUMBER(row, without_queue_time), FIELD(stamp_problems, problems),
              NUMBER(row, threads), NUMBER(row, all_busy), NUMBER(row, lock_time));
}

static VALUE process_row(const struct source *source, uint32_t index) {
  size_t count;
  const struct process_row *row = summary_processes(source->summary, &count) + index;
  return HASH(NUMBER(row, number), NUMBER(row, pid), FIELD(name, ruby_text_string(row->name)),
              FIELD(metadata, ruby_attributes(row->metadata)), INSTANT(row, began), INSTANT(row, ended),
              NUMBER(row, held), NUMBER(row, waited), NUMBER(row, unattributed), NUMBER(row, gc),
              FIELD(lost, ULL2NUM(row->lost)), NUMBER(row, waiting_now), FIELD(service, service_row(&row->service)));
}

static VALUE distribution_row(const struct distribution *slices, int64_t sum) {
  return HASH(NUMBER(slices, count), FIELD(sum, LL2NUM(sum)), NUMBER(slices, min), NUMBER(slices, max),
              FIELD(avg, LL2NUM(slices->count ? slices->sum / (int64_t)slices->count : 0)),
              FIELD(p50, LL2NUM(distribution_percentile(slices, 50))),
              FIELD(p99, LL2NUM(distribution_percentile(slices, 99))));
}

static VALUE strip_row(const struct summary *summary, const struct activity_strip *strip) {
  int64_t buckets = (summary->ended >> summary->grid.shift) - summary->grid.first + 1;
  VALUE times[ACTIVITY_COUNT];
  for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
    times[activity] = rb_ary_new();
    for (int64_t i = 0; i < buckets; i++) rb_ary_push(times[activity], LL2NUM(strip->time[i][activity]));
  }
  return HASH(FIELD(running, times[ACTIVITY_RUNNING]), FIELD(gc, times[ACTIVITY_GC]),
              FIELD(wants_gvl, times[ACTIVITY_WANTS_GVL]), FIELD(idle, times[ACTIVITY_IDLE]),
              FIELD(unknown, times[ACTIVITY_UNKNOWN]));
}

// The bytes of its segments, since there are many and Ruby reads only a few threads'. Their times count from 0.
static VALUE history_row(const struct history *history) {
  return history->segments.size ? rb_str_new(history->segments.bytes, (long)history->segments.size) : Qnil;
}

static VALUE thread_row(const struct source *source, uint32_t id) {
  const struct thread_key *key = table_key(&source->summary->threads, id);
  const struct thread_row *row = table_row(&source->summary->threads, id);
  const struct thread_stats *stats = &row->stats;

  VALUE states = rb_hash_new();
  for (int state = 0; state < STATE_COUNT; state++) {
    if (!stats->slices[state].count && !stats->time[state]) continue;
    rb_hash_aset(states, ruby_enum(state_names[state]), distribution_row(&stats->slices[state], stats->time[state]));
  }
  return HASH(FIELD(process_number, UINT2NUM(key->process)), NUMBER(row, pid), NUMBER(key, tid),
              FIELD(name, ruby_text_string(row->name)), FIELD(other_ractor, boolean(row->other_ractor)),
              FIELD(waited, LL2NUM(stats->time[STATE_WANTS_GVL])), NUMBER(stats, caused), NUMBER(stats, preemptions),
              NUMBER(stats, open_wait), FIELD(states, states), FIELD(history, history_row(&row->history)),
              FIELD(activity_strip, row->strip ? strip_row(source->summary, row->strip) : Qnil));
}

static VALUE instance_row(const struct source *source, const struct instance *row) {
  return HASH(NUMBER(row, thread), INSTANT(row, at), NUMBER(row, duration), NUMBER(row, caused),
              FIELD(attributes, ruby_attributes(row->attributes)));
}

static VALUE stall_row(const struct source *source, const struct longest_stall *row) {
  return HASH(NUMBER(row, thread), INSTANT(row, at), NUMBER(row, duration), NUMBER(row, site));
}

static VALUE span_name(const struct source *source, uint32_t id) { return interned(&source->summary->spans.keys, id); }
static VALUE link_row(const struct source *source, uint32_t id) { return interned(&source->summary->links.keys, id); }

static VALUE span_row(const struct source *source, uint32_t id) {
  const struct span_row *row = table_row(&source->summary->spans, id);
  if (!row->count && !row->total && !row->stall.duration) return Qnil;

  const struct totals *totals = &row->totals;
  VALUE squares = HASH(FIELD(total, DBL2NUM(row->total_squares)), FIELD(waited, DBL2NUM(row->waited_squares)),
                       FIELD(caused, DBL2NUM(row->caused_squares)), FIELD(queued, DBL2NUM(row->queued_squares)),
                       FIELD(lock_waited, DBL2NUM(row->lock_squares)));
  return HASH(NUMBER(row, count), NUMBER(row, raised), NUMBER(row, cut), NUMBER(row, total), NUMBER(totals, running),
              NUMBER(totals, waited), NUMBER(totals, caused), NUMBER(totals, gc), FIELD(squares, squares),
              FIELD(chosen, boolean(row->chosen)), FIELD(parts, parts_row(&row->parts)), NUMBER(row, queued),
              NUMBER(row, queued_count), FIELD(latencies, distribution_row(&row->latencies, row->latencies.sum)),
              FIELD(longest, row->count ? instance_row(source, &row->longest) : Qnil),
              FIELD(most_caused, row->most_caused.caused ? instance_row(source, &row->most_caused) : Qnil),
              FIELD(stall, row->stall.duration ? stall_row(source, &row->stall) : Qnil));
}

static VALUE frame_in(const struct symbols *symbols, uint32_t id) {
  struct frame frame = id ? symbols_frame(symbols, id) : (struct frame){0};
  return HASH(FIELD(method_name, ruby_text_string(frame.method)), FIELD(path, ruby_text_string(frame.path)));
}

// Each frame is one Integer: its id above 32 bits of line.
static VALUE stack_in(const struct symbols *symbols, uint32_t id) {
  uint32_t depth = 0;
  const struct stack_entry *entries = id ? symbols_stack_entries(symbols, id, &depth) : NULL;
  VALUE frames = rb_ary_new_capa(depth);
  for (uint32_t i = 0; i < depth; i++)
    rb_ary_push(frames, ULL2NUM((uint64_t)entries[i].frame_id << 32 | entries[i].line));
  return frames;
}

static VALUE frame_row(const struct source *source, uint32_t id) { return frame_in(&source->summary->symbols, id); }
static VALUE stack_row(const struct source *source, uint32_t id) { return stack_in(&source->summary->symbols, id); }

static VALUE library_row(const struct source *source, uint32_t id) {
  return frame_in(&source->summary->native_symbols, id);
}

static VALUE native_row(const struct source *source, uint32_t id) {
  const struct native_key *key = table_key(&source->summary->natives, id + 1);
  const struct native_row *row = table_row(&source->summary->natives, id + 1);
  return HASH(NUMBER(key, site), FIELD(kind, ruby_enum(kind_names[key->kind])),
              FIELD(role, ruby_enum(native_role_names[key->role])), NUMBER(row, count), NUMBER(row, time),
              FIELD(stack, stack_in(&source->summary->native_symbols, row->stack)));
}

static VALUE site_row(const struct source *source, uint32_t id) {
  const struct site_key *site = table_key(&source->summary->sites, id);
  const struct intern *strings = &source->summary->strings;
  return HASH(FIELD(method_name, interned(strings, site->method)), FIELD(location, interned(strings, site->location)),
              FIELD(callee, interned(strings, site->callee)), FIELD(noticed_at, interned(strings, site->noticed_at)),
              NUMBER(site, stack));
}

static VALUE profile_row(const struct source *source, uint32_t id) {
  const struct profile_key *key = table_key(&source->summary->profile, id);
  const struct profile_row *row = table_row(&source->summary->profile, id);
  VALUE cost = HASH(FIELD(kind, ruby_enum(kind_names[key->kind])), NUMBER(key, site), NUMBER(&row->total, caused),
                    NUMBER(&row->total, held), NUMBER(row, carried), FIELD(estimated, boolean(row->estimated)));
  return HASH(FIELD(span, span_id(key->span)), NUMBER(key, thread), NUMBER(key, link), INSTANT(row, at),
              NUMBER(row, waited), FIELD(cost, row->total.caused || row->total.held || row->carried ? cost : Qnil));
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
    uint64_t from = (UINT64_C(1) << octave) / 2;
    if (seen) rb_ary_push(buckets, HASH(FIELD(from, ULL2NUM(from)), FIELD(count, ULL2NUM(counts[octave]))));
  }
  return buckets;
}

static VALUE group_row(const struct source *source, uint32_t id) {
  const struct group_key *key = table_key(&source->summary->groups, id);
  const struct distribution *slices = table_row(&source->summary->groups, id);
  VALUE parts = HASH(NUMBER(key, pid), NUMBER(key, thread), FIELD(state, ruby_enum(state_names[key->state])),
                     FIELD(reason, reason_text(key->reason)), FIELD(span, span_id(key->span)),
                     FIELD(line, interned(&source->summary->strings, key->location)), NUMBER(key, stack));
  return HASH(FIELD(key, id ? parts : Qnil), FIELD(slices, distribution_row(slices, slices->sum)),
              FIELD(histogram, histogram_row(slices)));
}

static VALUE wait_row(const struct source *source, uint32_t id) {
  const struct wait_key *key = table_key(&source->summary->waits, id + 1);
  const struct wait_row *row = table_row(&source->summary->waits, id + 1);
  return HASH(
      FIELD(kind, ruby_enum(lock_kind_names[key->kind])), FIELD(name, interned(&source->summary->strings, key->name)),
      FIELD(holder, boolean(key->role == ROLE_HOLDER)), NUMBER(key, thread), FIELD(span, span_id(key->span)),
      NUMBER(key, site), NUMBER(row, time), NUMBER(row, count), NUMBER(row, longest), NUMBER(row, held),
      NUMBER(row, used), NUMBER(row, held_with_known_use), NUMBER(row, earlier), FIELD(doing, parts_row(&row->doing)));
}

static VALUE cause_row(const struct intern *strings, const struct cause *row) {
  return HASH(FIELD(part, ruby_enum(part_names[row->part])), FIELD(kind, ruby_enum(lock_kind_names[row->kind])),
              FIELD(lock, interned(strings, row->lock)), FIELD(location, interned(strings, row->location)),
              FIELD(span, interned(strings, row->span)), NUMBER(row, tid), NUMBER(row, time));
}

static VALUE slow_instance_row(const struct source *source, const struct slow_instance *row) {
  VALUE causes = rb_ary_new();
  FOR_EACH(const struct cause, cause, &row->causes) rb_ary_push(causes, cause_row(&source->summary->strings, cause));
  return HASH(FIELD(name, ruby_text_string(row->name)), FIELD(id, row->id.size ? ruby_text_string(row->id) : Qnil),
              FIELD(preferred, boolean(row->preferred)), FIELD(request, boolean(row->is_request)),
              FIELD(has_queue_time, boolean(row->has_queue_time)), FIELD(unfinished, boolean(row->unfinished)),
              FIELD(began_earlier, boolean(row->began_earlier)), FIELD(process_number, UINT2NUM(row->process)),
              NUMBER(row, pid), NUMBER(row, tid), INSTANT(row, at), FIELD(parts, parts_row(&row->parts)),
              FIELD(causes, causes), FIELD(history, history_row(&row->history)));
}

static VALUE slowest_row(const struct source *source, const struct slowest *slowest) {
  VALUE instances = rb_ary_new();
  FOR_EACH(const struct slow_instance, row, &slowest->instances) rb_ary_push(instances, slow_instance_row(source, row));
  uint64_t matched = slowest->matched[true] ? slowest->matched[true] : slowest->matched[false];
  VALUE strings = rb_ary_new();
  for (uint32_t id = 0; slowest->with_histories && id <= source->summary->strings.count; id++)
    rb_ary_push(strings, interned(&source->summary->strings, id));
  return HASH(FIELD(matched, ULL2NUM(matched)), FIELD(instances, instances), FIELD(strings, strings));
}

static VALUE overflowed(const struct summary *summary) {
  return HASH(FIELD(threads, boolean(summary->threads.overflowed)), FIELD(spans, boolean(summary->spans.overflowed)),
              FIELD(stacks, boolean(summary->sites.overflowed || summary->stacks_overflowed)),
              FIELD(profile, boolean(summary->profile.overflowed)), FIELD(locks, boolean(summary->waits.overflowed)),
              FIELD(links, boolean(summary->links.overflowed)), FIELD(groups, boolean(summary->groups.overflowed)),
              FIELD(native, boolean(summary->natives.overflowed)));
}

static VALUE rows(const struct source *source, VALUE (*row)(const struct source *, uint32_t), size_t count) {
  VALUE array = rb_ary_new_capa((long)count);
  for (uint32_t id = 0; id < count; id++) rb_ary_push(array, row(source, id));
  return array;
}

VALUE ruby_summary(const struct summary *summary, int64_t origin) {
  if (summary->failed) rb_memerror();

  size_t processes;
  summary_processes(summary, &processes);
  struct source source = {summary, origin};
  return HASH(FIELD(processes, rows(&source, process_row, processes)),
              FIELD(threads, rows(&source, thread_row, table_last(&summary->threads) + 1)),
              FIELD(span_names, rows(&source, span_name, table_last(&summary->spans) + 1)),
              FIELD(spans, rows(&source, span_row, table_last(&summary->spans) + 1)),
              FIELD(frames, rows(&source, frame_row, summary->symbols.frames.count + 1)),
              FIELD(stacks, rows(&source, stack_row, summary->symbols.stacks.count + 1)),
              FIELD(sites, rows(&source, site_row, table_last(&summary->sites) + 1)),
              FIELD(links, rows(&source, link_row, table_last(&summary->links) + 1)),
              FIELD(profile, rows(&source, profile_row, table_last(&summary->profile) + 1)),
              FIELD(groups, rows(&source, group_row, table_last(&summary->groups) + 1)),
              FIELD(waits, rows(&source, wait_row, table_last(&summary->waits))),
              FIELD(libraries, rows(&source, library_row, summary->native_symbols.frames.count + 1)),
              FIELD(natives, rows(&source, native_row, table_last(&summary->natives))),
              FIELD(slowest, summary->slowest ? slowest_row(&source, summary->slowest) : Qnil),
              FIELD(overflowed, overflowed(summary)));
}
