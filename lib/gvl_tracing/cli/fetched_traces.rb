# frozen_string_literal: true

module GvlTracing
  module CLI
    # The traces that a command fetches from several processes at once, until they are merged.
    class FetchedTraces
      # `last_event` is nil if the process did not complete the trace.
      Fetched = Struct.new(:pid, :path, :last_event)

      # The files are hidden beside `output`, since a long trace may not fit into the folder for temporary files.
      def self.beside(output)
        require "tempfile"
        is_stream = output == "-" || (File.exist?(output) && !File.file?(output))
        traces = new(is_stream ? Dir.tmpdir : File.dirname(File.realdirpath(output)))
        yield traces
      ensure
        traces&.delete
      end

      def initialize(folder)
        @folder = folder
        @all = []
      end

      # Copies one trace. Several threads may call it at once.
      def fetch(connection, pid, quiet: 0.0)
        file = Tempfile.create([".gvl-tracing-", ".tmp"], @folder, binmode: true).tap { _1.sync = true }
        @all << fetched = Fetched.new(pid, file.path.to_s, nil)
        fetched.last_event = connection.copy_trace(file, quiet:)
      ensure
        file&.close
      end

      # By pid, without those that have no content.
      def to_a = @all.select { |fetched| File.size?(fetched.path) }.sort_by(&:pid)

      def write(traces, out)
        return IO.copy_stream(traces.fetch(0).path, out) if traces.one?

        require_relative "../traces/merger"
        Merger.allow_open_files(traces.size)
        TraceSource.open(traces.map(&:path)) { |inputs| Merger.new(inputs).write(out) }
      end

      def delete = @all.each { |fetched| File.delete(fetched.path) }
    end
  end
end
