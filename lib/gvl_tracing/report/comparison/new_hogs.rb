# frozen_string_literal: true

module GvlTracing
  class Comparison
    # Finds the hogs among the spans that only the second trace has.
    #
    # A new span has no past, so the waiting that it causes is tested against a stand-in. It may be a span that is gone,
    # under a new name: the costliest new span is paired with the costliest gone one, and so on. Any that is left over
    # is tested against the first trace's average instance.
    class NewHogs
      # A hog adds waiting. A new name for work that was already there does not, so at least this much of a span's
      # excess over its stand-in must show in the whole trace.
      ADDED_SHARE = 0.5

      # `olds` and `news` map names to the spans of each trace.
      def initialize(olds, news, alpha:, floor:)
        @olds, @news, @alpha, @floor = olds, news, alpha, floor
      end

      # Takes the waiting of all threads in each trace, and returns Regressions.
      def find(waited_before, waited_after)
        expected = waited_before * scale
        only_in(@news, @olds).zip(only_in(@olds, @news)).filter_map do |new, gone|
          change = change_from(gone ? [gone] : @olds.values, new)
          next unless change && hog?(change, expected, waited_after - expected)

          Regression.new(span: new.name, metric: :caused, change:, baseline: gone ? gone.name : :average)
        end
      end

      private

      # How much more work the second trace holds, by the spans that both have, or else by all.
      def scale
        shared = @olds.keys & @news.keys
        before, after = [@olds, @news].map { |spans| (shared.any? ? spans.slice(*shared) : spans).values.sum(&:count) }
        after.to_f / [before.to_i, 1].max
      end

      def only_in(spans, others)
        spans.except(*others.keys).values.sort_by { |span| [-span.caused / span.count, span.name] }
      end

      def change_from(stand_ins, span)
        before, after = Estimate.over(stand_ins, :caused), Estimate.over([span], :caused)
        Change.new(before, after, alpha: @alpha, floor: @floor) if before && after
      end

      def hog?(change, expected, added)
        excess = change.difference * change.after.count
        return false if added < ADDED_SHARE * excess
        return change.worse? if change.testable?

        # With too few instances for a test, only a span that doubles the whole trace's waiting is beyond doubt.
        change.difference >= @floor && excess >= [expected, FEWEST_INSTANCES * @floor].max
      end
    end
  end
end
