# frozen_string_literal: true

require_relative "../../traces/merger"
require_relative "../../output/terminal/progress_bar"

module GvlTracing
  module Viewer
    # Makes sure that the UI gets a trace that it can load, since it shows a bad one as empty or as a crash.
    module Trace
      LARGE_BYTES = 300_000_000
      LARGE_GZIPPED_BYTES = 30_000_000

      class << self
        # Yields an open file, and a name for the UI to show. "-" is standard input.
        def open(path)
          source = TraceSource.new(path, repeatedly: true)
          name = source.standard_input? ? "trace.json" : File.basename(path)
          complete = check(source)
          warn_if_large(source)
          return yield(source.io, name) if complete

          # Perfetto loads neither unfinished gzip nor an unclosed wrapper. A merge of the one trace completes both.
          copy = TraceSource.temporary_file
          source.io.rewind
          Merger.new([source]).write(copy)
          copy.flush
          yield copy, name.delete_suffix(".gz")
        ensure
          copy&.close
          source&.close
        end

        private

        # Returns whether the trace is complete.
        def check(source)
          outcome = Terminal::ProgressBar.show do |bar|
            source.each(:processes, progress: ->(_, done, size) { bar.update(done, size) }) {}
          end
          Warnings.say "#{source.name}: #{outcome[:warnings].first}" unless outcome[:complete]
          outcome[:complete]
        end

        def warn_if_large(source)
          source.io.rewind
          magic = TraceSource::GZIP_MAGIC
          limit = (source.io.read(magic.size) == magic) ? LARGE_GZIPPED_BYTES : LARGE_BYTES
          return if source.size.to_i < limit

          Warnings.say "#{source.name} may be too large for a browser; " \
            "cut a piece with `gvl-tracing merge --from TIME --to TIME`"
        end
      end
    end
  end
end
