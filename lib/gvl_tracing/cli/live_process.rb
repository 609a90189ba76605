# frozen_string_literal: true

module GvlTracing
  module CLI
    # The running process that a command names, and the files that are fetched from it.
    class LiveProcess
      DEFAULT_TIMEOUT = 10
      LONGEST = 24 * 3600

      attr_reader :pid

      # A length of time, as the protocol's whole milliseconds.
      def self.milliseconds(text, least:)
        seconds = Values.seconds(text)
        Values.refuse(text, "from #{least} to #{LONGEST} seconds") unless seconds.between?(least.rationalize, LONGEST)
        (seconds * 1000).round
      end

      def initialize(parser)
        @timeout = DEFAULT_TIMEOUT.to_f
        parser.on("--timeout TIME", "Give up if the process does not answer (default: #{DEFAULT_TIMEOUT} s)") do |text|
          @timeout = LiveProcess.milliseconds(text, least: 0.001) / 1000.0
        end
      end

      def choose(operands)
        raise UsageError, "name one process, by its pid" unless operands.one? && operands.first.b.match?(Values::COUNT)

        @pid = operands.first.to_i
      end

      def ask(request, &)
        require_relative "../remote/connection"
        Connection.open(pid, request, timeout: @timeout, &)
      end

      # Yields the path that the user chose, or else one like `default` that no file had.
      def with_output(chosen, default)
        return yield chosen if chosen

        reserved = TracePath.reserve(default)
        yield reserved
      ensure
        File.delete(reserved) if reserved && File.zero?(reserved)
      end

      # The file is opened first, so that a wrong path is found before the wait.
      def fetch(request, path)
        require_relative "../traces/output_file"
        OutputFile.write_trace(path) { |out| ask(request) { |connection| yield connection, out } }
      end
    end
  end
end
