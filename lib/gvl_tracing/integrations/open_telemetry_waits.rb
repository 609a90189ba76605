# frozen_string_literal: true

module GvlTracing
  # Gives an OpenTelemetry span, as it finishes, what one of the gem's spans has waited for since the two were linked.
  # Either may end first.
  class OpenTelemetryWaits
    ATTRIBUTES = {
      gvl: "gvl_tracing.gvl_wait_ms", lock: "gvl_tracing.lock_wait_ms", pool: "gvl_tracing.pool_wait_ms", gc: "gvl_tracing.gc_ms"
    }.freeze

    # For the SDK's Span. A span processor cannot set attributes: `on_finish` comes after they are frozen, and
    # `on_finishing` under the Mutex that setting them takes.
    module Finishing
      def finish(...)
        @gvl_tracing_waits&.add_to(self)
        gvl_tracing_finish(...)
      end
    end

    class << self
      def link(span, otel_span)
        before = Spans.waits(span) or return
        owner = ::OpenTelemetry::SDK::Trace::Span
        Patches.new(owner, Finishing).install_once unless owner.private_method_defined?(:gvl_tracing_finish)
        otel_span.instance_variable_set(:@gvl_tracing_waits, new(span, before))
      end
    end

    def initialize(span, before)
      @span = span
      @before = before
    end

    # OpenTelemetry's span then lets go of the gem's. What was not measured is left out.
    def add_to(otel_span)
      otel_span.instance_variable_set(:@gvl_tracing_waits, nil)
      Guard.protect("adding to OpenTelemetry's span") do
        attributes = {} #: Hash[String, Numeric]
        Spans.waits(@span)&.each do |part, seconds|
          before = @before[part]
          attributes[ATTRIBUTES.fetch(part)] = ([seconds - before, 0.0].max * 1000).round(3) if seconds && before
        end
        otel_span.add_attributes(attributes)
      end
    end
  end
end
