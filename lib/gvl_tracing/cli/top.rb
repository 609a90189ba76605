# frozen_string_literal: true

module GvlTracing
  module CLI
    # Shows the report on each second of a listening process and its workers. They send traces, which are summed here.
    class Top < Command
      describe "top", position: 80, summary: "Watch the report of a running process and its workers, second by second",
        usage: "top PID [--interval TIME] [--count N]", example: "gvl-tracing top 4242"

      private

      def define_options(parser)
        @milliseconds = 1000
        parser.on("--interval TIME", "What each report covers (default: 1 s)") do |text|
          @milliseconds = LiveProcess.milliseconds(text, least: 0.1)
        end
        parser.on("--count N", "End after N reports") { |text| @count = Values.count(text) }
        @process = LiveProcess.new(parser)
      end

      def perform(operands)
        require "tmpdir"
        require_relative "../output/report_text"
        require_relative "../output/terminal/screen"
        require_relative "../remote/intervals"
        @process.choose(operands)
        Dir.mktmpdir("gvl-tracing") do |folder|
          ended = @process.cluster do |cluster|
            intervals = Intervals.new(cluster, @milliseconds, folder).start
            Terminal::Screen.use { |screen| watch(intervals, screen) }
          end
          Warnings.say "process #{@process.pid} has exited, or ended the connection" if ended
        end
      rescue Interrupt
        nil
      end

      # Returns whether it was the process that ended it.
      def watch(intervals, screen)
        screen.draw("#{title(screen, [])}\n") if screen.redraws?
        (1..@count).each do
          intervals.take { |interval| screen.draw(page(screen, interval)) } or return true
        end
        false
      end

      def page(screen, interval)
        report = ReportText.new(ReportView.new(ReportLoader.new.read(interval.paths)), io: $stdout)
        missing = interval.missing.map { |sentence| "Left out: #{Terminal.printable(sentence)}\n" }
        "#{title(screen, interval.pids)}\n#{missing.join}\n#{report}"
      end

      def title(screen, pids)
        workers = (pids - [@process.pid]).size
        "Process #{@process.pid}#{" and #{Units.counted(workers, "worker")}" if workers.positive?} " \
          "at #{Time.now.strftime("%T")}#{"; q quits" if screen.redraws?}"
      end
    end
  end
end
