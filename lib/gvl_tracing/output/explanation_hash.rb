# frozen_string_literal: true

module GvlTracing
  # An explanation in the shape of `explain --json`, where times are in milliseconds.
  module ExplanationHash
    class << self
      def of(explanation)
        {instances: explanation.instances.map { instance(_1) }, matched: explanation.matched, notes: explanation.notes}
      end

      private

      def ms(nanoseconds) = nanoseconds / 1e6

      def instance(instance)
        row = instance.row
        {
          span: row.name, id: row.id, pid: row.pid, tid: row.tid, thread: instance.thread, at_ms: ms(row.at),
          total_ms: ms(instance.total), queue_known: row.has_queue_time, whole: instance.whole?,
          parts: row.parts.transform_values { ms(_1) }, causes: instance.causes.map { cause(_1) },
          unexplained: instance.unexplained.transform_values { ms(_1) }
        }
      end

      def cause(cause)
        {part: cause.part.name, ms: ms(cause.time), span: cause.span, location: cause.location, thread: cause.thread,
         lock: cause.lock}
      end
    end
  end
end
