# frozen_string_literal: true

require_relative "../../support/units"
require_relative "../evidence"

module GvlTracing
  class Comparison
    Gap = Data.define(:kind, :message)

    # The signs that a run did not finish, or was not recorded whole. What is missing may be the very part that got
    # worse, so such a comparison proves nothing good. A run that is only shorter has no gap.
    class Gaps
      NOTABLE_SHARE = 1/4r

      def initialize(before, after, spans)
        @traces = {"first" => before, "second" => after}
        @before, @after, @spans = before, after, spans
      end

      def to_a
        damaged = @traces.flat_map { |side, data| [cut_short(side, data), lost_events(side, data)] }
        [*damaged, died || missing_spans].compact
      end

      private

      def cut_short(side, data)
        Gap.new(kind: :cut_short, message: "the #{side} trace was cut short") unless data.complete
      end

      def lost_events(side, data)
        unknown = Evidence.new(data).unknown_time
        whole = data.threads.sum { |thread| thread.states.each_value.sum(&:sum) }
        return unless data.lost.positive? && unknown > NOTABLE_SHARE * whole

        Gap.new(kind: :lost_events, message: "the #{side} trace lost #{Units.percent(unknown, whole)} of its threads' time")
      end

      # An exception or an `exit!` leaves a whole file, but also the span in which it happened.
      def died
        before, after = @before.spans.sum(&:count), @after.spans.sum(&:count)
        return if after > (1 - NOTABLE_SHARE) * before

        span = @spans.find { |candidate| unfinished?(candidate.after) && !unfinished?(candidate.before) } or return
        Gap.new(kind: :died, message: "the second run has #{Units.count(after)} spans for the first's " \
          "#{Units.count(before)}, and did not finish \"#{span.name}\"")
      end

      def unfinished?(span) = span ? (span.raised + span.cut).positive? : false

      # Counts are scaled by the spans that both runs have. New spans make up for as many, which may be renamed ones.
      def missing_spans
        tested, untested = @spans.partition(&:testable?)
        scale = tested.any? ? count(tested, :after).fdiv(count(tested, :before)) : 1.0
        lost = untested.select { |span| count([span], :before) * [scale, 1.0].min >= FEWEST_INSTANCES }
        missing = count(lost, :before) * scale - count(untested, :after)
        worst = lost.max_by { |span| count([span], :before) }
        return unless worst && missing >= NOTABLE_SHARE * count(@spans, :before) * scale

        Gap.new(kind: :missing_spans, message: "the second run lacks many of the first's spans: \"#{worst.name}\" " \
          "went from #{Units.count(count([worst], :before))} to #{Units.count(count([worst], :after))}")
      end

      def count(spans, side) = spans.sum { |span| span.public_send(side)&.count || 0 }
    end
  end
end
