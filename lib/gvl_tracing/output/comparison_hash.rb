# frozen_string_literal: true

require_relative "../report/comparison/verdict"

module GvlTracing
  # A comparison in the shape of `diff --json`, where times are in milliseconds.
  module ComparisonHash
    class << self
      def of(comparison, gate:, top:)
        verdict = Comparison::Verdict.new(comparison)
        {
          verdict: verdict.kind.name, message: Terminal.printable(verdict.text),
          gaps: comparison.gaps.map { |gap| {kind: gap.kind.name, message: Terminal.printable(gap.message)} },
          before: trace(comparison.before), after: trace(comparison.after),
          spans: comparison.spans.first(top || comparison.spans.size).map { |row| span(row) },
          lines: comparison.lines.first(top || comparison.lines.size).map { |row| line(row) },
          regressions: (gate&.regressions || []).map { |row| regression(row) }
        }
      end

      private

      def ms(nanoseconds) = nanoseconds / 1e6

      def trace(data)
        {duration_ms: ms(data.duration), waited_ms: ms(data.waited), held_ms: ms(data.held),
         complete: data.complete, lost_events: data.lost}
      end

      def span(row)
        changes = Comparison::METRICS.to_h { |metric| [metric, row.changes[metric]&.then { |found| change(found) }] }
        {name: row.name, before_count: row.before&.count || 0, after_count: row.after&.count || 0, **changes}
      end

      def regression(row) = {span: row.span, figure: row.metric.name, new: !row.baseline.nil?, **change(row.change)}

      def change(found)
        {before_ms: ms(found.before.mean), after_ms: ms(found.after.mean), change: found.ratio,
         p_value: found.p_value, significant: found.significant?}
      end

      def line(found)
        row = found.row
        {span: row.span, location: row.site.location, method: row.site.method_name, kind: row.kind.name,
         per: found.per.name, before_ms: ms(found.before), after_ms: ms(found.after)}
      end
    end
  end
end
