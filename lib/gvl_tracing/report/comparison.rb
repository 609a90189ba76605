# frozen_string_literal: true

require_relative "comparison/change"
require_relative "comparison/gaps"
require_relative "comparison/lines"
require_relative "comparison/new_hogs"

module GvlTracing
  # How spans and blame differ between two traces, which may differ in length and in load.
  class Comparison
    # A span's metrics that are compared.
    METRICS = %i[waited caused total queued lock_waited].freeze
    GVL_METRICS = %i[waited caused].freeze
    # The chance of any false alarm in a comparison, were instances independent. It is shared among all its tests.
    FALSE_ALARMS = 0.01

    # `before` or `after` is nil for a span that only one trace has, and then `changes` is empty.
    SpanChange = Data.define(:name, :before, :after, :changes)

    class SpanChange
      def testable? = changes.each_value.any?(&:testable?)

      def worse?(*metrics) = changes.slice(*metrics).each_value.any?(&:worse?)

      def better?(*metrics) = changes.slice(*metrics).each_value.any?(&:better?)
    end

    # `baseline` is nil unless the span is new. Then it names the span that `change` starts from, or is :average.
    Regression = Data.define(:span, :metric, :change, :baseline)

    attr_reader :before, :after

    # `floor` is the smallest change that counts, in nanoseconds per instance.
    def initialize(before, after, floor:)
      @before, @after, @floor = before, after, floor
      @olds, @news = by_name(before), by_name(after)
    end

    # Those that got worse first, then those that got better, and then by how much they changed in all.
    def spans = @spans ||= (@olds.keys | @news.keys).map { |name| compare_span(name) }.sort_by { |span| rank(span) }

    def lines = @lines ||= Lines.new(before, after).to_a

    def gaps = @gaps ||= Gaps.new(before, after, spans).to_a

    def new_hogs = @new_hogs ||= NewHogs.new(@olds, @news, alpha:, floor: @floor).find(before.waited, after.waited)

    def new_hog(name) = new_hogs.find { |hog| hog.span == name }

    def testable? = spans.any?(&:testable?)

    def tests?(metric) = spans.any? { |span| span.changes[metric]&.testable? }

    # What got worse in one of `metrics` by more than `limit`, which is 0.2 for 20%.
    def regressions(metrics, limit)
      worse = spans.flat_map do |span|
        changes = span.changes.select { |_, change| change.worse? }
        changes.map { |metric, change| Regression.new(span: span.name, metric:, change:, baseline: nil) }
      end
      (new_hogs + worse).select { |found| metrics.include?(found.metric) && found.change.grew_by_more_than?(limit) }
    end

    private

    def by_name(data) = data.spans.select { |span| span.count.positive? }.to_h { |span| [span.name, span] }

    # A new span has one test.
    def alpha
      @alpha ||= FALSE_ALARMS / [@news.each_key.sum { |name| [estimates(name).size, 1].max }, 1].max
    end

    # For each metric that can be compared, its estimates before and after.
    def estimates(name)
      old, new = @olds[name], @news[name]
      return {} unless old && new

      recorded_metrics.filter_map do |metric|
        first, second = Estimate.over([old], metric), Estimate.over([new], metric)
        [metric, [first, second]] if first && second
      end.to_h
    end

    # A trace without lock events does not show that there was no waiting for pools.
    def recorded_metrics = (before.locks_recorded? && after.locks_recorded?) ? METRICS : METRICS - [:lock_waited]

    def compare_span(name)
      changes = estimates(name).transform_values { |old, new| Change.new(old, new, alpha:, floor: @floor) }
      SpanChange.new(name:, before: @olds[name], after: @news[name], changes:)
    end

    def rank(span)
      moved = span.changes.each_value.sum { |change| change.difference.abs * change.after.count }
      moved = [span.before, span.after].compact.sum { |row| row.waited + row.caused } if span.changes.empty?
      worse = span.worse?(*METRICS) || new_hog(span.name)
      [worse ? 0 : 1, (worse || span.better?(*METRICS)) ? 0 : 1, -moved, span.name]
    end
  end
end
