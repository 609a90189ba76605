# frozen_string_literal: true

module Bench
  # One Measurement of each contender, taken one after another. Comparisons stay inside a round,
  # so that a machine whose speed drifts affects both sides alike.
  class Round
    NotMeasured = Class.new(StandardError)

    def initialize(measurements)
      @measurements = measurements
    end

    def [](contender) = @measurements.fetch(contender) { raise NotMeasured, contender }

    def added(figure, contender) = self[contender][figure] - self["untraced"][figure]

    def ratio(figure, contender, other) = self[contender][figure] / self[other][figure]

    # Noise can make `other` seem free, and a negative ratio would then meet any target.
    def added_ratio(figure, contender, other)
      cost, other_cost = added(figure, contender), added(figure, other)
      other_cost.positive? ? cost / other_cost : Float::INFINITY
    end
  end
end
