# frozen_string_literal: true

module Bench
  # What one hit of a probe site costs, and what arming it does, by each technique.
  class ProbeSites < Workload
    def description = "#{operations} hits of one site in a C loop, whose own time is included."

    def contenders = %w[site_dormant site_flag site_jmp site_uprobe]

    def columns = %i[wall_each arm]

    def operations = scaled(2_000_000)

    def obstacle = ("probes exist only on Linux" unless RUBY_PLATFORM.include?("linux"))

    def run = Sites.hit(operations)

    def targets
      [
        target("A hit, site_jmp / site_uprobe", at_most: 1/100r) { |round| round.ratio(:wall, "site_jmp", "site_uprobe") },
        target("Arming, site_jmp", at_most: 12, unit: "µs") { |round| round["site_jmp"].arm_time * 1e6 },
        target("Arming, site_jmp / site_uprobe", at_most: 1/300r) { |round| round.ratio(:arm_time, "site_jmp", "site_uprobe") }
      ]
    end
  end
end
