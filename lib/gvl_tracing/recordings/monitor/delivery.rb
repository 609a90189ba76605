# frozen_string_literal: true

module GvlTracing
  class Monitor < Recording
    # Calls a monitor's block with each interval of one sink, on a thread of the gem's own.
    #
    # At exit Ruby kills every thread, and waits for them without limit. The thread delivers the last interval as it
    # dies. No thread can be made by then, so the one that bounds that wait is made just before, by `at_exit`.
    class Delivery
      # No block's ordinary `rescue` should catch it.
      class Overdue < Exception # standard:disable Lint/InheritException
      end

      @running = []
      @exit_is_watched = false

      class << self
        attr_reader :running

        def watch_exit
          return if @exit_is_watched

          @exit_is_watched = true
          at_exit { start_exit_timer }
        end

        private

        def start_exit_timer
          @exit_is_watched = false
          OwnThread.launch("gvl-tracing exit") { time_exit } if running.any?
        rescue Own[ThreadError]
          nil # The program has frozen its ThreadGroup.
        end

        def time_exit
          Thread.handle_interrupt(Object => :immediate) { loop { Thread.stop } }
        ensure
          deadline = Clock.seconds + Native::Sink::DEADLINE
          running.dup.each { |delivery| delivery.end_by(deadline) }
        end
      end

      # `origin` and `interval` are in nanoseconds.
      def initialize(sink, origin:, interval:, callback:, native:)
        @native = native
        @sink = sink
        @origin = origin
        @interval = interval
        @callback = callback
        @forks = Native.forks
        @finished = Thread::Queue.new # It is only ever closed, which a trap handler may do.
        @thread = nil
        @overdue = @warned = false
      end

      def start
        start_thread
        Delivery.running << self
        Delivery.watch_exit
        self
      end

      # For a sink that is detached. Waits a limited time for the block to get the last interval. The block may call it.
      def finish
        @finished.close
        thread = @thread
        Delivery.running.delete(self) unless thread&.alive?
        thread.join(Native::Sink::DEADLINE) if thread&.alive? && thread != Thread.current
      end

      def end_by(deadline)
        thread = @thread
        return unless thread && @forks == Native.forks

        thread.raise(Overdue) unless thread.join([deadline - Clock.seconds, 0].max)
      end

      private

      def start_thread = @thread = OwnThread.launch("gvl-tracing monitor") { run }

      def active? = !@finished.closed? && @forks == Native.forks

      def run
        deliver_next while active?
      rescue Overdue
        @overdue = true
      rescue Exception # standard:disable Lint/RescueException -- What is raised into this thread counts as a kill.
        nil
      ensure
        deliver_last unless replaced?
      end

      # A kill ends the monitor only if the process is exiting.
      def replaced?
        return false unless active? && Thread.main.alive?

        start_thread
        true
      rescue ThreadError => error
        Warnings.say "a monitor's thread was killed, and cannot be replaced: #{error.message}"
        false
      end

      def deliver_next
        until_due = @interval - (Clock.nanoseconds - @origin) % @interval
        Thread.handle_interrupt(Object => :immediate) { @finished.pop(timeout: until_due / 1e9) }
        @sink.checkpoint
        deliver
      end

      def deliver_last
        @sink.detach
        deliver
      ensure
        Delivery.running.delete(self)
      end

      def deliver
        while !@overdue && (tables = @sink.take_interval(@origin))
          call_back(Monitor.report_of(tables, @native))
        end
      end

      # Nothing is deferred, since a thread that the block starts would inherit that, and could not be killed.
      def call_back(report)
        Thread.handle_interrupt(Object => :immediate) { @callback.call(report) }
      rescue Overdue
        @overdue = true
        Warnings.say "a monitor's block was still running #{Native::Sink::DEADLINE} s after the program ended"
      rescue Exception => error # standard:disable Lint/RescueException -- Nothing may end the monitor.
        Guard.warn_of("a monitor's block", error) unless @warned
        @warned = true
      end
    end
  end
end
