# frozen_string_literal: true

class RankingJob < ActiveJob::Base
  def perform(count) = Ranking.top(count)
end
