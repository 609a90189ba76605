# frozen_string_literal: true

require_relative "terminal"

module GvlTracing
  # Reads trace files into a ReportData. sig/gvl_tracing/report.rbs explains the options.
  class ReportLoader
    STANDARD_INPUT = "-"
    # A piece is digested with the GVL held, and it may be gzipped.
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

      digest = Native::Digest.create(@by.sum { |dimension| 1 << SummaryRows::DIMENSIONS.index(dimension).to_i }, @pids, @glob, @from, @to)
      complete = paths.map { |path| read_file(digest, File.path(path), progress) }.all?
      tables = digest.rows
      digest.release
      SummaryRows.new(tables).to_data(complete:, by: @by)
    ensure
      digest&.release
    end

    private

    def nanoseconds(name, seconds)
      Check.refuse(name, seconds, "a number of seconds") unless seconds.is_a?(Numeric) && seconds.real? && seconds.finite?
      (Rational(seconds).clamp(-LATEST_SECOND, LATEST_SECOND) * 1_000_000_000).round
    end

    def read_file(digest, path, progress)
      return read_io(digest, $stdin, "standard input", progress) if path == STANDARD_INPUT

      File.open(path, "rb") do |file|
        raise Errno::EISDIR, path if file.stat.directory?

        read_io(digest, file, path, progress)
      end
    end

    # Returns whether the trace was complete.
    def read_io(digest, io, name, progress)
      return read_twice(digest, io, name, progress) if @glob

      pass(digest, io, name, progress)
    end

    def read_twice(digest, io, name, progress)
      return with_copy_of(io) { |copy| read_twice(digest, copy, name, progress) } unless size_of(io)

      start = io.pos
      pass(digest, io, name, progress, only_names: true)
      io.pos = start
      pass(digest, io, name, progress)
    end

    def with_copy_of(io)
      require "tempfile"
      Tempfile.create("gvl-tracing", binmode: true) do |copy|
        IO.copy_stream(io, copy)
        copy.rewind
        yield copy
      end
    end

    def size_of(io) = (io.stat.size if io.is_a?(IO) && io.stat.file?)

    def pass(digest, io, name, progress, only_names: false)
      size = size_of(io)
      done = 0
      piece = String.new(capacity: PIECE_BYTES)
      digest.open_file(only_names)
      while io.read(PIECE_BYTES, piece) && digest.feed(piece)
        done += piece.bytesize
        progress&.call(name, done, size)
      end
      error, complete, warnings = digest.close_file
      raise Error, "#{Terminal.printable(name)}: #{error}" if error

      warnings.each { |warning| Warnings.say "#{Terminal.printable(name)}: #{warning}" } unless only_names
      complete
    end
  end
  private_constant :ReportLoader
end
