# frozen_string_literal: true

require "rack/body_proxy"

require_relative "../gvl-tracing"
require_relative "guard"
require_relative "rack/queue_time"
require_relative "rack/request_span"
require_relative "rack/server_timing"

module GvlTracing
  # Spans for the requests of any Rack 2 or Rack 3 application.
  module Rack
    # Makes each request a span, which lasts until the response's body is closed. It starts no recording, and only
    # passes requests on while nothing records.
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
        request = RequestSpan.open(env) or return @app.call(env)

        begin
          status, headers, body = respond(request, env)
          return [status, headers, body] if status == -1 # The answer comes later, and Puma insists on no headers and `[]`.

          headers = @server_timing&.add(headers, request, env) || headers
          response = [status, headers, request.lasting_until_closed(body)] #: response
        rescue Exception # standard:disable Lint/RescueException -- It is raised again.
          request.close(raised: true)
          raise
        ensure
          request.close unless response
        end
      end

      private

      def respond(request, env)
        response = @app.call(env)
        request.span[:status] = response[0]
        response
      ensure
        Guard.protect("naming a request") { request.name_finally(env, @namer&.call(env)) }
      end
    end
  end
end
