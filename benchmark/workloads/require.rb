# frozen_string_literal: true

module Bench
  # What a library adds to a program's boot.
  class Require < Workload
    def description = "Loading the library into a new process."

    def contenders = %w[ours_loaded gvl-tracing vernier gvltools]

    def columns = %i[require]

    def run = nil

    def targets
      [target("`require`", at_most: 10, unit: "ms") { |round| round["ours_loaded"].require_time * 1e3 }]
    end
  end
end
