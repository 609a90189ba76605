# frozen_string_literal: true

require "uri"

module GvlTracing
  module OTLP
    # OpenTelemetry's standard environment variables. An empty one counts as unset.
    module Variables
      class << self
        # OTEL_EXPORTER_OTLP_PROFILES_<name>, else OTEL_EXPORTER_OTLP_<name>: which of them is set.
        def exporter_variable(name) = exporter_variables(name).first

        def exporter_variables(name)
          ["OTEL_EXPORTER_OTLP_PROFILES_#{name}", "OTEL_EXPORTER_OTLP_#{name}"].select { |variable| self[variable] }
        end

        def resource_attributes
          service = self["OTEL_SERVICE_NAME"]
          given_attributes.merge(service ? {"service.name" => service} : {})
        end

        def [](variable)
          value = ENV.fetch(variable, "").dup.force_encoding(Encoding::UTF_8).scrub.strip
          value unless value.empty?
        end

        # From `key=value,key=value`, percent-encoded. The text may hold secrets, so an error gives only the place.
        def pairs(variable)
          self[variable].to_s.split(",").reject { |entry| entry.strip.empty? }.each_with_index.to_h do |entry, index|
            key, equals, value = entry.partition("=").map(&:strip)
            raise Error, "#{variable}: entry #{index + 1} is not of the form key=value" if key == "" || equals == ""

            [unescape(key.to_s), unescape(value.to_s)]
          end
        end

        def unescape(text) = text.b.gsub(/%\h\h/) { |escape| escape[1, 2].to_s.hex.chr }.force_encoding(Encoding::UTF_8)

        private

        # The specification asks that a malformed value be reported and discarded.
        def given_attributes
          pairs("OTEL_RESOURCE_ATTRIBUTES")
        rescue Error => error
          Warnings.say "#{error.message}; the variable is ignored"
          {}
        end
      end
    end

    # Where and how to send, as OpenTelemetry's exporter specification configures it. Everything is checked at once,
    # before a trace is read. No message holds a header's value, a password or a URL's query.
    class Endpoint
      PATH = "/v1development/profiles"
      DEFAULT_TIMEOUT_MS = 10_000
      LONGEST_TIMEOUT_MS = 2**31 - 1
      HEADER_NAME = /\A[\w!#$%&'*+.^`|~-]+\z/
      HEADER_VALUE = /\A[\t\x20-\x7e]*\z/

      attr_reader :uri, :headers, :timeout, :tls

      # A URL without a path gets the standard one.
      def self.at(url)
        uri = parse(url, "--endpoint")
        uri.path = PATH if ["", "/"].include?(uri.path.to_s)
        new(uri)
      end

      def self.from_environment
        variable = Variables.exporter_variable("ENDPOINT") or
          raise Error, "set OTEL_EXPORTER_OTLP_ENDPOINT, or use --endpoint URL"
        uri = parse(Variables[variable].to_s, variable)
        uri.path = uri.path.to_s.chomp("/") + PATH unless variable.include?("PROFILES")
        new(uri)
      end

      def self.parse(url, source)
        uri = URI.parse(url)
        raise URI::InvalidURIError unless uri.is_a?(URI::HTTP)
        raise URI::InvalidURIError if uri.host.to_s.empty? || !uri.port.to_i.between?(1, 65_535)

        uri
      rescue URI::InvalidURIError
        raise Error, "#{source} must be an http:// or https:// URL", cause: nil
      end
      private_class_method :new, :parse

      def initialize(uri)
        @uri = uri
        setting("PROTOCOL", %r{\Ahttp/protobuf\z}i, "http/protobuf, the only protocol that this command speaks")
        @gzip = setting("COMPRESSION", /\A(gzip|none)\z/i, "gzip or none")&.downcase == "gzip"
        @timeout = timeout_ms / 1000.0
        @headers = credentials.merge(configured_headers)
        @tls = (uri.scheme == "https") ? tls_options : {}
      end

      def gzip? = @gzip

      def to_s = "#{uri.scheme}://#{uri.host}:#{uri.port}#{uri.path}"

      def inspect = "#<#{self.class} #{self}>"

      # For a server's words, which may repeat a header, or only the token after its `Bearer`.
      def redact(text)
        secrets = [*headers.values.flat_map { |value| [value, value.split.last] }, password, uri.query].compact
        text.b.gsub(Regexp.union(secrets.reject(&:empty?).map(&:b).sort_by { |secret| -secret.size }), "[hidden]")
      end

      private

      # The specification asks that a value that is not understood be reported, and then treated as unset.
      def setting(name, pattern, expected)
        Variables.exporter_variables(name).each do |variable|
          value = Variables[variable].to_s
          return value if value.match?(pattern)

          Warnings.say "#{variable} must be #{expected}, not #{value.inspect}; the variable is ignored"
        end
        nil
      end

      # To the specification, zero means no limit.
      def timeout_ms
        given = setting("TIMEOUT", /\A\d+\z/, "a number of milliseconds") or return DEFAULT_TIMEOUT_MS
        given.to_i.clamp(0, LONGEST_TIMEOUT_MS).nonzero? || LONGEST_TIMEOUT_MS
      end

      def password = uri.password&.then { |escaped| Variables.unescape(escaped) }

      def credentials
        user = uri.user or return {}
        {"authorization" => "Basic #{["#{Variables.unescape(user)}:#{password}"].pack("m0")}"}
      end

      def configured_headers
        variable = Variables.exporter_variable("HEADERS") or return {}
        Variables.pairs(variable).each_with_index.to_h do |(name, value), index|
          next [name.downcase, value] if name.b.match?(HEADER_NAME) && value.b.match?(HEADER_VALUE)

          raise Error, "#{variable}: entry #{index + 1} has a character that HTTP does not allow"
        end
      end

      # As Net::HTTP.start takes them.
      def tls_options
        require "openssl"
        authorities = pem("CERTIFICATE") { |text| OpenSSL::X509::Certificate.load(text) }
        client, *chain = pem("CLIENT_CERTIFICATE") { |text| OpenSSL::X509::Certificate.load(text) }
        key = pem("CLIENT_KEY") { |text| OpenSSL::PKey.read(text, "") } # With a passphrase, it never prompts.
        store = authorities&.each_with_object(OpenSSL::X509::Store.new) { |cert, trusted| trusted.add_cert(cert) }
        {use_ssl: true, cert_store: store, cert: client, extra_chain_cert: chain, key:}.compact
      end

      def pem(name)
        variable = Variables.exporter_variable(name) or return
        yield File.binread(Variables[variable].to_s)
      rescue OpenSSL::OpenSSLError, SystemCallError => error
        raise Error, "#{variable}: #{error.message}"
      end
    end
  end
end
