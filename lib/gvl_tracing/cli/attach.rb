# frozen_string_literal: true

module GvlTracing
  module CLI
    # Records a listening process for a while.
    class Attach < Command
      DEFAULT_SECONDS = 10

      describe "attach", position: 70, summary: "Trace a running process that called GvlTracing.listen",
        usage: "attach PID [--seconds N] [-o FILE]", example: "gvl-tracing attach 4242 --seconds 10 -o out.json"

      private

      def define_options(parser)
        @milliseconds = DEFAULT_SECONDS * 1000
        @interrupted = false
        parser.on("--seconds N", "How long to record; Ctrl-C ends sooner (default: #{DEFAULT_SECONDS})") do |text|
          @milliseconds = LiveProcess.milliseconds(text, least: 0.001)
        end
        parser.on("-o", "--output FILE", "Where to write; .gz compresses (default: gvl-trace.PID.json)") do |file|
          @output = file
        end
        @process = LiveProcess.new(parser)
      end

      def perform(operands)
        @process.choose(operands)
        default = "gvl-trace.#{@process.pid}.json"
        @process.with_output(@output, default) { |output| record(output, renamed: output != (@output || default)) }
      end

      def record(output, renamed:)
        last_event = @process.fetch("attach #{@milliseconds}", output) do |connection, out|
          Warnings.say "tracing process #{@process.pid} into #{Terminal.printable(output)}" if renamed || $stderr.tty?
          ending_on_signals(connection) { connection.copy_trace(out, quiet: @milliseconds / 1000.0) }
        end
        raise Error, "process #{@process.pid} went away, so #{output} is cut short; it still opens" unless last_event

        warn_if_short(last_event[/"ts":([\d.]+)/, 1].to_f / 1000) unless @interrupted
      end

      # A second signal is not caught.
      def ending_on_signals(connection)
        earlier = %w[INT TERM].to_h do |signal|
          [signal, Signal.trap(signal) do
            Signal.trap(signal, "DEFAULT")
            @interrupted = true
            connection.request_stop
          end]
        end
        yield
      ensure
        earlier&.each { |signal, handler| Signal.trap(signal, handler) }
      end

      def warn_if_short(milliseconds)
        return if milliseconds.round >= @milliseconds

        Warnings.say "the trace ends after #{(milliseconds / 1000).round(3)} s: process #{@process.pid} exited, " \
          "stopped listening, or made events faster than this command could take them"
      end
    end
  end
end
