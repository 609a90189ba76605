# frozen_string_literal: true

require_relative "../../report/findings"

module GvlTracing
  class Suite
    # The worst tests in a run's traces. A test is never ranked by its own waiting, since a hog waits for no one.
    class Ranking
      KEPT = 20

      # Nanoseconds. Below this, every suite has something to list, and nothing to learn from it.
      LEAST = 1_000_000

      # A test's span, and the trace that it is in.
      Test = Struct.new(:span, :trace, :data)

      def initialize(traces)
        @reports = traces.to_h { |trace| [UTF8.of(trace), ReportLoader.new.read([trace])] }
        @tests = @reports.flat_map do |trace, data|
          tests = data.spans.select { |span| span.longest&.attributes&.[](:span_kind) == "test" }
          tests.map { |span| Test.new(span, trace, data) }
        end
      end

      # What the JSON file holds. docs/json.md specifies it.
      def to_h
        {
          traces: @reports.keys, complete: @reports.values.all?(&:complete), lost_events: @reports.values.sum(&:lost),
          tests: @tests.size, folded: @reports.values.any? { |data| data.folded.include?(:spans) },
          longest_stall: worst { |span| span.stall&.duration }.map { |test| by_stall(test) },
          waiting_caused: worst(&:caused).map { |test| by_profile(test, test.span.most_caused, &:caused) },
          running: worst(&:running).map { |test| by_profile(test, test.span.longest, &:held) }
        }
      end

      def caveats = @reports.values.flat_map { |data| Findings.new(data).caveats }.map(&:message).uniq

      private

      def worst
        @tests.select { |test| (yield(test.span) || 0) >= LEAST }.max_by(KEPT) { |test| yield(test.span) || 0 }
      end

      def by_stall(test)
        stall = test.span.stall or return
        entry(test, stall.site, stall.thread, stall.at - stall.duration)
      end

      def by_profile(test, instance, &metric)
        return unless instance

        rows = test.data.profile.select { |row| row.site.location && part_of?(row, test, instance) }
        rows.select! { |row| yield(row).positive? }
        line = rows.group_by { |row| row.site.location }.values.max_by { |same| same.sum(&metric) }
        heaviest = line&.max_by(&metric)
        entry(test, heaviest&.site || ReportData::NOWHERE, heaviest&.thread || instance.thread, instance.at)
      end

      # A row goes under its innermost span, which may be a request or a job that the test made.
      def part_of?(row, test, instance)
        return true if row.span == test.span.name

        row.thread.equal?(instance.thread) && row.at.between?(instance.at, instance.at + instance.duration)
      end

      def entry(test, site, thread, at)
        span = test.span
        place, line, title = span.name.partition(/:\d+ /)
        {
          test: title, location: place + line.rstrip, stall_ms: milliseconds(span.stall&.duration || 0),
          caused_ms: milliseconds(span.caused), running_ms: milliseconds(span.running),
          culprit: {method: site.method_name, location: site.location, noticed_at: site.noticed_at},
          trace: {path: test.trace, at_ms: milliseconds(at), tid: thread.tid, thread: thread.name}
        }
      end

      def milliseconds(nanoseconds) = (nanoseconds / 1e6).round(3)
    end
  end
end
