# frozen_string_literal: true

require_relative "terminal"

module GvlTracing
  # Keeps the tracer's troubles, and those of the callbacks that it was given, out of requests, jobs and tests.
  module Guard
    @warned = {}

    class << self
      # Returns the block's value, or nil if it failed. Each `activity` is warned of once in a process.
      def protect(activity)
        Interrupts.watch
        yield
      rescue Own[] => error
        first = !@warned[activity]
        @warned[activity] = true
        warn_of(activity, error) if first
        nil
      end

      # For a caller that keeps its own count of what it has warned of.
      def warn_of(activity, error) = Warnings.say("#{activity} failed with #{describe(error)} (said only once)")

      private

      # An exception's `message` is the program's code too.
      def describe(error)
        "#{error.class}: #{Terminal.printable(error.message.to_s)}"
      rescue Own[]
        error.class.to_s
      end
    end
  end
end
