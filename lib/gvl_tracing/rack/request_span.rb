# frozen_string_literal: true

module GvlTracing
  module Rack
    # One request's span. Nothing that the client wrote goes into it, except a known method and the queue time.
    class RequestSpan
      ENV_KEY = "gvl_tracing.request"
      AWAITING_CLOSE = :gvl_tracing_request_awaiting_close
      UNROUTED = "(unrouted request)"
      METHODS = %w[GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE].to_h { |method| [method, method] }.freeze

      class << self
        # Nil while nothing records, and for a request that has its span already.
        def open(env)
          close_abandoned
          return if !Native.spans_wanted?(UNROUTED, nil) || env[ENV_KEY]&.open?

          env[ENV_KEY] = new(env)
        end

        # A body that is never closed would stay open around all the later requests of its fiber.
        def close_abandoned = Thread.current[AWAITING_CLOSE]&.close
      end

      attr_reader :span, :queue_time

      def initialize(env)
        @queue_time = QueueTime.of(env)
        attributes = {span_kind: "request", method: METHODS.fetch(env["REQUEST_METHOD"], "OTHER")} #: span_attributes
        attributes[:queue_time] = queue_time if queue_time
        @named = false
        @open = true
        @span = Native.open_span(UNROUTED, OpenTelemetryIds.add_to(attributes))
      end

      def open? = @open

      # The first name stands, since an error page is served by a second controller.
      def name_after_controller(controller)
        span.name = "#{controller.class.name}##{controller.action_name}" unless @named
        @named = true
      end

      def name_finally(env, chosen)
        controller = env["action_controller.instance"]
        if (name = chosen || env["sinatra.route"])
          span.name = name
        elsif controller
          name_after_controller(controller)
        end
      end

      def lasting_until_closed(body)
        RequestSpan.close_abandoned
        Thread.current[AWAITING_CLOSE] = self
        ::Rack::BodyProxy.new(body) { close }
      end

      # Any thread may call it, and more than once.
      def close(raised: false)
        @open = false
        Native.close_span(span, raised)
      end
    end
    private_constant :RequestSpan
  end
end
