# frozen_string_literal: true

module GvlTracing
  # Introduces the threads that exist when a recording begins. The hooks are on by then, and what they report wins over
  # what Ruby says here, which is only a guess.
  module Census
    class << self
      def take
        threads = [Thread.current, *Thread.list.reject { |thread| Thread.current.equal?(thread) }]
        threads.each { |thread| introduce(thread) }
        threads.each { |thread| ThreadNames.announce(thread) }
      ensure
        Native.end_census(Ractor.count > 1)
      end

      private

      # Looks again if the GVL changed hands meanwhile, since the thread may have ended.
      def introduce(thread)
        loop do
          hold = Native.current_hold
          state = state_of(thread)
          break if !state || Native.introduce(thread, state, native_id_of(thread), hold)
        end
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

      def native_id_of(thread) = (ThreadNames.builtin(thread, :native_thread_id) if Thread.main.respond_to?(:native_thread_id))
    end
  end
  private_constant :Census
end
