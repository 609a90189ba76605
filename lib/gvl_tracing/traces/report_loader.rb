# frozen_string_literal: true

require_relative "merger"
require_relative "../support/terminal"
require_relative "trace_source"

module GvlTracing
  # Reads trace files into a ReportData. sig/gvl_tracing/report.rbs explains the options.
  class ReportLoader
    # A piece is summarized with the GVL held, and it may be gzipped.
    PIECE_BYTES = 64 * 1024
    PIDS = (0...2**32)
    LATEST_SECOND = 9_000_000_000

    def initialize(by: [], pids: nil, thread: nil, from: nil, to: nil)
      @by = by.uniq.each { |dimension| Check.one_of(:by, dimension, SummaryRows::DIMENSIONS) }
      @pids = pids&.select { |pid| PIDS.cover?(pid) }&.pack("L*")
      @glob = thread
      @from = from && nanoseconds(:from, from)
      @to = to && nanoseconds(:to, to)
      raise ArgumentError, "from (#{from}) must be before to (#{to})" if from && to && from >= to
    end

    def read(paths, &progress)
      raise ArgumentError, "no trace was given" if paths.empty?

      sources = paths.map { |path| TraceSource.new(path, repeatedly: paths.size > 1 || !@glob.nil?) }
      summarizer = Native::Summarizer.create(@by.sum { |dimension| 1 << SummaryRows::DIMENSIONS.index(dimension).to_i }, @pids, @glob, @from, @to)
      complete = in_time_order(sources).map { |source, offset| read_file(summarizer, source, offset, progress) }.all?
      tables = summarizer.rows
      summarizer.release
      SummaryRows.new(tables).to_data(complete:, by: @by)
    ensure
      summarizer&.release
      sources&.each(&:close)
    end

    private

    def nanoseconds(name, seconds)
      Check.refuse(name, seconds, "a number of seconds") unless seconds.is_a?(Numeric) && seconds.real? && seconds.finite?
      (Rational(seconds).clamp(-LATEST_SECOND, LATEST_SECOND) * 1_000_000_000).round
    end

    # Each source, with how long after the earliest it began. One that does not say starts at the beginning.
    def in_time_order(sources)
      return [[sources.fetch(0), 0]] if sources.one?

      metadata = sources.map { |source| source.open { |io, _size| Merger::Input.new(io, source.name).metadata } }
      offsets = Merger::Clock.new(metadata).offsets.map(&:to_i)
      order = sources.each_index.sort_by { |index| [offsets.fetch(index), index] }
      order.map { |index| [sources.fetch(index), offsets.fetch(index)] }
    end

    # Returns whether the trace was complete.
    def read_file(summarizer, source, offset, progress)
      pass(summarizer, source, offset, progress, only_names: true) if @glob
      pass(summarizer, source, offset, progress)
    end

    def pass(summarizer, source, offset, progress, only_names: false)
      summarizer.open_file(only_names, offset)
      source.open do |io, size|
        done = 0
        piece = String.new(capacity: PIECE_BYTES)
        while io.read(PIECE_BYTES, piece) && summarizer.feed(piece)
          done += piece.bytesize
          progress&.call(source.name, done, size)
        end
      end
      error, complete, warnings = summarizer.close_file
      name = Terminal.printable(source.name)
      raise Error, "#{name}: #{error}" if error

      warnings.each { |warning| Warnings.say "#{name}: #{warning}" } unless only_names
      complete
    end
  end
  private_constant :ReportLoader
end
