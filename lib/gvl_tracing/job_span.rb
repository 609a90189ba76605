# frozen_string_literal: true

module GvlTracing
  # One job's span. Its arguments stay out of it.
  module JobSpan
    CURRENT = :gvl_tracing_job

    # When Sidekiq runs an Active Job, both come here for the same job, and the outer span serves.
    def self.around(name, id:, queue:, enqueued_at:)
      return yield if (id && Thread.current[CURRENT] == id) || !Native.spans_wanted?(name, nil)

      attributes = {span_kind: "job", queue:} #: span_attributes
      attributes[:queue_time] = [Process.clock_gettime(Process::CLOCK_REALTIME) - enqueued_at, 0.0].max if enqueued_at
      outer = Thread.current[CURRENT]
      begin
        Thread.current[CURRENT] = id
        GvlTracing.span(name, attributes:) { yield }
      ensure
        Thread.current[CURRENT] = outer
      end
    end
  end
  private_constant :JobSpan
end
