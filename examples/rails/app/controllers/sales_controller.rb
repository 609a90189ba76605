# frozen_string_literal: true

class SalesController < ActionController::Base
  def index = render(json: Sales.total)
end
