# frozen_string_literal: true

require_relative "monitor/delivery"

module GvlTracing
  # One GvlTracing.monitor. In a forked child it starts afresh, so each process reports on itself.
  class Monitor < Recording
    INTERVALS = (0.001..86_400)
    LAUNCH_NANOSECONDS = 100_000_000

    # What {GvlTracing.monitor} returns.
    class Handle < Handle
      # @return [Report] everything from the monitor's start until now, or until {#stop}. It does not end the interval.
      def report = @activity.report

      # @return [Float] seconds that all threads have waited for the GVL since the monitor's start
      def waited = @activity.waited / 1e9

      # @return [Float] seconds that the calling thread has waited since then
      # @raise [Error] after {#stop}
      def thread_waited = @activity.thread_waited / 1e9

      # @return [Integer] how many threads wait for the GVL now
      def waiting = @activity.waiting
    end

    def self.report_of(tables, native) = ReportFactory.call(SummaryRows.new(tables).to_data, native:)

    def initialize(settings, interval, callback)
      super(settings)
      @interval = Check.seconds(:interval, interval, INTERVALS)
      @callback = callback
      @origin = 0
      @delivery = nil
      load_all_that_reports_need
    end

    # Another caller may take the answer first.
    def report
      sink = current_sink
      asked_at = Clock.nanoseconds
      while sink.ask_for_total(asked_at)
        sink.checkpoint
        tables = sink.take_total(asked_at, @origin)
        return Monitor.report_of(tables, @settings.native) if tables
      end
      unreadable
    end

    def waited = gauges[:waited]

    def waiting = gauges[:waiting_now]

    # The gauges have no figure for this thread if another thread's checkpoint came last.
    def thread_waited
      current_sink
      while active?
        nanoseconds = gauges[:thread_waited]
        return nanoseconds if nanoseconds
      end
      raise Error, "the monitor has stopped; its report has each thread's waiting"
    end

    # Without a block there is nothing to deliver, so its totals can outlast an exec that fails.
    def before_exit(ending) = (super if @callback || ending == :exit)

    private

    def description = "the monitor"

    def open_sink
      @origin = Clock.nanoseconds
      Native::MonitorSink.open({**Metadata.trace_header(@origin), interval: @callback ? @interval : 0})
    end

    def attached(sink)
      callback = @callback or return
      @delivery = Delivery.new(sink, origin: @origin, interval: @interval, callback:, native: @settings.native).start
    end

    # A child that execs at once was forked only for that, and has rearranged its descriptors for the command.
    def detached(sink, ending)
      is_launching = ending == :exec && Native.forks.positive? && Clock.nanoseconds - @origin < LAUNCH_NANOSECONDS
      @delivery&.finish unless is_launching || ending == :abrupt
    end

    def restart(forked)
      @delivery&.finish
      attach
    end

    def current_sink
      Recorder.check_ractor
      Lifecycle.detect_fork
      @sink || unreadable
    end

    def gauges
      sink = current_sink
      sink.checkpoint
      sink.gauges || unreadable
    end

    def unreadable = raise(Error, "this monitor has recorded nothing in process #{Process.pid}")

    # A trap handler cannot load files, and the first interval should not show them being loaded.
    def load_all_that_reports_need
      SummaryRows.name
      ReportFactory.call(ReportData.new, native: @settings.native).tap(&:to_h).to_s
    end
  end
end
