# frozen_string_literal: true

require_relative "../report/runs"

module GvlTracing
  # Makes a ReportData of the native summary's tables (ruby_summary.c), whose rows name each other by index. Row 0 of a
  # table stands for none or, among threads, spans and groups, for all that came past the limit.
  class SummaryRows
    # In the order of enum dimension.
    DIMENSIONS = %i[pid thread state reason span line stack].freeze

    def initialize(tables)
      @tables = tables
      @threads = tables.fetch(:threads).map.with_index { |row, id| thread(row, id) }
      @span_names = tables.fetch(:span_names).map { |name| (name || ReportData::OTHER).freeze }
      @stacks = stacks
      @sites = tables.fetch(:sites).map { |*words, stack| ReportData::Site.new(*words, @stacks.fetch(stack)) }
      @links = tables.fetch(:links).map { |ids| ReportData::Link.new(*ids.split("\0")) if ids }
    end

    def to_data(complete: true, by: [])
      rows = @tables.fetch(:processes)
      processes = processes(rows)
      gc, lost = (9..10).map { |column| rows.sum { |row| row[column] } }
      waiting_now = rows.to_h { |row| [row[8], row[11]] }.values.sum # Of each process's last part.
      recorded = Runs.of(processes).sum { |run| run.ended - run.began }
      duration = (processes.map(&:ended).max || 0) - (processes.map(&:began).min || 0)
      ReportData.new(
        duration:, complete:, lost:, gc:, waiting_now:, processes:, held: processes.sum(&:held),
        waited: processes.sum(&:waited), unattributed: processes.sum(&:unattributed),
        preemptions: @threads.sum(&:preemptions), folded: @tables.fetch(:folded), threads:,
        spans:, profile:, waits:, by:, groups: groups(by, recorded)
      )
    end

    private

    def processes(rows)
      parts = rows.map { |row| ReportData::ProcessRow.new(*row.first(9)) }
      parts.group_by(&:number).values.map { |same| joined(same) }.sort_by { |process| [process.pid, process.number] }
    end

    def joined(parts)
      first = parts.fetch(0)
      ReportData::ProcessRow.new(
        pid: first.pid, name: first.name, metadata: first.metadata, number: first.number, began: first.began,
        ended: parts.map(&:ended).max, held: parts.sum(&:held), waited: parts.sum(&:waited), unattributed: parts.sum(&:unattributed)
      )
    end

    def thread(row, id)
      process_number, pid, tid, name, *figures, states, lane = row
      states = states.transform_values { |slices| ReportData::Distribution.new(*slices, ReportData::NO_HISTOGRAM) }
      ReportData::ThreadRow.new(process_number, pid, tid, id.zero? ? ReportData::OTHER : name, *figures, states, lane && ReportData::Lane.new(*lane))
    end

    # Stacks have most of their frames in common.
    def stacks
      frames = {} #: Hash[Integer, ReportData::Frame]
      @tables.fetch(:stacks).map { |entries| entries.map! { |entry| frames[entry] ||= frame(entry) }.freeze }
    end

    def frame(entry) = ReportData::Frame.new(*@tables.fetch(:frames).fetch(entry >> 32), entry & 0xffff_ffff)

    def span_name(id) = id && @span_names.fetch(id)

    def threads
      seen = @threads.select { |row| row.states.any? || row.caused.positive? }
      seen.sort_by.with_index { |row, index| [row.equal?(@threads.first) ? 1 : 0, row.pid, row.tid, index] }
    end

    def spans
      rows = @tables.fetch(:spans).zip(@span_names).filter_map { |row, name| span(row, name) if row }
      rows.sort_by { |row| [-row.caused, -row.total, row.name] }
    end

    def span(row, name)
      *figures, squares, longest, most_caused, stall = row
      stall &&= ReportData::Stall.new(@threads.fetch(stall[0]), stall[1], stall[2], @sites.fetch(stall[3]))
      ReportData::SpanRow.new(name, *figures, ReportData::Squares.new(*squares), instance(longest), instance(most_caused), stall)
    end

    def instance(row) = row && ReportData::Instance.new(@threads.fetch(row[0]), *row.drop(1))

    def profile
      @tables.fetch(:profile).filter_map do |span, thread, link, at, _waited, kind, site, caused, held, estimated|
        next if caused.zero? && held.zero?

        ReportData::ProfileRow.new(span_name(span), @threads.fetch(thread), kind, @sites.fetch(site), @links[link], at, caused, held, estimated)
      end
    end

    def waits
      @tables.fetch(:profile).filter_map do |span, thread, link, at, waited|
        ReportData::WaitRow.new(span_name(span), @threads.fetch(thread), @links[link], at, waited) if waited.positive?
      end
    end

    def groups(by, duration)
      rows = @tables.fetch(:groups).filter_map do |parts, figures, histogram|
        slices = ReportData::Distribution.new(*figures, histogram)
        next if slices.count.zero?

        ReportData::Group.new(group_key(by, parts), slices, duration.zero? ? 0.0 : slices.count * 1e9 / duration)
      end
      rows.sort_by.with_index { |group, index| [-group.slices.sum, index] }
    end

    def group_key(by, parts)
      return by.to_h { |dimension| [dimension, ReportData::OTHER] } unless parts

      pid, thread, state, reason, span, line, stack = parts
      key = {pid:, thread: @threads.fetch(thread), state:, reason:, span: span_name(span), line:, stack: @stacks.fetch(stack)}
      by.to_h { |dimension| [dimension, key[dimension]] }
    end
  end
  private_constant :SummaryRows
end
