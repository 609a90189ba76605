# frozen_string_literal: true

require_relative "minitest_suite"

module Bench
  class RspecSuite < MinitestSuite
    private

    def framework = "RSpec"

    def runner = "rspec"

    def suite = <<~RUBY
      require "gvl_tracing/rspec"
      RSpec.describe("Trivial") { #{operations}.times { |number| it("adds \#{number}") { expect(1 + 1).to eq 2 } } }
    RUBY
  end
end
