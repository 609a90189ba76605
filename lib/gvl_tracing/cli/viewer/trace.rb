# frozen_string_literal: true

require "tempfile"
require_relative "../../traces/merger"
require_relative "../../output/terminal/progress_bar"

module GvlTracing
  module Viewer
    # Makes sure that the UI gets a trace that it can load, since it shows a bad one as empty or as a crash.
    module Trace
      PIECE_BYTES = 64 * 1024
      LARGE_BYTES = 300_000_000
      LARGE_GZIPPED_BYTES = 30_000_000
      GZIP_MAGIC = "\x1F\x8B".b

      class << self
        # Yields an open file, and a name for the UI to show. "-" is standard input.
        def open(path)
          label = (path == "-") ? "standard input" : Terminal.printable(path)
          name = (path == "-") ? "trace.json" : File.basename(path)
          open_regular(path) do |file|
            complete = check(file, label)
            warn_if_large(file, label)
            complete ? yield(file, name) : closed_copy(file, label) { |copy| yield copy, name.delete_suffix(".gz") }
          end
        end

        private

        # A pipe is copied, since it is read twice.
        def open_regular(path, &)
          raise Errno::EISDIR, path if path != "-" && File.directory?(path)
          return File.open(path, "rb", &) if path != "-" && File.file?(path)

          temporary do |copy|
            IO.copy_stream((path == "-") ? $stdin : path, copy)
            copy.rewind
            yield copy
          end
        end

        # It has no name, so that it goes away however the command ends.
        def temporary
          Tempfile.create("gvl-tracing", binmode: true) do |file|
            File.unlink(file.path)
            yield file
          end
        end

        # Returns whether the trace is complete.
        def check(file, label)
          header_scan = Native::HeaderScan.create
          piece = "".b
          Terminal::ProgressBar.show do |bar|
            bar.update(file.pos, file.size) while file.read(PIECE_BYTES, piece) && header_scan.feed(piece)
          end
          error, complete, warnings = header_scan.finish
          raise Error, "#{label}: #{error}" if error

          Warnings.say "#{label}: #{warnings.first}" unless complete
          complete
        end

        def warn_if_large(file, label)
          file.rewind
          limit = (file.read(GZIP_MAGIC.size) == GZIP_MAGIC) ? LARGE_GZIPPED_BYTES : LARGE_BYTES
          return if file.size < limit

          Warnings.say "#{label} may be too large for a browser; cut a piece with `gvl-tracing merge --from TIME --to TIME`"
        end

        # Perfetto loads neither unfinished gzip nor an unclosed wrapper.
        def closed_copy(file, label)
          file.rewind
          temporary do |copy|
            Merger.new([Merger::Input.new(file, label)]).write(copy)
            copy.flush
            yield copy
          end
        end
      end
    end
  end
end
