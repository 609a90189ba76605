# frozen_string_literal: true

module Bench
  # What one hit of a probe costs, and what arming it does, by each technique.
  class ProbeHits < Workload
    def description = "#{operations} hits of one probe in a C loop, whose own time is included."

    def contenders = %w[hit_dormant hit_flag hit_jmp hit_uprobe]

    def columns = %i[wall_each arm]

    def operations = scaled(2_000_000)

    def obstacle = ("probes exist only on Linux" unless RUBY_PLATFORM.include?("linux"))

    def run = ProbeLoop.hit(operations)

    def targets
      [
        target("A hit, hit_jmp / hit_uprobe", at_most: 1/100r) { |round| round.ratio(:wall, "hit_jmp", "hit_uprobe") },
        target("Arming, hit_jmp", at_most: 12, unit: "µs") { |round| round["hit_jmp"].arm_time * 1e6 },
        target("Arming, hit_jmp / hit_uprobe", at_most: 1/300r) { |round| round.ratio(:arm_time, "hit_jmp", "hit_uprobe") }
      ]
    end
  end
end
