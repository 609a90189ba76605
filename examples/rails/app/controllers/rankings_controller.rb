# frozen_string_literal: true

# The slow route, which makes the fast one wait.
class RankingsController < ActionController::Base
  def show = render(json: Ranking.top(10))
end
