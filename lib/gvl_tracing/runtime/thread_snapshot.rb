# frozen_string_literal: true

module GvlTracing
  # Registers the threads that exist when a recording begins. The hooks are on by then, and what they report wins over
  # what Ruby says here, which is only a guess.
  module ThreadSnapshot
    class << self
      def take
        threads = [Thread.current, *Thread.list.reject { |thread| Thread.current.equal?(thread) }]
        begin
          threads.each { |thread| register(thread) }
          threads.each { |thread| ThreadNames.record_name(thread) }
        ensure
          Native.end_snapshot(Ractor.count > 1)
        end
        Thread.pass if threads.any? { |thread| may_be_queued?(thread) }
      end

      def os_thread_id_of(thread)
        ThreadNames.builtin(thread, :native_thread_id) if Thread.method_defined?(:native_thread_id)
      end

      private

      # Looks again if the GVL changed hands meanwhile, since the thread may have ended.
      def register(thread)
        hold = Native.current_hold
        state = state_of(thread) or return
        register(thread) unless Native.register_thread(thread, state, os_thread_id_of(thread), hold)
      end

      # A thread that has woken from a timed sleep or from I/O still says "sleep" while it queues for the GVL. The queue
      # is first in, first out, so after one Thread.pass the hooks have seen every thread that was in it.
      def may_be_queued?(thread)
        return false unless ThreadNames.builtin(thread, :status) == "sleep"

        !ThreadNames.builtin(thread, :to_s).b.end_with?(" sleep_forever>")
      end

      def state_of(thread)
        case ThreadNames.builtin(thread, :status)
        when "run" then :wants_gvl
        when "sleep" then sleeping?(thread) ? :sleeping : :waiting
        when "aborting" then :unknown
        end
      end

      # Before Ruby 4.0, ConditionVariable#wait waits in Mutex#sleep.
      def sleeping?(thread)
        top, under = ThreadNames.builtin(thread, :backtrace_locations, 0, 2)&.map(&:base_label)
        top == "sleep" && under != "wait"
      end
    end
  end
end
