# frozen_string_literal: true

module GvlTracing
  # The system's clocks. A test helper may freeze or move Ruby's, so the gem never reads those.
  module Clock
    # The monotonic clock, which all origins and deadlines are on.
    def self.nanoseconds = Native.monotonic_nanoseconds

    def self.seconds = nanoseconds / 1e9

    def self.unix_nanoseconds = Native.unix_nanoseconds

    def self.unix_seconds = unix_nanoseconds / 1e9

    # The seconds since a proxy wrote this X-Request-Start header. Nil if it is malformed.
    def self.age_of_stamp(header) = Native.stamp_age(header)

    # The seconds since a TCP socket last received bytes, to within some milliseconds. Nil unless Linux tells.
    def self.since_last_bytes(io) = (Native.socket_wait(io.fileno) if io.is_a?(IO))
  end
end
