# frozen_string_literal: true

require_relative "writes"

module Bench
  # With no spare core, the drain thread's work comes out of the program's time.
  class WritesOneCore < Writes
    def description = "#{super} The process is pinned to one core."

    def contenders = %w[untraced floor ours gvl-tracing]

    def obstacle = ("it needs `taskset`, from Linux's util-linux" unless system("taskset", "--version", out: File::NULL))

    def launcher = ["taskset", "--cpu-list", first_allowed_core]

    def targets
      [
        added(:wall, "ours", "gvl-tracing", at_most: 1/6r),
        added(:cpu, "ours", "gvl-tracing", at_most: 1/6r),
        nothing_lost,
        all_in_file
      ]
    end

    private

    def first_allowed_core = File.read("/proc/self/status")[/^Cpus_allowed_list:\s*(\d+)/, 1]
  end
end
