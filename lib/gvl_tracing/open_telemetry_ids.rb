# frozen_string_literal: true

module GvlTracing
  # Ties a span to OpenTelemetry's current one, if the program has loaded that gem.
  module OpenTelemetryIds
    # `attributes`, with `trace_id` and `span_id` unless they are given already.
    def self.add_to(attributes)
      return attributes unless defined?(::OpenTelemetry::Trace)
      return attributes if attributes && (attributes.key?(:trace_id) || attributes.key?("trace_id"))

      context = ::OpenTelemetry::Trace.current_span.context # steep:ignore UnknownConstant
      context.valid? ? {trace_id: context.hex_trace_id, span_id: context.hex_span_id, **attributes.to_h} : attributes
    rescue
      attributes # OpenTelemetry raises outside the main Ractor, and a span must not.
    end
  end
  private_constant :OpenTelemetryIds
end
