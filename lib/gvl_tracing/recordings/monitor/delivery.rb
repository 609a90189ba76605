# frozen_string_literal: true

require_relative "../callback_thread"

module GvlTracing
  class Monitor < Recording
    # Calls a monitor's block with each interval of one sink.
    class Delivery < CallbackThread
      # `origin` and `interval` are in nanoseconds.
      def initialize(sink, origin:, interval:, callback:, native: false)
        super("monitor", callback)
        @native = native
        @sink = sink
        @origin = origin
        @interval = interval
      end

      private

      def await_result
        until_due = @interval - (Clock.nanoseconds - @origin) % @interval
        Thread.handle_interrupt(Object => :immediate) { @finished.pop(timeout: until_due / 1e9) }
        @sink.checkpoint
      end

      def take_result = @sink.take_interval(@origin)&.then { |tables| Monitor.report_of(tables, @native) }

      def complete_sink = @sink.detach
    end
  end
end
