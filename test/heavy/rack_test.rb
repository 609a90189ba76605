# frozen_string_literal: true

require "test_helper"
require "support/rails_app"

class RackTest < GvlTest
  RailsApp::BUNDLES.each_key do |generation|
    define_method(:"test_the_middleware_with_the_#{generation}_rack") do
      output = RailsApp.new(scratch, generation).run("ruby", File.join(__dir__, "rails/middleware_cases.rb"))

      assert_match(/^[1-9]\d* runs, \d+ assertions, 0 failures, 0 errors, 0 skips/, output)
    end
  end

  def test_the_middleware_on_puma
    output = RailsApp.new(scratch).run("ruby", File.join(__dir__, "rails/puma_cases.rb"))

    assert_match(/^[1-9]\d* runs, \d+ assertions, 0 failures, 0 errors, 0 skips/, output)
  end

  def test_queue_time_on_puma
    output = RailsApp.new(scratch).run("ruby", File.join(__dir__, "rails/queue_cases.rb"))

    assert_match(/^[1-9]\d* runs, \d+ assertions, 0 failures, 0 errors, 0 skips/, output)
  end

  RailsApp::BUNDLES.each_key do |generation|
    define_method(:"test_interrupts_and_garbage_on_the_#{generation}_rails") do
      output = RailsApp.new(scratch, generation).configure(child_spans: true).run("ruby", File.join(__dir__, "rails/cleanup_cases.rb"))

      assert_match(/^[1-9]\d* runs, \d+ assertions, 0 failures, 0 errors, 0 skips/, output)
    end
  end
end
