# frozen_string_literal: true

module GvlTracing
  class Comparison
    # With fewer, the spread itself is a guess.
    FEWEST_INSTANCES = 5

    # A metric's mean and spread over a span's instances.
    Estimate = Data.define(:count, :mean, :variance)

    class Estimate
      def self.of(count, sum, sum_of_squares)
        mean = sum.fdiv(count)
        new(count:, mean:, variance: (count > 1) ? [(sum_of_squares - sum * mean) / (count - 1), 0.0].max : 0.0)
      end

      # Of several spans' instances together. nil if `metric` is known for none of them.
      def self.over(spans, metric)
        count = spans.sum { |span| (metric == :queued) ? span.queued_count : span.count }
        return if count.zero?

        of(count, spans.sum { _1.public_send(metric) }, spans.sum(0.0) { _1.squares.public_send(metric) })
      end

      def variance_of_mean = variance / count

      # A term of the Welch–Satterthwaite equation.
      def share_of_freedom = variance_of_mean * variance_of_mean / (count - 1)
    end

    # How one metric of one span differs between two traces.
    class Change
      attr_reader :before, :after

      # `alpha` is the accepted chance of a false alarm, and `floor` the smallest difference that anyone cares about.
      def initialize(before, after, alpha:, floor:)
        @before, @after, @alpha, @floor = before, after, alpha, floor
      end

      def difference = after.mean - before.mean

      # nil when it grew from nothing.
      def ratio
        return difference / before.mean if before.mean.positive?

        0.0 if difference.zero?
      end

      def always_zero? = before.mean.zero? && after.mean.zero?

      def testable? = [before.count, after.count].min >= FEWEST_INSTANCES

      def significant? = difference.abs >= @floor && (p_value || 1.0) < @alpha

      def worse? = significant? && difference.positive?

      def better? = significant? && difference.negative?

      def grew_by_more_than?(limit) = difference > limit * before.mean

      # Welch's t-test, two-sided.
      def p_value
        return unless testable?

        variance = before.variance_of_mean + after.variance_of_mean
        return difference.zero? ? 1.0 : 0.0 if variance.zero?

        freedom = variance * variance / (before.share_of_freedom + after.share_of_freedom)
        Math.erfc(normal_deviate(difference * difference / variance, freedom) / Math.sqrt(2))
      end

      private

      # Wallace's approximation of Student's distribution, which holds far into the tails.
      def normal_deviate(t_squared, freedom)
        (8 * freedom + 1) / (8 * freedom + 3) * Math.sqrt(freedom * Math.log(1 + t_squared / freedom))
      end
    end
  end
end
