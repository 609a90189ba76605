# frozen_string_literal: true

require_relative "../../support/terminal"

module GvlTracing
  module Terminal
    # Shows how far long work has come, on a terminal only, and leaves nothing behind.
    class ProgressBar
      QUIET_SECONDS = 0.5 # Work that is over by then never shows a bar.
      REDRAW_SECONDS = 0.1
      BAR_COLUMNS = 30
      CLEAR_LINE = "\r\e[K"

      # Yields a bar, and clears it however the block ends.
      def self.show(io = $stderr)
        bar = new(io)
        yield bar
      ensure
        bar&.clear
      end

      def initialize(io)
        @io = io
        @visible = io.tty? && ENV["TERM"] != "dumb"
        @due = Clock.seconds + QUIET_SECONDS
        @drawn = false
      end

      # In bytes. A pipe has no `total`.
      def update(done, total) = draw { "Reading #{bar(done, total)}#{Units.count(done / 1_000_000)} MB" }

      def count(activity, done, total) = draw { "#{activity} #{bar(done, total)}#{done} of #{total}" }

      def clear
        @io.write(CLEAR_LINE) if @drawn
      end

      private

      def draw
        return unless @visible && Clock.seconds >= @due

        @due = Clock.seconds + REDRAW_SECONDS
        @drawn = true
        @io.write("#{CLEAR_LINE}#{yield}")
      end

      def bar(done, total)
        "▕#{Terminal.bar(done, total, BAR_COLUMNS).ljust(BAR_COLUMNS)}▏ #{Units.percent(done, total)}  " if total&.positive?
      end
    end
  end
end
