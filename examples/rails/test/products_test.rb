# frozen_string_literal: true

require "test_helper"

class ProductsTest < ActionDispatch::IntegrationTest
  test "lists products" do
    get "/products"

    assert_response :success
  end

  test "waits for the warehouse without stalling the GVL" do
    stock = assert_no_gvl_stall(0.05) { Warehouse.stock_of([Product.new(id: 9)]) }

    assert_equal({9 => 2}, stock)
  end
end
