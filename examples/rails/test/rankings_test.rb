# frozen_string_literal: true

require "test_helper"

class RankingsTest < ActionDispatch::IntegrationTest
  test "shows the ten best" do
    get "/ranking"

    assert_equal 10, response.parsed_body.size
  end
end
