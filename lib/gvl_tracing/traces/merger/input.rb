# frozen_string_literal: true

require_relative "../../support/terminal"

module GvlTracing
  class Merger
    # One trace, which is read only once, since it may be a pipe. Its first piece says where it belongs in time.
    class Input
      PIECE_BYTES = 16 * 1024

      attr_reader :name, :first_pid, :metadata

      # Yields an Input for each path. "-" is standard input.
      def self.open_all(paths)
        files = []
        inputs = paths.map do |path|
          next new($stdin.binmode, "standard input") if path == "-"
          raise Errno::EISDIR, path if File.directory?(path)

          files << File.new(path, "rb")
          new(files.last, path)
        end
        yield inputs
      ensure
        files&.each(&:close)
      end

      def initialize(io, name)
        @io = io
        @name = Terminal.printable(name)
        @piece = io.read(PIECE_BYTES) || "".b
        @first = true
        header_scan = Native::HeaderScan.create
        header_scan.feed(@piece)
        header_scan.finish # What is wrong with the file shows when it is read for good.
        @first_pid, @metadata = header_scan.first_process
      end

      def host = metadata[:host]&.to_s

      # Nil for a pipe.
      def size = (@io.stat.size if @io.stat.file?)

      # The next piece, which replaces the last one, or nil at the end.
      def read
        return @io.read(PIECE_BYTES, @piece) unless @first

        @first = false
        @piece
      end
    end
  end
end
