# frozen_string_literal: true

# The fast route: a query, a call to another service and a template.
class ProductsController < ActionController::Base
  def index
    @products = Product.named(params[:q].to_s).order(:price).limit(10).to_a
    @stock = Warehouse.stock_of(@products)
  end
end
