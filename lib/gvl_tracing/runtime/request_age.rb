# frozen_string_literal: true

module GvlTracing
  # The two signs of how long ago a request was sent.
  module RequestAge
    # The seconds since a proxy wrote this X-Request-Start header. Nil if it is malformed.
    def self.by_header(header) = Native.stamp_age(header)

    # The seconds since a TCP socket last received bytes, to within some milliseconds. Nil unless Linux tells.
    def self.by_socket(io) = (Native.socket_wait(io.fileno) if io.is_a?(IO))
  end
end
