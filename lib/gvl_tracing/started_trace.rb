# frozen_string_literal: true

module GvlTracing
  # The one trace that GvlTracing.start and stop act on.
  #
  # A trap handler cannot lock a Mutex, and what it raises cannot be masked. So there is no lock to give back: starters
  # queue in an Array, whose methods the GVL makes atomic, and whether a trace is running is asked of the trace.
  module StartedTrace
    @starters = []
    @latest = nil
    @forks = Native.forks

    class << self
      def start(trace)
        catch_up
        begin
          @starters.push(trace)
          raise Error, "Already started" if !@starters.first.equal?(trace) || @latest&.writing?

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
        Thread.handle_interrupt(Object => :never) do
          catch_up
          returned ? trace.stop : trace.stop_quietly
        end
      end

      # In a child that does not follow its parent's trace, an inherited `at_exit { GvlTracing.stop }` still succeeds.
      def stop
        catch_up
        raise Error, "Tracing not running" unless @latest&.stop

        true
      end

      def running?
        return false unless Native.main_ractor?

        catch_up
        @latest&.writing? || false
      end

      private

      # The threads that were starting at a fork are not in the child.
      def catch_up
        Recorder.check_ractor
        Lifecycle.catch_up
        return if @forks == Native.forks

        @starters.clear
        @forks = Native.forks
      end
    end
  end
  private_constant :StartedTrace
end
