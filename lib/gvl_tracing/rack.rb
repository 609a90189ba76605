# frozen_string_literal: true

require "rack/body_proxy"

require_relative "../gvl-tracing"
require_relative "integrations/event_spans"
require_relative "integrations/open_telemetry_link"
require_relative "integrations/rack/request_span"
require_relative "integrations/rack/server_timing"

module GvlTracing
  # Spans for the requests of any Rack 2 or Rack 3 application.
  module Rack
    # Makes each request a span, which lasts until the server has sent the response and run its callbacks. It starts no
    # recording, and only passes requests on while nothing records.
    #
    # @example
    #   use GvlTracing::Rack::Middleware, name: ->(env) { env["my_router.pattern"] }
    class Middleware
      # @param app [#call]
      # @param name [#call, nil] is given the `env` once the application has answered, and returns the span's name, or
      #   nil for the usual one. It should return a route, never a path.
      # @param server_timing [Boolean, #call] whether responses get a `Server-Timing` header; or, given each `env`,
      #   whether that one does
      # @raise [ArgumentError] for a wrong option
      def initialize(app, name: nil, server_timing: false)
        Check.refuse(:name, name, "callable") unless name.nil? || name.respond_to?(:call)
        @app = app
        @namer = name
        @server_timing = server_timing ? ServerTiming.new(server_timing) : nil
      end

      # @param env [Hash]
      # @return [Array] the application's response
      def call(env)
        RequestSpan.close_abandoned
        return @app.call(env) unless RequestSpan.wanted?(env)

        request = RequestSpan.new(env)
        begin
          request.open(env)
          respond(request, env)
        rescue Exception # standard:disable Lint/RescueException -- It is raised again.
          request.raised = true
          raise
        ensure
          request.answered = true # First, since Ruby checks for no interrupt before or in an attribute writer.
          request.arrange_close
        end
      end

      private

      def respond(request, env)
        response = call_application(request, env)
        return response unless response.is_a?(Array) # After a hijack, the server ignores it.

        status, headers, body = response
        request.span[:status] = status
        request.identify { RequestId.of_response(headers) }
        return response if status == -1 # The answer comes later, and Puma insists on no headers and `[]`.

        sent_headers = @server_timing&.add(headers, request, env) || headers
        sent_body = request.watch(body)
        return response if sent_headers.equal?(headers) && sent_body.equal?(body)

        [status, sent_headers, sent_body]
      end

      def call_application(request, env)
        OpenTelemetryLink.around(request.span, OpenTelemetryLink::RACK) { @app.call(env) }
      ensure
        RequestSpan.close_abandoned # Those that the application itself made.
        request.identify { RequestId.of_request(env) } # Only now, since Rails' middleware makes the id.
        Guard.protect("naming a request") { request.name_finally(env, @namer&.call(env)) }
      end
    end
  end
end
