# frozen_string_literal: true

module GvlTracing
  class Listener
    # Keeps the listener's thread from hiding a deadlock. Ruby raises one when the last thread goes to sleep for ever,
    # which a thread that waits for a socket never does. So once all the others have, this one joins them.
    class DeadlockWatch
      def initialize
        @overlooked = false
        # Ruby does not look when a thread ends. A program may be living on that, with a trap handler to wake it.
        @ends = TracePoint.new(:thread_end) { @overlooked ||= !Thread.current.is_a?(ServiceThread) && all_asleep? }
        @raises = nil
      end

      def start = @ends.enable

      def stop
        @ends.disable
        @raises&.disable
      end

      # For the listener's thread. If Ruby raises its error, this returns, since the program may rescue that.
      def give_way
        return unless deadlocked?

        sleep 0.2 # A thread that has just been handed a mutex still looks asleep.
        return unless deadlocked? && Thread.list.one?(ServiceThread)

        raised = Thread::Queue.new
        (@raises = TracePoint.new(:raise) { raised.close }).enable
        raised.pop
        @raises&.disable
      end

      private

      def deadlocked? = !@overlooked && !Thread.ignore_deadlock && Ractor.count == 1 && all_asleep?

      def all_asleep?
        Thread.list.all? { |thread| thread == Thread.current || thread.is_a?(ServiceThread) || thread.to_s.end_with?(" sleep_forever>") }
      end
    end
  end
end
