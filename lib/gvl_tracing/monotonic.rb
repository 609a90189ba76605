# frozen_string_literal: true

module GvlTracing
  # The clock that all origins and deadlines are on.
  module Monotonic
    def self.nanoseconds = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

    def self.seconds = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  end
  private_constant :Monotonic
end
