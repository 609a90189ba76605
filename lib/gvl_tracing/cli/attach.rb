# frozen_string_literal: true

module GvlTracing
  module CLI
    # Records a listening process and its workers for a while.
    class Attach < Command
      DEFAULT_SECONDS = 10
      POLL_SECONDS = 0.02 # How often it looks for new workers.

      describe "attach", position: 70, summary: "Trace a running process that listens, and its workers",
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
        @greetings = (renamed || $stderr.tty?) ? ["tracing process #{@process.pid} into #{Terminal.printable(output)}"] : []
        fetched = @process.fetch(output) do |cluster, traces|
          ending_on_signals { follow(cluster, traces) }
          @process.check(traces.to_a, cluster.take_failures)
        end
        (fetched.map(&:pid) == [@process.pid]) ? check_alone(fetched.fetch(0), output) : check_cluster(fetched)
      end

      # A worker that appears later is recorded for the time that is left.
      def follow(cluster, traces)
        deadline = Clock.seconds + @milliseconds / 1000.0
        left = @milliseconds
        while left.positive? && !@interrupted
          ask(cluster, traces, left)
          sleep POLL_SECONDS
          break if cluster.ended?

          left = ((deadline - Clock.seconds) * 1000).floor
        end
        while (member = cluster.running.first)
          cluster.running.each { |one| one.connection&.request_stop } if @interrupted
          member.thread.join(POLL_SECONDS)
        end
      end

      def ask(cluster, traces, milliseconds)
        cluster.ask_newcomers("attach #{milliseconds}") do |connection, pid|
          @greetings.pop&.then { |greeting| Warnings.say(greeting) } # The first process that answers takes it.
          traces.fetch(connection, pid, quiet: milliseconds / 1000.0)
        end
      end

      # A second signal is not caught.
      def ending_on_signals
        earlier = %w[INT TERM].to_h do |signal|
          [signal, Signal.trap(signal) do
            Signal.trap(signal, "DEFAULT")
            @interrupted = true
          end]
        end
        yield
      ensure
        earlier&.each { |signal, handler| Signal.trap(signal, handler) }
      end

      def check_alone(fetched, output)
        last_event = fetched.last_event
        raise Error, "process #{@process.pid} went away, so #{output} is cut short; it still opens" unless last_event

        warn_if_short(last_event[/"ts":([\d.]+)/, 1].to_f / 1000) unless @interrupted
      end

      def check_cluster(fetched)
        fetched.reject(&:last_event).each { |one| Warnings.say "process #{one.pid} went away, so its part is cut short" }
      end

      def warn_if_short(milliseconds)
        return if milliseconds.round >= @milliseconds

        Warnings.say "the trace ends after #{(milliseconds / 1000).round(3)} s: process #{@process.pid} exited, " \
          "stopped listening, or made events faster than this command could take them"
      end
    end
  end
end
