# frozen_string_literal: true

require_relative "../gvl-tracing"
require_relative "integrations/job_span"

module GvlTracing
  # Spans for Sidekiq's jobs.
  module Sidekiq
    # A server middleware that makes each job a span, named after its class. It starts no recording.
    #
    # @example
    #   Sidekiq.configure_server do |config|
    #     config.server_middleware { |chain| chain.prepend GvlTracing::Sidekiq::Middleware }
    #   end
    class Middleware
      # @param job [Object] the instance that will perform
      # @param payload [Hash]
      # @param queue [String]
      # @return the block's value
      def call(job, payload, queue, &)
        name = (payload["wrapped"] || job.class).to_s
        enqueued_at = seconds(payload["enqueued_at"])
        jid = payload["jid"]
        JobSpan.around(name, provider_id: jid, job_id: jid, queue:, threads:, enqueued_at:,
          tracer_name: OpenTelemetryLink::SIDEKIQ, &)
      end

      private

      # Of all capsules together. Sidekiq has this configuration from version 7.
      def threads
        return unless defined?(::Sidekiq.default_configuration)

        ::Sidekiq.default_configuration.total_concurrency.nonzero?
      end

      # Sidekiq 8 writes milliseconds. Earlier versions write seconds, and their clients in other languages whole ones.
      def seconds(stamp)
        return unless stamp.is_a?(Integer) || stamp.is_a?(Float)

        (stamp > 1e11) ? stamp / 1000.0 : stamp.to_f
      end
    end
  end
end
