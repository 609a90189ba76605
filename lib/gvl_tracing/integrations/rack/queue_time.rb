# frozen_string_literal: true

require_relative "../../runtime/request_age"

module GvlTracing
  module Rack
    # How long a request waited before the application got it: since the proxy's X-Request-Start header, or without a
    # usable one, since it reached Puma's socket.
    class QueueTime
      # How far ahead a proxy's clock may be. It is more than the socket's rounding.
      TOLERATED_SKEW = 0.025
      LONGEST = 3600.0

      # Nil if it is not known.
      attr_reader :seconds

      # Why the header was not used, if there is one. Reports know these texts.
      attr_reader :problem

      def initialize(env)
        @problem = nil
        @seconds = socket_wait(env["puma.socket"])
        header = env["HTTP_X_REQUEST_START"]
        use_header(header, env) if header
      end

      private

      # A proxy stamps a request before it sends it, so a true stamp is at least as old as the socket says.
      def use_header(header, env)
        age = RequestAge.by_header(header.to_s)
        if age.nil?
          @problem = "malformed"
        elsif age < (@seconds || 0.0) - TOLERATED_SKEW
          @problem = "in the future"
        elsif age > LONGEST
          @problem = "over an hour old"
        else
          @seconds = [age - upload_seconds(env), 0.0].max
        end
      end

      # A TLS socket has a TCP socket under it.
      def socket_wait(socket)
        RequestAge.by_socket(socket.to_io) if socket.respond_to?(:to_io)
      rescue Own[IOError]
        nil
      end

      # The time that Puma spent receiving a slow client's upload is no time in a queue. Puma gives a figure without
      # an upload too, which is then only its own delay.
      def upload_seconds(env) = env["CONTENT_LENGTH"].to_i.positive? ? env["puma.request_body_wait"].to_f / 1000 : 0.0
    end
    private_constant :QueueTime
  end
end
