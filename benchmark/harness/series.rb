# frozen_string_literal: true

require_relative "round"

module Bench
  # One figure's values, over all rounds.
  class Series
    # Returns nil unless every round has the figure.
    def self.over(rounds)
      values = rounds.map { |round| yield round }
      new(values) if values.all?
    rescue Round::NotMeasured
      nil
    end

    def initialize(values)
      @values = values.sort
    end

    def min = @values.first

    def max = @values.last

    def median = (@values[(@values.size - 1) / 2] + @values[@values.size / 2]) / 2.0
  end
end
