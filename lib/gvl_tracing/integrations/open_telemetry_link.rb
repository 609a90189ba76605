# frozen_string_literal: true

require_relative "../runtime/open_telemetry_ids"
require_relative "open_telemetry_waits"

module GvlTracing
  # Gives a request's or job's span the ids of the span that OpenTelemetry's instrumentation makes for the same work,
  # and gives that span our waits.
  #
  # Either may begin first. If OpenTelemetry's does, it is current as ours opens, and ours has its ids from the start.
  # Otherwise the link waits in a fiber-local variable, and a span processor tells it when OpenTelemetry's begins.
  class OpenTelemetryLink
    CURRENT = :gvl_tracing_open_telemetry_link

    # The names of the instrumentations' tracers.
    RACK = "OpenTelemetry::Instrumentation::Rack"
    SIDEKIQ = "OpenTelemetry::Instrumentation::Sidekiq"
    ACTIVE_JOB = "OpenTelemetry::Instrumentation::ActiveJob"

    # The same tracers make spans of other kinds, as for enqueueing.
    KINDS = %i[server consumer].freeze

    # The SDK's interface for span processors. It keeps no OpenTelemetry span.
    module Processor
      SUCCESS = 0

      @providers = ObjectSpace::WeakMap.new

      class << self
        # The program may set its provider at any time, so each request and job comes here. Two threads may both add
        # the processor, which does no harm.
        def install
          provider = ::OpenTelemetry.tracer_provider
          return if @providers.key?(provider)

          provider.add_span_processor(self) if provider.respond_to?(:add_span_processor)
          @providers[provider] = true
        end

        def on_start(otel_span, _parent_context)
          link = Thread.current[CURRENT] or return
          Guard.protect("reading OpenTelemetry's ids") { link.offer(otel_span) }
        end

        def on_finish(_otel_span) = nil

        def force_flush(timeout: nil) = SUCCESS

        def shutdown(timeout: nil) = SUCCESS
      end
    end

    # Links `span` to the first span that the tracer of that name makes for the block's work. Returns the block's value.
    def self.around(span, tracer_name)
      return yield unless OpenTelemetryIds.available?

      thread = Thread.current
      outer = thread[CURRENT]
      link = new(span, tracer_name)
      Guard.protect("reading OpenTelemetry's ids") { link.prepare(outer) }
      begin
        thread[CURRENT] = link
        yield
      ensure
        thread[CURRENT] = outer # No call comes before this one, so no interrupt can.
      end
    end

    # OpenTelemetry's span's id, once it is known.
    attr_reader :span_id

    def initialize(span, tracer_name)
      @span = span
      @tracer_name = tracer_name
      @span_id = nil
    end

    # `outer` is the link of the request or job that this one runs within, if any.
    def prepare(outer)
      Processor.install
      return if @tracer_name == ACTIVE_JOB # Its span always begins within ours.

      current = ::OpenTelemetry::Trace.current_span
      return unless counterpart?(current)

      adopt(current) unless current.context.span_id == outer&.span_id
    end

    # The ids are recorded at once, so that an interval or a dump which ends before the span does has them too.
    def offer(otel_span)
      return if span_id || !counterpart?(otel_span)

      adopt(otel_span)
      OpenTelemetryIds.of(otel_span)&.each { |key, id| @span[key] = id }
      Spans.record_attributes(@span)
    end

    private

    def adopt(otel_span)
      @span_id = otel_span.context.span_id
      OpenTelemetryWaits.link(@span, otel_span)
    end

    # A span that is not sampled has no scope.
    def counterpart?(otel_span)
      return false unless otel_span.respond_to?(:instrumentation_scope)

      KINDS.include?(otel_span.kind) && otel_span.instrumentation_scope&.name == @tracer_name
    end
  end
end
