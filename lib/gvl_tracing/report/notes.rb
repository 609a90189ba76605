# frozen_string_literal: true

require_relative "../support/units"

module GvlTracing
  # Sentences on what a trace cannot say about queues, locks and pools, and on how to find out.
  class Notes
    NOTABLE_QUEUE = 5_000_000 # Nanoseconds for each request or job.
    NOTABLE_SHARE = 1/10r # Of their own time.

    def initialize(data)
      @data = data
      @services = data.processes.map(&:service)
    end

    # For a report, which mentions an older trace's lack of locks only if its threads waited for one.
    def to_a = [more_dumps, *stamps, unknown_queue, queue_of_nobody, (no_locks if @services.any? { _1.lock_time.positive? })].compact + native

    def for_instances = [*stamps, unknown_queue, queue_of_nobody, no_locks].compact

    private

    def native = @data.native&.notes || []

    def more_dumps
      return if @data.alerts_left_out.zero?

      "The findings leave out the milder triggers of #{Units.counted(@data.alerts_left_out, "more dump")}. Name one file at a time to see them."
    end

    def stamps
      counts = @services.map(&:stamp_problems).reduce({}) { |sum, more| sum.merge(more) { |_, a, b| a + b } }
      counts.map do |problem, count|
        "X-Request-Start was #{problem} in #{Units.counted(count, "request")}, and was not used as their queue time. " \
          "Check the proxy's clock and the header's form."
      end
    end

    def unknown_queue
      count = @services.sum(&:without_queue_time)
      return if count.zero?

      "The queue time of #{Units.counted(count, "request")} is unknown. To see it, have the proxy send X-Request-Start; " \
        'in nginx: proxy_set_header X-Request-Start "t=${msec}";'
    end

    def queue_of_nobody
      queue = @data.queue
      return unless queue && queue.unattributed > queue.caused && queue.unattributed > NOTABLE_QUEUE * queue.count
      return if queue.unattributed < NOTABLE_SHARE * @data.spans.sum { |span| span.queued_count.positive? ? span.total : 0 }

      "#{Units.percent(queue.unattributed, queue.waited)} of the queue time is nobody's, since a thread was free. The server " \
        "needs the GVL to hand a request to it, so look for long holds. Or else the time was spent before this process, or " \
        "the sender's clock is behind."
    end

    def no_locks
      unless @data.locks_recorded?
        "Locks and pools were not recorded in this trace, so their holders are unknown and a pool's waits count as other. " \
          "Record again with this version."
      end
    end
  end
end
