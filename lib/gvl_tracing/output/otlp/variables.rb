# frozen_string_literal: true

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
  end
end
