# frozen_string_literal: true

require_relative "event_spans"
require_relative "open_telemetry_link"

module GvlTracing
  # One job's span. Its arguments stay out of it.
  module JobSpan
    CURRENT = :gvl_tracing_job

    Running = Struct.new(:provider_id, :span)

    class << self
      # When Sidekiq runs an Active Job, both come here for the same job, and the outer span serves. It then takes the
      # ids of OpenTelemetry's span for the Active Job, since the job's queries and calls are in that trace.
      #
      # `provider_id` is the id that the queue gave the job, by which the two are matched. `details` are the span's
      # `job_id`, `queue` and `threads`, of which any may be nil.
      def around(name, provider_id:, enqueued_at:, tracer_name:, **details, &job)
        running = Thread.current[CURRENT]
        if provider_id && running&.provider_id == provider_id
          running.span[:active_job_id] = details[:job_id] unless details[:job_id] == provider_id
          return OpenTelemetryLink.around(running.span, tracer_name, &job)
        end
        return yield unless Spans.wanted?(name)

        EventSpans.closing_after do
          GvlTracing.span(name, attributes: attributes(details, enqueued_at)) do |span|
            as_current(Running.new(provider_id, span)) { OpenTelemetryLink.around(span, tracer_name, &job) }
          end
        end
      end

      private

      def attributes(details, enqueued_at)
        attributes = {span_kind: "job", **details.compact} #: span_attributes
        attributes[:queue_time] = [Clock.unix_seconds - enqueued_at, 0.0].max if enqueued_at
        attributes
      end

      def as_current(running)
        thread = Thread.current
        outer = thread[CURRENT]
        begin
          thread[CURRENT] = running
          yield
        ensure
          thread[CURRENT] = outer # No call comes before this one, so no interrupt can.
        end
      end
    end
  end
end
