# frozen_string_literal: true

require_relative "trace_source"

module GvlTracing
  # Joins traces into one, a chunk of each at a time.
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

    NANOSECONDS = 1_000_000_000
    MAX_GARBAGE_BYTES = 4 * 1024 * 1024
    SPARE_FILES = 32

    # For a command. All inputs are open at once, and a shell's soft limit may be as low as 256.
    def self.allow_open_files(inputs)
      soft, hard = Process.getrlimit(:NOFILE)
      Process.setrlimit(:NOFILE, [inputs + SPARE_FILES, hard].min, hard) if soft < inputs + SPARE_FILES
    end

    # `inputs` are TraceSources. `from` and `to` are seconds on the merged clock.
    def initialize(inputs, from: nil, to: nil)
      @inputs = inputs
      @from = from && (from * NANOSECONDS).round
      @to = to && (to * NANOSECONDS).round
      @warnings = []
      @garbage_bytes = 0
    end

    # Yields the number of bytes read so far. Returns the warnings.
    def write(io)
      merger = Native::Merger.create(placed_inputs, @from, @to)
      bytes_read = 0
      while (need = merger.advance)
        pass_on(merger.take_output, io)
        bytes_read += feed(merger, @inputs.fetch(need)) if need.is_a?(Integer)
        yield bytes_read if block_given?
      end
      pass_on(merger.take_output, io)
      raise Error, "the traces have nothing between --from and --to" unless merger.output?

      @warnings
    end

    private

    # For each input: its offset on the merged clock, its first pid, and a suffix for the names of its processes.
    def placed_inputs
      processes = @inputs.map(&:first_process)
      hosts = processes.map { |process| process&.dig(:metadata, :host)&.to_s }
      several_hosts = hosts.compact.uniq.size > 1
      Clock.new(processes).offsets.map.with_index do |offset, index|
        if offset.nil? && @inputs.size > 1
          name = @inputs.fetch(index).name
          @warnings << "#{name}: it does not say when it was recorded, so it starts at the beginning"
        end
        suffix = (several_hosts && hosts[index]) ? " on #{hosts[index]}" : ""
        {offset: offset || 0, first_pid: processes[index]&.fetch(:pid) || 0, name_suffix: suffix}
      end
    end

    # IO#write keeps a string's bytes until the next collection, even if the string is reused or cleared. Left to
    # itself, Ruby would let that double the memory that a merge needs.
    def pass_on(output, io)
      @garbage_bytes += io.write(output)
      return if @garbage_bytes < MAX_GARBAGE_BYTES

      GC.start(full_mark: false)
      @garbage_bytes = 0
    end

    def feed(merger, input)
      chunk = input.read
      return chunk.bytesize if chunk && merger.feed(chunk)

      warnings = input.check(merger.finish)[:warnings]
      @warnings.concat(warnings.map { |warning| "#{input.name}: #{warning}" })
      0
    end
  end
end
