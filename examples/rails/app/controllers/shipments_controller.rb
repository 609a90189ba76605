# frozen_string_literal: true

# The fault `threads`: this route only waits for another service, but it keeps one of Puma's threads while it does.
class ShipmentsController < ActionController::Base
  def index = render(plain: Partner.get("/shipments"))
end
