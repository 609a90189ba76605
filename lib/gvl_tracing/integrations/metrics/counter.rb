# frozen_string_literal: true

module GvlTracing
  class Metrics
    # One of the metrics, and how to read its growth from an interval's report. docs/metrics.md lists them.
    #
    # Amounts are Integers, and so add up exactly; those of a counter of seconds are nanoseconds.
    class Counter
      NO_SPAN = "(no span)"
      LONGEST_LABEL = 200

      # The ReportData's amounts, as `{name => {label values => amount}}`.
      def self.increments(data) = ALL.to_h { |counter| [counter.name, counter.increments(data)] }

      attr_reader :name, :help, :labels

      # The block returns a row for each amount: its labels' values, then the amount. Only a span may be nil.
      def initialize(name, help, *labels, &rows)
        @name = "gvl_tracing_#{name}_total"
        @help, @labels, @rows = help, labels, rows
      end

      def seconds? = name.end_with?("_seconds_total")

      def increments(data)
        sums = Hash.new(0)
        @rows.call(data).each { |row| sums[row[...-1]] += row.last if row.last.positive? }
        sums.each_with_object(Hash.new(0)) { |(values, amount), cut| cut[values.map { label(_1) }] += amount }
      end

      private

      # NUL separates the values in the file.
      def label(value) = UTF8.of((value || NO_SPAN).to_s)[0, LONGEST_LABEL].to_s.tr("\0", "\uFFFD")

      class << self
        private

        def locks(data) = data.locks.reject { |lock| lock.kind == :pool }

        def pools(data) = data.locks.select { |lock| lock.kind == :pool }

        def waited(locks) = locks.flat_map { |lock| lock.waiters.map { [lock.name, _1.span, _1.waited] } }

        def caused(locks) = locks.flat_map { |lock| lock.holders.map { [lock.name, _1.span, _1.caused] } }
      end

      ALL = [
        new("gvl_wait_seconds", "Time that threads waited for the GVL, by the span that waited.", :span) do |data|
          data.waits.map { [_1.span, _1.waited] }
        end,
        new("gvl_caused_seconds", "Waiting for the GVL, by the span that held it and the kind of hold.", :span, :kind) do |data|
          data.profile.map { [_1.span, _1.kind, _1.caused] }
        end,
        new("lock_wait_seconds", "Time that threads waited for a lock, by the span that waited.", :lock, :span) { waited(locks(_1)) },
        new("lock_caused_seconds", "Waiting for a lock, by the span that held it.", :lock, :span) { caused(locks(_1)) },
        new("pool_wait_seconds", "Time that threads waited for a connection, by the span that waited.", :pool, :span) { waited(pools(_1)) },
        new("pool_caused_seconds", "Waiting for a connection, by the spans that had one.", :pool, :span) { caused(pools(_1)) },
        new("queue_wait_seconds", "Time that requests and jobs waited to begin.", :span) do |data|
          Array(data.queue&.waiters).map { [_1.span, _1.waited] }
        end,
        new("queue_caused_seconds", "Queue time while no thread was free, by the spans that occupied them.", :span) do |data|
          Array(data.queue&.holders).map { [_1.span, _1.caused] }
        end,
        new("spans", "Spans that have ended.", :span) { |data| data.spans.map { [_1.name, _1.count] } },
        new("span_seconds", "Length of the spans that have ended, without queue time.", :span) do |data|
          data.spans.map { [_1.name, _1.total] }
        end,
        new("served", "Requests and jobs that have begun.") { |data| data.processes.map { [_1.service.served] } },
        new("gvl_held_seconds", "Time for which the GVL was held, including garbage collection.") { [[_1.held]] },
        new("gc_seconds", "Time spent in the garbage collector's pauses.") { [[_1.gc]] },
        new("recorded_seconds", "Time that has been counted, summed over processes.") { [[_1.duration]] },
        new("lost_events", "Events that were dropped, and are missing from the other metrics.") { [[_1.lost]] }
      ].freeze
    end
  end
end
