# frozen_string_literal: true

module GvlTracing
  module Rack
    # How long a request waited between the proxy and the application, by the proxy's X-Request-Start header.
    module QueueTime
      # Proxies count from 1970 in seconds, milliseconds, microseconds or nanoseconds. Ten digits are the seconds.
      STAMP = /\A(?:t=)?(\d{10})(?:\.(\d{1,9})|((?:\d{3}){0,3})(?:\.\d{1,9})?)(?:\z|[ ,])/n

      # The proxy's clock may be a little ahead. Anything further off is no time in a queue.
      PLAUSIBLE = (-1.0..3600.0)

      # Seconds, or nil. The time that Puma spent receiving a slow client's upload does not count.
      def self.of(env)
        header = env["HTTP_X_REQUEST_START"] or return
        stamp = STAMP.match(header.b) or return

        queued = Clock.unix_seconds - "#{stamp[1]}.#{stamp[2] || stamp[3]}".to_f
        upload_ms = env["puma.request_body_wait"].to_f #: Float
        [queued - upload_ms / 1000, 0.0].max if PLAUSIBLE.cover?(queued)
      end
    end
    private_constant :QueueTime
  end
end
