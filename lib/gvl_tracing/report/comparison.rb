# frozen_string_literal: true

require_relative "comparison/change"
require_relative "comparison/lines"

module GvlTracing
  # How waiting and blame differ between two traces, which may differ in length and in load.
  class Comparison
    # A span's figures that are compared. Only waiting can be a regression; `total` shows what a cure has cost.
    FIGURES = %i[waited caused total].freeze
    WAITING = %i[waited caused].freeze
    # The chance of any false alarm in a comparison, were instances independent. It is shared among all its tests.
    FALSE_ALARMS = 0.01

    # `before` or `after` is nil for a span that only one trace has, and then `changes` is empty.
    SpanChange = Data.define(:name, :before, :after, :changes)
    Regression = Data.define(:span, :figure, :change)

    attr_reader :before, :after, :limit

    # `floor` is in nanoseconds per instance. `limit` is the growth that is allowed: 0.2 for 20%, or nil for any.
    def initialize(before, after, floor:, limit:)
      @before, @after, @floor, @limit = before, after, floor, limit
    end

    # Significant ones first, then by how much the waiting changed in all.
    def spans
      @spans ||= begin
        olds, news = by_name(before), by_name(after)
        alpha = FALSE_ALARMS / (FIGURES.size * [(olds.keys & news.keys).size, 1].max)
        (olds.keys | news.keys).map { |name| compare(name, olds[name], news[name], alpha) }.sort_by { |span| rank(span) }
      end
    end

    def lines = @lines ||= Lines.new(before, after).to_a

    def testable? = spans.any? { |span| span.changes.each_value.any?(&:testable?) }

    def regressions
      allowed = limit or return []
      spans.flat_map do |span|
        worse = span.changes.slice(*WAITING).select { |_, change| change.worse_by_more_than?(allowed) }
        worse.map { |figure, change| Regression.new(span: span.name, figure:, change:) }
      end
    end

    private

    def by_name(data) = data.spans.select { |span| span.count.positive? }.to_h { |span| [span.name, span] }

    def compare(name, old, new, alpha)
      changes = (old && new) ? FIGURES.to_h { |figure| [figure, Change.new(estimate(old, figure), estimate(new, figure), alpha:, floor: @floor)] } : {}
      SpanChange.new(name:, before: old, after: new, changes:)
    end

    def estimate(span, figure) = Estimate.of(span.count, span.public_send(figure), span.squares.public_send(figure))

    def rank(span)
      waiting = span.changes.slice(*WAITING).values
      moved = waiting.sum { |change| change.difference.abs * change.after.count }
      moved = [span.before, span.after].compact.sum { |row| row.waited + row.caused } if waiting.empty?
      [waiting.any?(&:significant?) ? 0 : 1, -moved, span.name]
    end
  end
  private_constant :Comparison
end
