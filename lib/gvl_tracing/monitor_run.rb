# frozen_string_literal: true

require_relative "exit_guard"
require_relative "guard"

module GvlTracing
  # A monitor's life in one process: its native sink and, if it has a callback, the thread that calls it.
  class MonitorRun
    THREAD_NAME = "gvl-tracing monitor"

    # `interval` is in nanoseconds.
    def initialize(settings, interval, callback)
      @settings, @interval, @callback = settings, interval, callback
      @origin = Monotonic.nanoseconds
      @forks = Native.forks
      @finished = Thread::Queue.new # It is only ever closed, which a trap handler may do.
      @sink = nil
      @thread = nil
      @overdue = @warned = false
    end

    def successor = MonitorRun.new(@settings, @interval, @callback)

    def start
      @sink = Recorder.attach(@settings) do
        Native::MonitorSink.open(Metadata.process_name, Metadata.of_process(@origin), @origin, @callback ? @interval : 0)
      end
      @thread = start_thread if @callback
    rescue ThreadError
      detach
      raise
    end

    def active? = !@finished.closed? && @forks == Native.forks

    def finish
      detach
      thread = @thread or return
      thread.join(Native::Sink::DEADLINE) if thread.alive? && thread != Thread.current
    end

    # Another caller may take the answer first.
    def report
      asked_at = Monotonic.nanoseconds
      while sink.ask_for_total(asked_at)
        sink.checkpoint
        tables = sink.take_total(asked_at, @origin)
        return report_of(tables) if tables
      end
      unreadable
    end

    def gauges
      sink.checkpoint
      sink.gauges || unreadable
    end

    private

    def sink = @sink || unreadable

    def unreadable = raise(Error, "this monitor has recorded nothing in process #{Process.pid}")

    def report_of(tables) = SummaryRows.new(tables).to_data.to_report

    def detach
      Thread.handle_interrupt(Object => :never) do
        @sink&.detach
        @finished.close
      end
    end

    # It inherits the mask, so it does its work even if it is killed before it first runs.
    def start_thread
      thread = Thread.handle_interrupt(Object => :never) { Thread.new { deliver_until_finished } }
      thread.name = THREAD_NAME
      thread.thread_variable_set(:fork_safe, true) # Keeps Puma from warning of it.
      ExitGuard.watch(thread)
      thread
    end

    # Ruby kills this thread as the process exits, which is when the last interval is due.
    def deliver_until_finished
      while active?
        until_due = @interval - (Monotonic.nanoseconds - @origin) % @interval
        Thread.handle_interrupt(Object => :immediate) { @finished.pop(timeout: until_due / 1e9) }
        sink.checkpoint
        deliver
      end
    rescue ExitGuard::Overdue
      @overdue = true
    ensure
      detach
      deliver
    end

    def deliver
      while !@overdue && (tables = sink.take_interval(@origin))
        call_back(report_of(tables))
      end
    end

    # Nothing is masked, since a thread that the callback makes would inherit that, and could not be killed.
    def call_back(report)
      Thread.handle_interrupt(Object => :immediate) { @callback&.call(report) }
    rescue ExitGuard::Overdue
      @overdue = true
      Warnings.say "a monitor's block was still running #{Native::Sink::DEADLINE} s after the program ended"
    rescue Exception => error # standard:disable Lint/RescueException -- Nothing may end the monitor, or reach the program.
      Guard.warn_of("a monitor's block", error) unless @warned
      @warned = true
    end
  end
  private_constant :MonitorRun
end
