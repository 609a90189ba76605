# frozen_string_literal: true

module GvlTracing
  module Export
    # The waiting for a lock or a pool that one span and line caused, or suffered. The report sums these over threads
    # and processes, so a sample has neither.
    LockSample = Data.define(:lock, :span, :site, :metric, :time)

    class LockSample
      def self.all(data)
        data.locks.flat_map do |lock|
          lock.holders.map { new(lock:, span: _1.span, site: _1.site, metric: :lock_caused, time: _1.caused) } +
            lock.waiters.map { new(lock:, span: _1.span, site: _1.site, metric: :lock_waited, time: _1.waited) }
        end
      end

      def value(wanted) = (wanted == metric) ? time : 0

      # Innermost first. The lock is outermost, so that a flame graph has a tower for each.
      def frames
        [line_frame, span&.then { Export.synthetic_frame("span #{_1}") }, Export.synthetic_frame(lock.name)].compact
      end

      private

      # Only the line is known, so it stands for the method too.
      def line_frame
        location = site.location or return
        path = location.sub(/:\d+\z/, "")
        ReportData::Frame.new(method_name: location, path:, line: location.delete_prefix(path).delete_prefix(":").to_i)
      end
    end
  end
end
