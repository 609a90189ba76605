# frozen_string_literal: true

require_relative "queue_time"
require_relative "request_id"

module GvlTracing
  module Rack
    # One request's span. Nothing that the client wrote goes into it, except a known method, the queue time and an id.
    #
    # The first of these that applies closes it:
    #
    # 1. The last of the server's callbacks, if it has `rack.response_finished` or `rack.after_reply`. The body is then
    #    left alone, since a server sends a File or an Array in other ways than it does a proxy for one.
    # 2. The closing of the body.
    # 3. The middleware, if there is no body.
    #
    # The server may fail to do its part, and an interrupt may come at any point. So an open request is on its fiber's
    # stack, and the fiber's next request closes it if it has been answered. The stack holds no env and no body.
    class RequestSpan
      ENV_KEY = "gvl_tracing.request"
      STACK = :gvl_tracing_open_requests
      UNROUTED = "(unrouted request)"
      METHODS = %w[GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE].to_h { |method| [method, method] }.freeze

      class << self
        # False while nothing records, and for a request that has its span already.
        def wanted?(env) = Spans.wanted?(UNROUTED) && !env[ENV_KEY]&.open?

        # A request that has not been answered is making this one, and stays open.
        def close_abandoned
          stack = Thread.current[STACK] or return
          while (request = stack.last)&.answered
            request.close
          end
        end
      end

      attr_reader :span, :queue_time

      # Whether the middleware has been left, by a return or otherwise.
      attr_accessor :answered
      attr_writer :raised

      # The callbacks are looked for now. A list that appears later is the application's, and no server calls it.
      def initialize(env)
        @response_finished = callbacks_in(env["rack.response_finished"])
        @after_reply = callbacks_in(env["rack.after_reply"])
        @stack = (Thread.current[STACK] ||= [])
        @event_spans = EventSpans.current
        @event_depth = @event_spans.begin_scope
        @named = @identified = @answered = @raised = @body_watched = false
      end

      def open(env)
        attributes = {span_kind: "request", method: METHODS.fetch(env["REQUEST_METHOD"], "OTHER")} #: span_attributes
        threads = server_threads(env["puma.config"])
        attributes[:threads] = threads if threads
        attributes = OpenTelemetryIds.add_to(attributes) || attributes
        add_queue_time(attributes, QueueTime.new(env)) # Last, since the time from here to the opening is in no figure.
        Interrupts.deferred do
          @span = Spans.open(UNROUTED, attributes)
          @stack.push(self)
        end
        env[ENV_KEY] = self
      end

      def open? = @stack.include?(self)

      # Takes the block's id, unless it has one.
      def identify
        return if @identified

        id = yield or return
        span[:request_id] = id
        @identified = true
      end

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

      # Returns the body to send.
      def watch(body)
        return body if @response_finished || @after_reply

        @body_watched = true
        ::Rack::BodyProxy.new(body) { close }
      end

      # Rack calls `rack.response_finished` in reverse order. Puma calls `rack.after_reply` before that, in order.
      # The lists are let go, since the application's callbacks may hold the env.
      def arrange_close
        if (callbacks = @response_finished)
          callbacks.unshift(proc { close })
        elsif (callbacks = @after_reply)
          callbacks.push(proc { close })
        elsif @raised || !@body_watched
          close
        end
      ensure
        @response_finished = @after_reply = nil
      end

      # Any thread may call it, and more than once. It leaves the stack last, so that an interrupted call is repeated.
      def close
        return unless open?

        @event_spans.end_scope(@event_depth)
        Spans.close(span, raised: @raised)
        @stack.delete(self)
      end

      private

      def add_queue_time(attributes, queue)
        @queue_time = queue.seconds
        attributes[:queue_time] = queue_time if queue_time
        attributes[:queue_problem] = queue.problem if queue.problem
      end

      def server_threads(puma_config)
        threads = puma_config.options[:max_threads] if puma_config.respond_to?(:options)
        threads if threads.is_a?(Integer)
      end

      def callbacks_in(list)
        list if list.is_a?(Array) && !list.frozen?
      end
    end
    private_constant :RequestSpan
  end
end
