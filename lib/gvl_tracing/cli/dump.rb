# frozen_string_literal: true

module GvlTracing
  module CLI
    # Fetches the window of the flight recorder of a listening process, and of each of its workers.
    class Dump < Command
      describe "dump", position: 90, summary: "Fetch the recent past from the flight recorders of a process and its workers",
        usage: "dump PID [-o FILE]", example: "gvl-tracing dump 4242 -o out.json"

      private

      def define_options(parser)
        parser.on("-o", "--output FILE", "Where to write; .gz compresses (default: gvl-dump.PID.json)") { @output = _1 }
        @process = LiveProcess.new(parser)
      end

      def perform(operands)
        @process.choose(operands)
        @process.with_output(@output, "gvl-dump.#{@process.pid}.json") do |output|
          @process.fetch(output) { |cluster, traces| fetch(cluster, traces) }
          puts Terminal.printable(output) unless @output
        end
      end

      def fetch(cluster, traces)
        cluster.ask_newcomers("dump") do |connection, pid|
          traces.fetch(connection, pid) or raise Error, "process #{pid} hung up before the dump was whole"
        end
        cluster.wait
        @process.check(traces.to_a.select(&:last_event), cluster.take_failures)
      end
    end
  end
end
