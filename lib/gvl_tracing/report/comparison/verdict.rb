# frozen_string_literal: true

require_relative "../comparison"

module GvlTracing
  class Comparison
    # A comparison in one sentence, which is the same whatever the gate.
    class Verdict
      # What is said of a metric that rose, other than the waiting for the GVL.
      RISES = {queued: "queue time is significantly longer", lock_waited: "lock waits are significantly longer"}.freeze
      # Waiting that is caused outside spans has no test, so it is mentioned only when it has grown this many times
      # over, and by this share of the time.
      UNTESTED_GROWTH = 3
      UNTESTED_SHARE = 0.05

      def initialize(comparison)
        @comparison = comparison
      end

      # :worse, :unclear, :better or :same.
      def kind
        return :worse if bad_news.any?
        return :unclear if doubts.any?

        good_news ? :better : :same
      end

      def text
        clauses = [*doubts, *bad_news, *good_news]
        clauses.empty? ? "no significant change in waiting" : clauses.join("; ")
      end

      # A shorter run looks just like one that ended early between two spans. Only the reader knows which it was.
      def note
        before, after = @comparison.before.spans.sum(&:count), @comparison.after.spans.sum(&:count)
        return unless @comparison.gaps.empty? && 2 * after <= before && before >= FEWEST_INSTANCES

        "The second run has #{Units.percent(after, before)} as many spans. If its workload was the same, it ended early."
      end

      private

      def doubts
        untestable = "no span ran #{FEWEST_INSTANCES} times in both traces, so nothing can be tested"
        [*@comparison.gaps.map(&:message), (untestable unless @comparison.testable?), untested_rise].compact
      end

      def bad_news
        waiting = in_spans("waiting is significantly worse") { |span| span.worse?(*GVL_METRICS) }
        rises = RISES.map { |metric, words| in_spans(words) { |span| span.worse?(metric) } }
        # A span that waits longer takes longer, which needs no second mention.
        slower = in_spans("the duration is significantly longer") do |span|
          span.worse?(:total) && !span.worse?(*GVL_METRICS, :lock_waited)
        end
        [new_hogs, waiting, *rises, slower].compact
      end

      def good_news
        waits = METRICS - [:total]
        waiting = in_spans("waiting is significantly better") { |span| span.better?(*waits) && !span.worse?(*waits) }
        waiting || in_spans("the duration is significantly shorter") { |span| span.better?(:total) }
      end

      def new_hogs
        first, *others = @comparison.new_hogs
        return unless first

        %(the new span "#{first.span}" makes others wait#{" (and #{others.size} more)" if others.any?})
      end

      def untested_rise
        before, after = share_outside_spans(@comparison.before), share_outside_spans(@comparison.after)
        return unless after >= UNTESTED_GROWTH * before && after - before >= UNTESTED_SHARE

        "waiting caused outside spans rose from #{Units.time(before * 1e9)} to #{Units.time(after * 1e9)} per second"
      end

      def share_outside_spans(data) = data.profile.reject(&:span).sum(&:caused).fdiv(data.recorded)

      def in_spans(words, &)
        count = @comparison.spans.count(&)
        "#{words} in #{Units.counted(count, "span")}" if count.positive?
      end
    end
  end
end
