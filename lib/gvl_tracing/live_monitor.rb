# frozen_string_literal: true

require_relative "monitor_run"

module GvlTracing
  # One GvlTracing.monitor. In a forked child it starts afresh, so each process reports on itself.
  class LiveMonitor
    INTERVALS = (0.001..86_400)

    def initialize(settings, interval, callback)
      @run = MonitorRun.new(settings, Check.seconds(:interval, interval, INTERVALS), callback)
      @stopped = false
    end

    def start
      load_all_that_reports_need
      Thread.handle_interrupt(Object => :never) do
        @run.start
        Lifecycle.add(self)
      end
      self
    end

    def current_run
      Recorder.check_ractor
      Lifecycle.catch_up
      @run
    end

    # Waits at most 5 seconds for the block to get the last, shorter interval. The block may call it.
    def stop
      run = current_run
      @stopped = true
      Lifecycle.remove(self)
      run.finish
    end

    def leave_process = @run.finish

    def continue_in_child
      @run = @run.successor.tap(&:start) unless @stopped
    rescue SystemCallError, ThreadError => error
      Warnings.say "cannot go on monitoring in process #{Process.pid}: #{error.message}"
    end

    private

    # A trap handler cannot load files, and the first interval should not show them being loaded.
    def load_all_that_reports_need
      SummaryRows.name
      ReportData.new.to_report.tap(&:to_h).to_s
    end
  end
  private_constant :LiveMonitor
end
