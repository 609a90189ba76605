# frozen_string_literal: true

module GvlTracing
  # Ties a span to OpenTelemetry's current one, if the program has loaded that gem.
  module OpenTelemetryIds
    class << self
      # OpenTelemetry raises outside the main Ractor.
      def available? = defined?(::OpenTelemetry::Trace) && Ractor.current.equal?(Ractor.main)

      # `attributes`, with `trace_id` and `span_id` unless they are given already.
      def add_to(attributes)
        return attributes unless available?
        return attributes if attributes && (attributes.key?(:trace_id) || attributes.key?("trace_id"))

        ids = Guard.protect("reading OpenTelemetry's ids") { of(::OpenTelemetry::Trace.current_span) }
        ids ? ids.merge(attributes.to_h) : attributes
      end

      # The ids of an OpenTelemetry span, as attributes. Nil if it has none.
      def of(otel_span)
        context = otel_span.context
        {trace_id: context.hex_trace_id, span_id: context.hex_span_id} if context.valid?
      end
    end

    Native.decorate_spans(self, :OpenTelemetry)
  end
end
