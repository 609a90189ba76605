# frozen_string_literal: true

module Bench
  # Spans stay in an application's code, so they must be cheap whether or not anything records.
  class Spans < Workload
    def description = "#{operations} empty spans in a loop. Untraced runs the loop alone."

    def contenders = %w[untraced ours ours_loaded]

    def columns = %i[wall_each wall_added cpu stop file lost]

    def needs = %i[span]

    def operations = scaled(200_000)

    # `times` would add a block call, which is a large part of what an idle span may cost.
    def run
      left = operations
      if defined?(GvlTracing)
        GvlTracing.span("empty") {} while (left -= 1) >= 0
      else
        left -= 1 while left >= 0
      end
    end

    def targets
      [
        target("A span while recording to a file", at_most: 1_000, unit: "ns") { |round| nanoseconds_each(round, "ours") },
        target("A span while nothing records", at_most: 100, unit: "ns") { |round| nanoseconds_each(round, "ours_loaded") },
        nothing_lost
      ]
    end

    private

    def nanoseconds_each(round, contender) = round.added(:wall, contender) * 1e9 / operations
  end
end
