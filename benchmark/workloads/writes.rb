# frozen_string_literal: true

module Bench
  # Nothing but transitions, as fast as Ruby can make them: the worst case for a tracer.
  class Writes < Workload
    # Each write lets go of the GVL, wants it back, and gets it.
    TRANSITIONS_PER_WRITE = 3

    def description = "#{writes} one-byte writes to #{File::NULL}, which make #{operations} transitions."

    def contenders = CONTENDERS.keys - PROBE_CONTENDERS.keys

    def columns = %i[wall wall_added cpu_added stop memory file transitions lost]

    def operations = writes * TRANSITIONS_PER_WRITE

    def run
      File.open(File::NULL, "w") do |null|
        byte = "x"
        writes.times { null.syswrite(byte) }
      end
    end

    def targets
      [
        added(:wall, "ours", "floor", at_most: 1.3),
        added(:wall, "ours", "gvl-tracing", at_most: 1/15r),
        added(:cpu, "ours", "gvl-tracing", at_most: 1/8r),
        target("`stop`", at_most: 50, unit: "ms") { |round| round["ours"].stop_time * 1e3 },
        nothing_lost,
        all_in_file,
        added(:wall, "ours_monitor", "gvltools", at_most: 1.5),
        added(:cpu, "ours_monitor", "gvltools", at_most: 1.5),
        target("Wall time, ours_loaded / untraced", at_most: 1.02) { |round| round.ratio(:wall, "ours_loaded", "untraced") }
      ]
    end

    private

    def writes = scaled(300_000)

    def added(clock, contender, other, at_most:)
      description = "#{(clock == :cpu) ? "CPU" : "Wall"} time added, #{contender} / #{other}"
      target(description, at_most:) { |round| round.added_ratio(clock, contender, other) }
    end

    def all_in_file
      target("Transitions in the file differ from those made, in the worst round", at_most: 1, unit: "%", judge: :max) do |round|
        (round["ours"].transitions - operations).abs * 100.0 / operations
      end
    end
  end
end
