# frozen_string_literal: true

module Bench
  # For the benchmarks that follow one process for a long time, and hold it to fixed limits.
  module Limits
    private

    # Prints the figure beside its limit, and returns whether it is within it.
    def judge(title, figure, limit, unit, decimals: 3)
      puts format("%s: %.*f %s (target: at most %g) %s", title, decimals, figure, unit, limit, (figure <= limit) ? "met" : "MISSED")
      figure <= limit
    end

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  end
end
