# frozen_string_literal: true

require_relative "../job_span"

module GvlTracing
  class Railtie < ::Rails::Railtie
    # Where spans enter Action Controller, Active Job and Sidekiq.
    module Hooks
      # Names the request before its action runs, so that the action lies in one slice of the trace.
      module Controller
        private

        def process_action(...)
          request&.get_header("gvl_tracing.request")&.name_after_controller(self)
          super
        end
      end

      # Around `perform_now`, and so around every callback and the reading of arguments.
      module Job
        def perform_now
          return super unless Spans.wanted?(self.class.to_s)

          queue = Guard.protect("reading a job's queue") { queue_name } # It may run the application's `queue_as` block.
          ready_at = Guard.protect("reading a job's queue time") { Hooks.ready_at(self) }
          JobSpan.around(self.class.to_s, provider_id: provider_job_id, job_id:, queue:, enqueued_at: ready_at,
            tracer_name: OpenTelemetryLink::ACTIVE_JOB) { super() }
        end
      end

      class << self
        # First in the stack, so that the other middleware's time is part of the request.
        def wrap_requests(app, server_timing)
          require_relative "../../rack"
          app.config.middleware.unshift(Rack::Middleware, server_timing:)
          ::ActiveSupport.on_load(:action_controller) { |base| base.prepend(Controller) }
        end

        def wrap_jobs
          ::ActiveSupport.on_load(:active_job) { |base| base.prepend(Job) }
          return unless defined?(::Sidekiq.configure_server)

          require_relative "../../sidekiq"
          ::Sidekiq.configure_server { |server| server.server_middleware.prepend(Sidekiq::Middleware) }
        end

        # A job that was scheduled for later is not queueing until then. Before Rails 7.1, `enqueued_at` is text that
        # gives only whole seconds, which is no use.
        def ready_at(job)
          [job.enqueued_at, job.scheduled_at].map(&:to_f).max if job.enqueued_at.is_a?(Time)
        end
      end
    end
    private_constant :Hooks
  end
end
