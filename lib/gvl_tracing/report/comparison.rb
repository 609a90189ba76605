# frozen_string_literal: true

module GvlTracing
  # How waiting and blame differ between two traces, which may differ in length and in load.
  class Comparison
    # A span's metrics that are compared. Only waiting can be a regression; `total` shows what a cure has cost.
    METRICS = %i[waited caused total].freeze
    # The chance of any false alarm in a comparison, were instances independent. It is shared among all its tests.
    FALSE_ALARMS = 0.01
    # With fewer, the spread itself is a guess.
    FEWEST_INSTANCES = 5

    # A metric's mean and spread over a span's instances.
    Estimate = Data.define(:count, :mean, :variance)

    class Estimate
      def self.of(count, sum, sum_of_squares)
        mean = sum.fdiv(count)
        new(count:, mean:, variance: (count > 1) ? [(sum_of_squares - sum * mean) / (count - 1), 0.0].max : 0.0)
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

      def testable? = [before.count, after.count].min >= FEWEST_INSTANCES

      def significant? = difference.abs >= @floor && (p_value || 1.0) < @alpha

      def worse_by_more_than?(limit) = significant? && difference > limit * before.mean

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

    # Blame for one place in two traces, in nanoseconds per instance of its span or, outside any span, per second.
    LineChange = Data.define(:row, :per, :before, :after)

    class LineChange
      def difference = after - before
    end

    # `before` or `after` is nil for a span that only one trace has, and then `changes` is empty.
    SpanChange = Data.define(:name, :before, :after, :changes)

    class SpanChange
      def waiting = changes.slice(:waited, :caused)
    end

    Regression = Data.define(:span, :metric, :change)

    attr_reader :before, :after

    # `floor` is in nanoseconds per instance. `limit` is the growth that is allowed: 0.2 for 20%, or nil for any.
    def initialize(before, after, floor:, limit:)
      @before, @after, @floor, @limit = before, after, floor, limit
      @counts = [before, after].to_h { |data| [data, data.spans.to_h { |span| [span.name, span.count] }] }
    end

    # Significant ones first, then by how much the waiting changed in all.
    def spans
      @spans ||= begin
        olds, news = by_name(before), by_name(after)
        alpha = FALSE_ALARMS / (METRICS.size * [(olds.keys & news.keys).size, 1].max)
        (olds.keys | news.keys).map { |name| compare_span(name, olds[name], news[name], alpha) }.sort_by { rank(_1) }
      end
    end

    def lines = @lines ||= compare_lines

    def testable? = spans.any? { |span| span.changes.each_value.any?(&:testable?) }

    def regressions
      allowed = @limit or return []
      spans.flat_map do |span|
        worse = span.waiting.select { |_, change| change.worse_by_more_than?(allowed) }
        worse.map { |metric, change| Regression.new(span: span.name, metric:, change:) }
      end
    end

    private

    def by_name(data) = data.spans.select { |span| span.count.positive? }.to_h { |span| [span.name, span] }

    def compare_span(name, old, new, alpha)
      return SpanChange.new(name:, before: old, after: new, changes: {}) unless old && new

      changes = METRICS.to_h { [_1, Change.new(estimate(old, _1), estimate(new, _1), alpha:, floor: @floor)] }
      SpanChange.new(name:, before: old, after: new, changes:)
    end

    def estimate(span, metric) = Estimate.of(span.count, span.public_send(metric), span.squares.public_send(metric))

    def rank(span)
      waiting = span.waiting.values
      moved = waiting.sum { |change| change.difference.abs * change.after.count }
      moved = [span.before, span.after].compact.sum { |row| row.waited + row.caused } if waiting.empty?
      [waiting.any?(&:significant?) ? 0 : 1, -moved, span.name]
    end

    # Edits move lines, so what finds no partner on its line looks for one in the same file and method.
    def compare_lines
      same_line, rest_before, rest_after = pair(before.blame, after.blame) { |row| Blame.culprit_of(row) }
      moved, gone, added = pair(rest_before, rest_after) do |row|
        [row.span, row.kind, row.site.location&.sub(/:\d+\z/, ""), row.site.method_name]
      end
      changes = (same_line + moved).map { |old, new| line_change(new, old, new) } +
        gone.map { |old| line_change(old, old, nil) } + added.map { |new| line_change(new, nil, new) }
      changes.sort_by.with_index { |line, index| [-line.difference.abs * divisor(after, line.row, line.per), index] }
    end

    # The pairs, and what is left of each side.
    def pair(olds, news, &key)
      unpaired = olds.group_by(&key)
      paired, added = news.map { |new| [unpaired[key.call(new)]&.shift, new] }.partition(&:first)
      [paired, unpaired.values.flatten, added.filter_map(&:last)]
    end

    def line_change(row, old, new)
      per = (@counts.each_value.all? { |counts| counts.fetch(row.span, 0).positive? }) ? :span : :second
      LineChange.new(row:, per:, before: scaled(before, old, per), after: scaled(after, new, per))
    end

    def scaled(data, row, per) = row ? row.caused / divisor(data, row, per) : 0.0

    def divisor(data, row, per) = (per == :span) ? @counts.fetch(data).fetch(row.span).to_f : data.recorded / 1e9
  end
end
