# frozen_string_literal: true

require_relative "contention_rows"

module GvlTracing
  # Makes a ReportData of the native summary's tables (binding/ruby_values.c), whose rows name each other by index.
  # Row 0 of a table stands for none or, among threads, spans and groups, for all that came past the limit.
  class SummaryRows
    DIMENSIONS = Native::DIMENSIONS.keys.freeze

    def initialize(tables)
      @tables = tables
      @threads = tables[:threads].map.with_index { |row, id| thread(row, id) }
      @span_names = tables[:span_names].map { |name| (name || ReportData::OTHER).freeze }
      @stacks = stacks
      @sites = tables[:sites].map { |row| site(row) }
      @links = tables[:links].map { |ids| link(ids) if ids }
    end

    def to_data(complete: true, by: [], workload: nil, alerts: [], alerts_left_out: 0)
      rows = @tables[:processes]
      parts = rows.group_by { |row| row[:number] }.values
      processes = parts.map { |same| process(same) }.sort_by { |process| [process.pid, process.number] }
      duration = (processes.map(&:ended).max || 0) - (processes.map(&:began).min || 0)
      recorded = Runs.of(processes).sum { |run| run.ended - run.began }
      contentions = ContentionRows.new(@tables[:waits], span_names: @span_names, sites: @sites, threads: @threads,
        spans: all_spans).to_a
      ReportData.new(
        span_names: all_spans.map(&:name), contentions:, slowest:, workload:, alerts:, alerts_left_out:, native_rows:,
        duration:, complete:, processes:, threads:, spans:, profile:, waits:, by:, groups: groups(by, recorded),
        held: processes.sum(&:held), waited: processes.sum(&:waited), unattributed: processes.sum(&:unattributed),
        lost: rows.sum { |row| row[:lost] }, gc: rows.sum { |row| row[:gc] }, preemptions: @threads.sum(&:preemptions),
        waiting_now: parts.sum { |same| same.fetch(-1)[:waiting_now] },
        folded: @tables[:overflowed].select { |_, reached| reached }.keys
      )
    end

    private

    # A process has several parts if several files record it.
    def process(parts)
      first = parts.fetch(0)
      ReportData::ProcessRow.new(
        pid: first[:pid], name: first[:name], metadata: first[:metadata], number: first[:number], began: first[:began],
        ended: parts.map { |part| part[:ended] }.max.to_i, held: parts.sum { |part| part[:held] },
        waited: parts.sum { |part| part[:waited] }, unattributed: parts.sum { |part| part[:unattributed] },
        gc: parts.sum { |part| part[:gc] }, service: service(parts.map { |part| part[:service] })
      )
    end

    def service(parts)
      ReportData::Service.new(
        served: parts.sum { _1[:served] }, without_queue_time: parts.sum { _1[:without_queue_time] },
        stamp_problems: parts.map { _1[:stamp_problems] }.reduce({}) { |sum, more| sum.merge(more) { |_, a, b| a + b } },
        threads: parts.map { _1[:threads] }.max.to_i, all_busy: parts.sum { _1[:all_busy] }, lock_time: parts.sum { _1[:lock_time] }
      )
    end

    def thread(row, id)
      ReportData::ThreadRow.new(
        process_number: row[:process_number], pid: row[:pid], tid: row[:tid], other_ractor: row[:other_ractor],
        name: id.zero? ? ReportData::OTHER : row[:name], waited: row[:waited], caused: row[:caused],
        preemptions: row[:preemptions], open_wait: row[:open_wait],
        states: row[:states].transform_values { |slices| distribution(slices, ReportData::NO_HISTOGRAM) },
        activity_strip: row[:activity_strip]&.then { |times| ReportData::ActivityStrip.new(**times) }, history: history(row[:history])
      )
    end

    def history(bytes) = bytes && History.new(bytes, @tables[:slowest]&.fetch(:strings) || [])

    def distribution(row, histogram)
      ReportData::Distribution.new(count: row[:count], sum: row[:sum], min: row[:min], avg: row[:avg], max: row[:max],
        p50: row[:p50], p99: row[:p99], histogram:)
    end

    def site(row)
      ReportData::Site.new(method_name: row[:method_name], location: row[:location], callee: row[:callee],
        noticed_at: row[:noticed_at], stack: @stacks.fetch(row[:stack]))
    end

    # Stacks have most of their frames in common.
    def stacks
      frames = {} #: Hash[Integer, ReportData::Frame]
      @tables[:stacks].map { |entries| entries.map! { |entry| frames[entry] ||= frame(entry) }.freeze }
    end

    def frame(entry) = ReportData::Frame.new(**@tables[:frames].fetch(entry >> 32), line: entry & 0xffff_ffff)

    def link(ids)
      trace_id, _, span_id = ids.partition("\0")
      ReportData::Link.new(trace_id:, span_id:)
    end

    def span_name(id) = id && @span_names.fetch(id)

    def thread_of(row) = @threads.fetch(row[:thread])

    def threads
      seen = @threads.select { |row| row.states.any? || row.caused.positive? }
      seen.sort_by.with_index { |row, index| [row.equal?(@threads.first) ? 1 : 0, row.pid, row.tid, index] }
    end

    def all_spans
      @all_spans ||= @span_names.zip(@tables[:spans]).filter_map { |name, row| span(name, row) if row }
        .sort_by { |row| [-row.caused, -row.total, row.name] }
    end

    # A span that has not ended has only its stall, and no filter has judged it.
    def spans
      left_out = @span_names.zip(@tables[:spans]).filter_map { |name, row| name if row && row[:count].positive? && !row[:chosen] }.to_set
      all_spans.reject { |span| left_out.include?(span.name) }
    end

    def span(name, row)
      ReportData::SpanRow.new(
        name:, count: row[:count], raised: row[:raised], cut: row[:cut], total: row[:total], running: row[:running],
        waited: row[:waited], caused: row[:caused], gc: row[:gc], squares: ReportData::Squares.new(**row[:squares]),
        longest: instance(row[:longest]), most_caused: instance(row[:most_caused]), stall: stall(row[:stall]),
        parts: row[:parts].except(:queue), queued: row[:queued], queued_count: row[:queued_count],
        latencies: distribution(row[:latencies], ReportData::NO_HISTOGRAM)
      )
    end

    def instance(row)
      row && ReportData::Instance.new(thread: thread_of(row), at: row[:at], duration: row[:duration],
        caused: row[:caused], attributes: row[:attributes])
    end

    def stall(row)
      row && ReportData::Stall.new(thread: thread_of(row), at: row[:at], duration: row[:duration],
        site: @sites.fetch(row[:site]))
    end

    # Other spans count only where there is no request or job.
    def slowest
      table = @tables[:slowest] or return ReportData::NO_SLOWEST
      rows = table[:instances].select { |row| row[:preferred] }
      rows = table[:instances] if rows.empty?
      instances = rows.sort_by { |row| [-row[:parts].values.sum, row[:at]] }.map { |row| slow_instance(row) }
      ReportData::Slowest.new(matched: table[:matched], instances:)
    end

    def slow_instance(row)
      causes = row[:causes].map do |cause|
        lock = cause[:kind]&.then { |kind| ContentionRows.title(kind, cause[:lock]) unless kind == :threads }
        ReportData::Cause.new(part: cause[:part], lock:, span: cause[:span], location: cause[:location], tid: cause[:tid], time: cause[:time])
      end
      ReportData::SlowInstance.new(name: row[:name], id: row[:id], request: row[:request], has_queue_time: row[:has_queue_time],
        unfinished: row[:unfinished], began_earlier: row[:began_earlier], process_number: row[:process_number], pid: row[:pid],
        tid: row[:tid], at: row[:at], parts: row[:parts], causes:, history: history(row[:history]))
    end

    def profile
      @tables[:profile].filter_map do |row|
        cost = row[:cost] or next
        ReportData::ProfileRow.new(**owner(row), kind: cost[:kind], site: @sites.fetch(cost[:site]),
          caused: cost[:caused], held: cost[:held], estimated: cost[:estimated])
      end
    end

    def native_rows
      addresses = {} #: Hash[Integer, ReportData::Address]
      @tables[:natives].select { |row| row[:stack].any? }.map do |row|
        ReportData::NativeRow.new(site: @sites.fetch(row[:site]), kind: row[:kind], role: row[:role], count: row[:count],
          time: row[:time], addresses: row[:stack].map { |entry| addresses[entry] ||= address(entry) })
      end
    end

    def address(entry)
      library = @tables[:libraries].fetch(entry >> 32)
      ReportData::Address.new(path: library[:path], build_id: library[:method_name], offset: entry & 0xffff_ffff)
    end

    def waits
      waiting = @tables[:profile].select { |row| row[:waited].positive? }
      waiting.map { |row| ReportData::WaitRow.new(**owner(row), waited: row[:waited]) }
    end

    def owner(row) = {span: span_name(row[:span]), thread: thread_of(row), link: @links[row[:link]], at: row[:at]}

    def groups(by, duration)
      rows = @tables[:groups].filter_map do |row|
        slices = distribution(row[:slices], row[:histogram])
        rate = duration.zero? ? 0.0 : slices.count * 1e9 / duration
        ReportData::Group.new(key: group_key(by, row[:key]), slices:, rate:) if slices.count.positive?
      end
      rows.sort_by.with_index { |group, index| [-group.slices.sum, index] }
    end

    def group_key(by, ids)
      return by.to_h { |dimension| [dimension, ReportData::OTHER] } unless ids

      key = {**ids, thread: thread_of(ids), span: span_name(ids[:span]), stack: @stacks.fetch(ids[:stack])}
      by.to_h { |dimension| [dimension, key[dimension]] }
    end
  end
end
