# frozen_string_literal: true

module Bench
  # An upper limit on a figure, which the block computes from each Round.
  class Target
    attr_reader :description, :limit, :unit, :figure

    # `judge` is the method of Series that must stay within the limit.
    def initialize(description, at_most:, unit: nil, judge: :median, &figure)
      @description = description
      @limit = at_most
      @unit = unit
      @judge = judge
      @figure = figure
    end

    def met_by?(series) = series.public_send(@judge) <= limit
  end
end
