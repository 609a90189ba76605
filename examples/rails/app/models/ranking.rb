# frozen_string_literal: true

# The hog. Array#sort is one call into C, and no other thread runs until it returns.
module Ranking
  SCORES = Random.new(1).then { |random| Array.new(500_000) { random.rand } }.freeze

  def self.top(count)
    sorted = SCORES.sort
    sorted.last(count).reverse
  end
end
