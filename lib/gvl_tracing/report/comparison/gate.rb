# frozen_string_literal: true

require_relative "../comparison"

module GvlTracing
  class Comparison
    # Decides whether a comparison fails `--fail-over`, and says why.
    class Gate
      # The metric behind each word of `--fail-on`.
      FIGURES = {
        "waited" => :waited, "caused" => :caused, "duration" => :total, "queue" => :queued, "lock" => :lock_waited
      }.freeze
      VERBS = {
        waited: "waited", caused: "caused", total: "took", queued: "queued", lock_waited: "waited on locks"
      }.freeze
      NEEDS = {
        queued: "a span with a queue_time #{FEWEST_INSTANCES} times in both traces",
        lock_waited: "two traces that record locks"
      }.freeze

      # `limit` is the growth that is allowed: 0.2 for 20%. With `partial`, gaps are allowed too.
      def initialize(comparison, limit:, metrics:, partial:)
        @comparison, @limit, @metrics, @partial = comparison, limit, metrics, partial
      end

      def regressions = @comparison.regressions(@metrics, @limit)

      # nil if it passes. A gate that could test nothing has not passed.
      def failure
        return "regression: #{describe(regressions)}" if regressions.any?
        return "--fail-over needs a span that ran #{FEWEST_INSTANCES} times in both traces" unless @comparison.testable?
        return untested.first if untested.size == @metrics.size

        gap = @comparison.gaps.first
        "#{gap.message}; if that is expected, add --allow-partial" if gap && !@partial
      end

      # What a pass does not cover.
      def warnings = [*untested, unheeded].compact

      private

      def untested
        metrics = @metrics.reject { |metric| @comparison.tests?(metric) }
        metrics.map { |metric| "#{FIGURES.key(metric)} was not tested: it needs #{NEEDS.fetch(metric)}" }
      end

      # What would have failed, were every figure gated.
      def unheeded
        others = @comparison.regressions(METRICS - @metrics, @limit)
        return if others.empty?

        words = FIGURES.select { |_, metric| @metrics.include?(metric) || others.any? { _1.metric == metric } }.keys
        "#{describe(others)}; to fail on that, add --fail-on #{words.join(",")}"
      end

      def describe(found)
        worst = found.fetch(0)
        before, after = [worst.change.before, worst.change.after].map { |estimate| Units.time(estimate.mean) }
        past = case worst.baseline
        when nil then "up from #{before}"
        when :average then "against #{before} for the average span before"
        else %(against #{before} for "#{worst.baseline}", which is gone)
        end
        more = " (and #{found.size - 1} more)" if found.size > 1
        subject = %(#{"new " if worst.baseline}span "#{worst.span}")
        "#{subject} #{VERBS.fetch(worst.metric)} #{after} per instance, #{past}#{more}"
      end
    end
  end
end
