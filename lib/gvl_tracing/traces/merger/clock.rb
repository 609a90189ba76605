# frozen_string_literal: true

module GvlTracing
  class Merger
    # Puts traces on one clock, from their metadata. Those of one boot share the monotonic clock, which is exact.
    # Others have only the wall clock in common.
    class Clock
      # When one boot's clocks move further apart than this, its monotonic clock has stood still, as in a laptop's
      # sleep, or is not the same one, as in a virtual machine's copy.
      MAX_DRIFT_NS = 1_000_000_000
      PLAUSIBLE_NS = (0..4_000_000_000_000_000_000)

      # Takes the first process of each trace, or nil for a trace that has none.
      def initialize(processes)
        @boot_times = Hash.new { |times, boot_id| times[boot_id] = [] }
        @origins = processes.map { |process| origin(process[:metadata]) if process }
      end

      # How many nanoseconds after the earliest each trace began; nil for one that does not say.
      def offsets
        earliest = @origins.compact.min || 0
        @origins.map { |origin| origin && origin - earliest }
      end

      private

      def origin(metadata)
        wall, monotonic, boot_id = metadata.values_at(:origin_unix_ns, :origin_monotonic_ns, :boot_id)
        return unless wall.is_a?(Integer) && PLAUSIBLE_NS.cover?(wall)
        return wall unless monotonic.is_a?(Integer) && boot_id

        boot_time(boot_id, wall - monotonic) + monotonic
      end

      # Each trace has its own estimate of when the machine booted. The first that is close stands for the others.
      def boot_time(boot_id, estimate)
        known = @boot_times[boot_id]
        known.find { |time| (time - estimate).abs <= MAX_DRIFT_NS } || estimate.tap { known << estimate }
      end
    end
  end
end
