# frozen_string_literal: true

require_relative "../support/terminal"

module GvlTracing
  # A trace to read, in chunks: a file, a pipe, or standard input. It is opened when it is first needed.
  class TraceSource
    STANDARD_INPUT = "-"
    GZIP_MAGIC = "\x1F\x8B".b.freeze

    # A chunk may be gzipped, and is parsed with the GVL held. A merge keeps one for each input.
    CHUNK_BYTES = 16 * 1024

    # Yields a source for each path, and closes them all. A pipe that is to be read `repeatedly` is copied to a file.
    def self.open(paths, repeatedly: false)
      sources = paths.map { |path| new(path, repeatedly:) }
      yield sources
    ensure
      sources&.each(&:close)
    end

    # It has no name, so that it goes away however the process ends.
    def self.temporary_file
      require "tempfile"
      Tempfile.create("gvl-tracing", binmode: true).tap { |file| File.unlink(file.path) }
    end

    # For messages.
    attr_reader :name

    def initialize(path, repeatedly: false)
      @path = File.path(path)
      @name = standard_input? ? "standard input" : Terminal.printable(@path)
      @repeatedly = repeatedly
    end

    def standard_input? = @path == STANDARD_INPUT

    def io = @io ||= open_io

    # Nil for a pipe.
    def size = (io.stat.size if regular?(io))

    # The trace's first process, or nil. Call it before reading: the chunk that it looks at is kept for `read`.
    def first_process
      chunk = @unread = read || "".b
      first = nil #: Native::process?
      reader = Native::Reader.create(:processes)
      reader.feed(chunk) { |process| first ||= process }
      reader.finish { |process| first ||= process } # Errors show when the whole trace is read.
      first
    end

    # The next chunk, which overwrites the last one, or nil at the end.
    def read
      unread, @unread = @unread, nil
      unread || io.read(CHUNK_BYTES, @chunk ||= "".b)
    end

    # Feeds all of the trace to a native reader or summarizer, and returns its outcome. Raises Error if it is damaged.
    def feed(consumer, progress: nil, &block)
      done = 0
      total = size
      while (chunk = read) && consumer.feed(chunk, &block)
        done += chunk.bytesize
        progress&.call(name, done, total)
      end
      check(consumer.finish(&block))
    end

    def check(outcome) = outcome[:error] ? raise(Error, "#{name}: #{outcome[:error]}") : outcome

    # Yields the :processes, :events or :spans of the trace in bounded memory, and returns the outcome.
    # sig/gvl_tracing/support/extension.rbs describes them. The block must not use this source.
    def each(items, progress: nil, &block)
      reader = Native::Reader.create(items)
      feed(reader, progress:, &block)
    ensure
      reader&.release
    end

    # A file is closed until it is read again, so that any number of sources can be waiting for their turn.
    def rewind
      @chunk = @unread = nil
      @copied ? io.rewind : close
    end

    def close
      @io&.close if @copied || !standard_input?
      @io = nil
    end

    private

    def regular?(io) = io.is_a?(IO) && io.stat.file?

    def open_io
      raise Errno::EISDIR, @path if !standard_input? && File.directory?(@path)

      original = standard_input? ? $stdin : File.new(@path, "rb")
      can_reopen = !standard_input? && regular?(original)
      (@repeatedly && !can_reopen) ? copy_of(original) : original
    end

    def copy_of(original)
      @copied = true
      @io = copy = TraceSource.temporary_file
      IO.copy_stream(original, copy)
      copy.tap(&:rewind)
    ensure
      original.close unless standard_input?
    end
  end
end
