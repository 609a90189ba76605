# frozen_string_literal: true

module GvlTracing
  module CLI
    # Shows the report on each second of a listening process. The process sends traces, which are summed here.
    class Top < Command
      describe "top", position: 80, summary: "Watch the report of a running process, second by second",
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
        require "tempfile"
        require_relative "../output/report_text"
        require_relative "../output/terminal/screen"
        @process.choose(operands)
        @process.ask("top #{@milliseconds}") do |connection|
          ended = Terminal::Screen.use { |screen| watch(connection, screen) }
          Warnings.say "process #{@process.pid} has exited, or ended the connection" if ended
        end
      rescue Interrupt
        nil
      end

      # Returns whether it was the process that ended it.
      def watch(connection, screen)
        screen.draw("#{title(screen)}\n") if screen.redraws?
        (1..@count).each do
          report = next_report(connection) or return true
          screen.draw("#{title(screen)}\n\n#{report}")
        end
        false
      end

      def next_report(connection)
        Tempfile.create("gvl-tracing", binmode: true) do |file|
          next unless connection.copy_trace(file, quiet: @milliseconds / 1000.0)

          file.flush
          ReportText.new(ReportView.new(ReportLoader.new.read([file.path.to_s])), io: $stdout)
        end
      end

      def title(screen) = "Process #{@process.pid} at #{Time.now.strftime("%T")}#{"; q quits" if screen.redraws?}"
    end
  end
end
