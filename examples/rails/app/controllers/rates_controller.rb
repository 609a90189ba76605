# frozen_string_literal: true

class RatesController < ActionController::Base
  def show = render(json: ExchangeRate.current)

  def refresh = render(json: ExchangeRate.refresh)
end
