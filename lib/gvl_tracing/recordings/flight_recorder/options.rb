# frozen_string_literal: true

module GvlTracing
  class FlightRecorder < Recording
    # A flight recorder's limits, checked.
    class Options
      TRIGGERS = %i[wait hold span].freeze
      WINDOW = 30
      MAX_BYTES = 16 * 1024 * 1024
      MAX_FILES = 20
      COOLDOWN = 60
      LONGEST = 365 * 24 * 3600

      def initialize(window: WINDOW, max_bytes: MAX_BYTES, max_files: MAX_FILES, cooldown: COOLDOWN, dump_on: {})
        @window = Check.seconds(:window, window, 0.001..LONGEST)
        @max_bytes = Check.integer(:max_bytes, max_bytes, 4096..1024**4)
        @max_files = Check.integer(:max_files, max_files, 1..10_000)
        @cooldown = Check.seconds(:cooldown, cooldown, 0..LONGEST)
        Check.refuse(:dump_on, dump_on, "a Hash with any of wait:, hold: and span:") unless dump_on.is_a?(Hash) && (dump_on.keys - TRIGGERS).empty?
        @limits = TRIGGERS.to_h { |name| [name, dump_on[name].nil? ? 0 : Check.seconds(:"dump_on[:#{name}]", dump_on[name], 0.000001..LONGEST)] }
      end

      def to_native = {window: @window, max_bytes: @max_bytes, max_files: @max_files, cooldown: @cooldown, **@limits}
    end
  end
end
