# frozen_string_literal: true

require "socket"

module GvlTracing
  module Rack
    # How long ago a TCP connection's last bytes arrived. Linux notes that moment whether or not the connection has been
    # accepted, so for a request it covers the listen backlog and the server's own queue.
    module SocketWait
      # Of `tcpi_last_data_recv`, in milliseconds, in Linux's `struct tcp_info`. Other systems lay that out differently.
      OFFSET = 52

      # The kernel counts in ticks, of 1 to 10 ms, as its coarse clock does. Nil on other systems.
      TICK_MS = (Process.clock_getres(Process::CLOCK_MONOTONIC_COARSE, :float_millisecond).ceil if RUBY_PLATFORM.include?("linux"))

      # Nil for anything but an open TCP socket, or a TLS socket over one. It is right to within a tick. A count of one
      # tick gives 0, since a tick may fall between any two moments.
      def self.seconds(socket)
        tick_ms = TICK_MS
        return unless tick_ms && socket.respond_to?(:to_io)

        io = socket.to_io
        return unless io.is_a?(TCPSocket)

        info = io.getsockopt(Socket::IPPROTO_TCP, Socket::TCP_INFO) #: untyped
        milliseconds = info.data.unpack1("L", offset: OFFSET)
        return unless milliseconds.is_a?(Integer)

        (milliseconds > tick_ms) ? milliseconds / 1000.0 : 0.0
      rescue Own[SystemCallError, IOError, ArgumentError]
        nil
      end
    end
    private_constant :SocketWait
  end
end
