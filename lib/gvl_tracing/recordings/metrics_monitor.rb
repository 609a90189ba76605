# frozen_string_literal: true

require_relative "monitor"

module GvlTracing
  # A monitor whose intervals are added to counters, so that each must arrive exactly once. Its callback is the gem's
  # own code: it gets the ReportData of all intervals that have ended, runs with interrupts deferred, and must neither
  # raise nor wait for long.
  class MetricsMonitor < Monitor
    # The kill at exit cannot come between taking an interval and counting it.
    class Delivery < Monitor::Delivery
      private

      # A lock's holder is known only at its release, and a call's kind at its return. A counter can still take what they
      # caused in earlier intervals.
      def deliver
        intervals = [] #: Array[ReportData]
        while (tables = @sink.take_interval(@origin))
          tables[:waits].each { |row| row[:time] += row[:earlier] }
          tables[:profile].filter_map { |row| row[:cost] }.each { |cost| cost[:caused] += cost[:carried] }
          intervals << SummaryRows.new(tables).to_data
        end
        @callback.call(intervals) if intervals.any?
      end
    end

    private

    def description = "counting for the metrics"

    def attached(sink)
      callback = @callback or return
      @delivery = Delivery.new(sink, origin: @origin, interval: @interval, callback:).start
    end

    # A child that is forked for one job ends with `exit!`. Counting its last interval would let the program's other
    # threads run, so that is done only if there are none.
    def detached(sink, ending) = super(sink, (ending == :abrupt && Thread.list.one?) ? :exit : ending)
  end
end
