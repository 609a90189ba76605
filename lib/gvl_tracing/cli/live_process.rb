# frozen_string_literal: true

module GvlTracing
  module CLI
    # The running process that a command names, its workers, and the files that are fetched from it.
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
        @workers = true
        parser.on("--no-workers", "Leave out the processes that descend from PID") { @workers = false }
        parser.on("--timeout TIME", "Give up if the process does not answer (default: #{DEFAULT_TIMEOUT} s)") do |text|
          @timeout = LiveProcess.milliseconds(text, least: 0.001) / 1000.0
        end
      end

      def choose(operands)
        raise UsageError, "name one process, by its pid" unless operands.one? && operands.first.b.match?(Values::COUNT)

        @pid = operands.first.to_i
      end

      def cluster(&)
        require_relative "../remote/cluster"
        Cluster.open(pid, timeout: @timeout, workers: @workers, &)
      end

      # Yields the path that the user chose, or else one like `default` that no file had.
      def with_output(chosen, default)
        return yield chosen if chosen

        reserved = TracePath.reserve(default)
        yield reserved
      ensure
        File.delete(reserved) if reserved && File.zero?(reserved)
      end

      # The block fills the FetchedTraces, and returns those to write. The file is opened first, so that a wrong path is
      # found before the wait.
      def fetch(path)
        require_relative "../traces/output_file"
        OutputFile.write_trace(path) do |out|
          FetchedTraces.beside(path) do |traces|
            cluster { |cluster| yield cluster, traces }.tap { |chosen| traces.write(chosen, out) }
          end
        end
      end

      # Returns the traces. Says which processes are missing, or raises if all are.
      def check(traces, failures)
        raise failures.first || Error.new("process #{pid} went away before it sent anything") if traces.empty?

        failures.each { |error| Warnings.say Terminal.printable(error.message) }
        traces
      end
    end
  end
end
