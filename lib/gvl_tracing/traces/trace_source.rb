# frozen_string_literal: true

module GvlTracing
  # A trace to read: a file, a pipe, or standard input. A file is open only while it is read, so any number may be named.
  class TraceSource
    STANDARD_INPUT = "-"

    attr_reader :name

    # A pipe that is to be read `repeatedly` is kept in a temporary file, until `close`.
    def initialize(path, repeatedly:)
      @path = File.path(path)
      @name = (@path == STANDARD_INPUT) ? "standard input" : @path
      @repeatedly = repeatedly
    end

    # Yields an IO at the trace's beginning, and the trace's size, which is nil for a pipe.
    def open
      kept = @copy
      return yield(kept.tap(&:rewind), kept.size) if kept

      open_original do |io|
        size = io.stat.size if io.is_a?(IO) && io.stat.file?
        can_reopen = size && @path != STANDARD_INPUT
        next yield(io, size) if can_reopen || !@repeatedly

        copy = copy_of(io)
        yield copy, copy.size
      end
    end

    def close = @copy&.close

    private

    def open_original
      return yield($stdin) if @path == STANDARD_INPUT

      File.open(@path, "rb") do |file|
        raise Errno::EISDIR, @path if file.stat.directory?

        yield file
      end
    end

    # The copy has no name, so that it goes away however the process ends.
    def copy_of(io)
      require "tempfile"
      copy = @copy = Tempfile.create("gvl-tracing", binmode: true)
      File.unlink(copy.path)
      IO.copy_stream(io, copy)
      copy.tap(&:rewind)
    end
  end
  private_constant :TraceSource
end
