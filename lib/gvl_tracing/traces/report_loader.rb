# frozen_string_literal: true

require_relative "../report/alert"
require_relative "merger"
require_relative "trace_source"

module GvlTracing
  # Reads trace files into a ReportData. Its signature in sig/ explains the options.
  class ReportLoader
    PIDS = (0...2**32)
    LATEST_SECOND = 9_000_000_000

    def initialize(by: [], pids: nil, thread: nil, from: nil, to: nil, span: nil, slowest: nil, id: nil, steps: nil, histories: false)
      @by = by.uniq.each { |dimension| Check.one_of(:by, dimension, SummaryRows::DIMENSIONS) }
      @pids = pids&.select { |pid| PIDS.cover?(pid) }&.pack("L*")
      @glob, @span, @slowest, @id, @histories = thread, span, slowest, id, histories
      @steps = steps unless thread || span
      @from = from && nanoseconds(:from, from)
      @to = to && nanoseconds(:to, to)
      raise ArgumentError, "from (#{from}) must be before to (#{to})" if from && to && from >= to
    end

    def read(paths, &progress)
      raise ArgumentError, "no trace was given" if paths.empty?

      by = Native::DIMENSIONS.fetch_values(*@by).sum
      summarizer = Native::Summarizer.create(by, @pids, @glob, @from, @to, @span, @slowest, @id, @histories)
      @steps&.then { |steps| summarizer.collect_workload(steps) }
      complete = TraceSource.open(paths, repeatedly: paths.size > 1 || needs_names?) do |sources|
        in_time_order(sources).map { |source, offset| read_file(summarizer, source, offset, progress) }.all?
      end
      kept = summarizer.alerts
      tables = summarizer.rows
      workload = summarizer.take_workload
      summarizer.release
      alerts = kept[:worst].map { |row| alert(row) }
      SummaryRows.new(tables).to_data(complete:, by: @by, workload:, alerts:, alerts_left_out: kept[:left_out])
    ensure
      summarizer&.release
    end

    private

    def alert(row)
      Alert.new(trigger: row[:trigger], pid: row[:pid], tid: row[:tid], subject: row[:subject], began: row[:began],
        duration: row[:duration], limit: row[:limit], unfinished: row[:unfinished], data: SummaryRows.new(row[:tables]).to_data)
    end

    # A filter needs the last names of threads or spans first, in a pass of their own.
    def needs_names? = !@glob.nil? || (!@span.nil? && (@slowest.nil? || @histories))

    def nanoseconds(name, seconds)
      valid = seconds.is_a?(Numeric) && seconds.real? && seconds.finite?
      Check.refuse(name, seconds, "a number of seconds") unless valid
      (Rational(seconds).clamp(-LATEST_SECOND, LATEST_SECOND) * 1_000_000_000).round
    end

    # Each source, with how long after the earliest it began. One that does not say starts at the beginning.
    def in_time_order(sources)
      return [[sources.fetch(0), 0]] if sources.one?

      processes = sources.map { |source| source.first_process.tap { source.rewind } }
      offsets = Merger::Clock.new(processes).offsets.map(&:to_i)
      order = sources.each_index.sort_by { |index| [offsets.fetch(index), index] }
      order.map { |index| [sources.fetch(index), offsets.fetch(index)] }
    end

    # Returns whether the trace was complete.
    def read_file(summarizer, source, offset, progress)
      pass(summarizer, source, offset, progress, only_names: true) if needs_names?
      outcome = pass(summarizer, source, offset, progress)
      outcome[:warnings].each { |warning| Warnings.say "#{source.name}: #{warning}" }
      outcome[:complete]
    end

    def pass(summarizer, source, offset, progress, only_names: false)
      summarizer.open_file(only_names, offset)
      source.feed(summarizer, progress:).tap { source.rewind }
    end
  end
end
