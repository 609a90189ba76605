# frozen_string_literal: true

module GvlTracing
  module CLI
    # Fetches the window of a listening process's flight recorder.
    class Dump < Command
      describe "dump", position: 90, summary: "Fetch the recent past from a running process's flight recorder",
        usage: "dump PID [-o FILE]", example: "gvl-tracing dump 4242 -o out.json"

      private

      def define_options(parser)
        parser.on("-o", "--output FILE", "Where to write; .gz compresses (default: gvl-dump.PID.json)") { @output = _1 }
        @process = LiveProcess.new(parser)
      end

      def perform(operands)
        @process.choose(operands)
        @process.with_output(@output, "gvl-dump.#{@process.pid}.json") do |output|
          @process.fetch("dump", output) do |connection, out|
            connection.copy_trace(out) or raise Error, "process #{@process.pid} hung up before the dump was whole"
          end
          puts Terminal.printable(output) unless @output
        end
      end
    end
  end
end
