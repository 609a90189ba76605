# frozen_string_literal: true

require "net/http"
require "time"
require "timeout"
require "zlib"
require_relative "../protobuf"
require_relative "../../support/terminal"
require_relative "endpoint"

module GvlTracing
  module OTLP
    # Sends one request by OTLP/HTTP. The endpoint's timeout bounds it all: connecting, every attempt, every pause.
    # Redirects are not followed, since they would take the headers elsewhere.
    class Client
      CONTENT_TYPE = "application/x-protobuf"
      RETRYABLE_STATUSES = %w[429 502 503 504].freeze
      CONNECTION_ERRORS = [SystemCallError, SocketError, IOError].freeze
      FIRST_PAUSE_SECONDS = 0.5
      JITTER = 0.5..1.0
      # How OpenSSL 3 and OpenSSL 1.1 say that the server hung up. Other TLS errors would only recur.
      TLS_DISCONNECT = /unexpected eof|SYSCALL/i
      MAX_REQUEST_BYTES = 64 << 20 # Before compression.
      MAX_REPLY_BYTES = 4 << 20
      MAX_MESSAGE_COLUMNS = 300

      RESPONSE = Protobuf::Message.new(partial_success: 1) # ExportProfilesServiceResponse
      PARTIAL_SUCCESS = Protobuf::Message.new(rejected_profiles: 1, error_message: 2)
      STATUS = Protobuf::Message.new(message: 2) # google.rpc.Status

      # The attempt failed in a way that may pass.
      class Transient < StandardError
        attr_reader :retry_after

        def initialize(message, retry_after = 0.0)
          super(message)
          @retry_after = retry_after
        end
      end

      def initialize(endpoint)
        @endpoint = endpoint
      end

      # @return [String, nil] the server's warning
      # @raise [Error] unless the server accepted everything
      def deliver(payload)
        give_up "the request is larger than #{MAX_REQUEST_BYTES >> 20} MiB" if payload.bytesize > MAX_REQUEST_BYTES

        request = request_for(payload)
        deadline = Clock.seconds + @endpoint.timeout
        attempts = 0
        begin
          attempts += 1
          attempt(request, deadline)
        rescue Transient => failure
          pause = [failure.retry_after, FIRST_PAUSE_SECONDS * (1 << attempts - 1) * Random.rand(JITTER)].max
          too_late = Clock.seconds + pause >= deadline
          give_up "#{failure.message}; gave up after attempt #{attempts}, to keep within #{limit}" if too_late
          sleep pause
          retry
        end
      end

      private

      def request_for(payload)
        headers = {"user-agent" => "gvl-timeline/#{VERSION}", **@endpoint.headers, "content-type" => CONTENT_TYPE}
        headers["content-encoding"] = "gzip" if @endpoint.gzip?
        body = @endpoint.gzip? ? Zlib.gzip(payload) : payload
        Net::HTTP::Post.new(@endpoint.uri.request_uri, headers).tap { |post| post.body = body }
      end

      def attempt(request, deadline)
        # Net::HTTP's own timeouts are for each read, so a server that trickles would outlast them.
        reply, body = Timeout.timeout([deadline - Clock.seconds, 0.001].max) { exchange(request) }
        return accepted(reply, body) if reply.is_a?(Net::HTTPSuccess)

        problem = ["HTTP #{reply.code}", explanation(reply, body)].reject(&:empty?).join(": ")
        RETRYABLE_STATUSES.include?(reply.code) ? raise(Transient.new(problem, retry_after(reply))) : give_up(problem)
      rescue Timeout::Error
        give_up "no answer within #{limit}"
      rescue *CONNECTION_ERRORS => error
        raise Transient, error.message.sub(/\AFailed to open TCP connection to \S+ \((.*)\)\z/, '\1')
      rescue Net::HTTPBadResponse, Net::HTTPHeaderSyntaxError, Net::ProtocolError, Zlib::Error
        give_up "the answer is not HTTP/1.1; a collector takes that on port 4318, and gRPC on 4317"
      rescue *(OpenSSL::OpenSSLError if @endpoint.tls.any?) => error
        error.message.match?(TLS_DISCONNECT) ? raise(Transient, error.message) : give_up(error.message)
      end

      def exchange(request)
        body = "".b
        options = {open_timeout: nil, read_timeout: nil, write_timeout: nil, **@endpoint.tls}
        reply = Net::HTTP.start(@endpoint.uri.hostname.to_s, @endpoint.uri.port, **options) do |http|
          http.request(request) do |response|
            response.read_body { give_up "the answer is too long" if (body << _1.b).bytesize > MAX_REPLY_BYTES }
          end
        end
        [reply, body]
      end

      # A partial success must not be sent again.
      def accepted(reply, body)
        give_up "the answer is a web page, not OTLP" if reply.content_type == "text/html" && !body.empty?
        return unless protobuf?(reply)

        partial = PARTIAL_SUCCESS.decode(RESPONSE.decode(body)[:partial_success].to_s)
        rejected, message = partial[:rejected_profiles], partial[:error_message].to_s
        if rejected.is_a?(Integer) && rejected.positive?
          give_up "the server rejected #{rejected} of the profiles: #{quote(message)}"
        end
        quote(message) unless message.empty?
      rescue Protobuf::Malformed
        give_up "the answer is not OTLP"
      end

      # The status's message, or whatever a proxy says in plain text.
      def explanation(reply, body)
        return quote(STATUS.decode(body)[:message].to_s) if protobuf?(reply)

        quote((reply.content_type == "text/html" || body.empty?) ? reply.message.to_s : body)
      rescue Protobuf::Malformed
        ""
      end

      def protobuf?(reply) = reply.content_type == CONTENT_TYPE

      # Seconds, or a date.
      def retry_after(reply)
        value = reply["retry-after"].to_s
        value.match?(/\A\d+\z/) ? value.to_f : Time.httpdate(value) - Time.now
      rescue ArgumentError
        0.0
      end

      def quote(text) = Terminal.fit(@endpoint.redact(text).strip, MAX_MESSAGE_COLUMNS)

      def limit = "#{format("%g", @endpoint.timeout)} s (OTEL_EXPORTER_OTLP_TIMEOUT)"

      def give_up(problem) = raise(Error, "cannot send to #{@endpoint}: #{problem}")
    end
  end
end
