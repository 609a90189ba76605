# frozen_string_literal: true

module GvlTracing
  # The system's clocks. A test helper may freeze or move Ruby's, so the gem never reads those.
  module Clock
    # The monotonic clock, which all origins and deadlines are on.
    def self.nanoseconds = Native.monotonic_nanoseconds

    def self.seconds = nanoseconds / 1e9

    def self.unix_nanoseconds = Native.unix_nanoseconds

    def self.unix_seconds = unix_nanoseconds / 1e9
  end
end
