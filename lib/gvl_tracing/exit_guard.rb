# frozen_string_literal: true

module GvlTracing
  # Bounds how long the threads that call users' blocks can hold up the process's exit.
  #
  # Ruby kills every thread at exit, and waits for them without limit. These threads deliver what is due as they
  # die. No thread can be made by then, so the guard is made just before, and does its work as it is killed itself.
  module ExitGuard
    # No block's ordinary `rescue` should catch it.
    class Overdue < Exception # standard:disable Lint/InheritException
    end

    MARK = :gvl_tracing_exit_guard

    @armed = false

    class << self
      def watch(thread)
        thread.thread_variable_set(MARK, true)
        return if @armed

        @armed = true
        at_exit do
          @armed = false
          Thread.handle_interrupt(Object => :never) { Thread.new { guard }.name = "gvl-timeline exit" } if watched.any?
        end
      end

      private

      def watched = Thread.list.select { |thread| thread.thread_variable_get(MARK) }

      def guard
        Thread.handle_interrupt(Object => :immediate) { loop { Thread.stop } }
      ensure
        deadline = Monotonic.seconds + Native::Sink::DEADLINE
        watched.each { |thread| thread.raise(Overdue) unless thread.join([deadline - Monotonic.seconds, 0].max) }
      end
    end
  end
  private_constant :ExitGuard
end
