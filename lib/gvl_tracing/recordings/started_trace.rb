# frozen_string_literal: true

module GvlTracing
  # The one trace that GvlTracing.start and stop act on.
  #
  # A trap handler cannot lock a Mutex, and what it raises cannot be deferred. So there is no lock:
  # starters queue in an Array, whose methods the GVL makes atomic, and whether a trace runs is asked of the trace.
  module StartedTrace
    @starters = []
    @latest = nil
    @forks = Native.forks

    class << self
      def start(trace)
        detect_fork
        begin
          @starters.push(trace)
          raise Error, "Already started" if !@starters.first.equal?(trace) || @latest&.active?

          @latest = trace
          trace.start
        ensure
          @starters.delete(trace)
        end
        true
      end

      # A failure to write never replaces the block's own way out: an exception, a throw, or the thread's death.
      def during(trace)
        returned = false
        start(trace)
        value = yield
        returned = true
        value
      ensure
        Interrupts.deferred { returned ? trace.stop : trace.stop_quietly }
      end

      # In a child that does not follow its parent's trace, an inherited `at_exit { GvlTracing.stop }` still succeeds.
      def stop
        detect_fork
        raise Error, "Tracing not running" unless @latest&.stop

        true
      end

      def running?
        return false unless Native.main_ractor?

        detect_fork
        @latest&.active? || false
      end

      private

      # The threads that were starting at a fork are not in the child.
      def detect_fork
        Recorder.check_ractor
        Lifecycle.detect_fork
        return if @forks == Native.forks

        @starters.clear
        @forks = Native.forks
      end
    end
  end
end
