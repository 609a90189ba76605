# frozen_string_literal: true

require_relative "../callback_thread"

module GvlTracing
  class FlightRecorder < Recording
    # What the block of {GvlTracing.flight_recorder} is given.
    #
    # @!attribute [r] path
    #   @return [String] the file's absolute path
    # @!attribute [r] trigger
    #   @return [Symbol] a key of `dump_on`, or :request if `dump` asked for it
    # @!attribute [r] duration
    #   @return [Float, nil] seconds that the wait, hold or span had lasted when the dump was made
    # @!attribute [r] limit
    #   @return [Float, nil] the trigger's limit in seconds
    # @!attribute [r] message
    #   @return [String] one line, as in `thread "worker" held the GVL for 312 ms`
    Dump = Data.define(:path, :trigger, :duration, :limit, :message)

    # Calls a flight recorder's block with each dump of one sink. Between dumps its thread never takes the GVL.
    class Delivery < CallbackThread
      def initialize(sink, callback)
        super("flight recorder", callback)
        @sink = sink
      end

      private

      def await_result = Thread.handle_interrupt(Object => :immediate) { @sink.await_dump || @finished.pop }

      def wake_to_finish
        super
        @sink.wake
      end

      def take_result
        row = @sink.take_dump or return
        duration, limit = [row[:duration], row[:limit]].map { |time| time / 1e9 unless row[:trigger] == :request }
        Dump.new(path: row[:path], trigger: row[:trigger], duration:, limit:, message: Terminal.printable(row[:message]))
      end

      # Detaching begins the dump that a trigger has left pending.
      def complete_sink
        @sink.detach
        deadline = Clock.seconds + Native::Sink::DEADLINE
        @sink.wait_a_moment while @sink.writing? && Clock.seconds < deadline
      end
    end
  end
end
