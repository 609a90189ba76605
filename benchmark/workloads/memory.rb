# frozen_string_literal: true

require_relative "writes"

module Bench
  # Memory must not grow with the length of the trace.
  class Memory < Writes
    def description = "#{super} The trace goes to #{File::NULL} too."

    def contenders = %w[ours]

    def columns = %i[wall stop memory]

    # It is long, and memory does not vary as time does.
    def rounds(_requested) = 1

    def output_in(_folder) = File::NULL

    def targets
      [target("Peak RSS growth", at_most: 32, unit: "MB") { |round| round["ours"].memory_growth&.fdiv(1e6) }]
    end

    private

    def writes = scaled(10_000_000.fdiv(TRANSITIONS_PER_WRITE))
  end
end
