# frozen_string_literal: true

require_relative "../../test/support/rails_app"

module Bench
  # What GVL_TRACING=1 adds to a suite, from its process's start to its end, so that the summary is paid for too.
  class MinitestSuite < Workload
    def description = "#{operations} trivial tests under #{framework}, with and without GVL_TRACING."

    def contenders = %w[untraced ours]

    def columns = %i[wall cpu wall_added cpu_added]

    def operations = scaled(10_000)

    def measure_elsewhere(contender)
      Dir.mktmpdir do |folder|
        app = RailsApp.new(folder)
        app.write("suite.rb", suite)
        cpu_before, began = childrens_cpu, now
        output = app.run(runner, "suite.rb", env: {"GVL_TRACING" => contender.is_a?(Ours) ? "1" : "0"})
        raise "the suite was not traced as asked:\n#{output}" if output.include?("GVL tracing:") != contender.is_a?(Ours)

        Measurement.new(wall: now - began, cpu: childrens_cpu - cpu_before)
      end
    end

    def targets
      [target("Wall time added to a test", at_most: 100, unit: "µs") { |round| round.added(:wall, "ours") * 1e6 / operations }]
    end

    private

    def framework = "Minitest"

    def runner = "ruby"

    def suite = <<~RUBY
      require "minitest/autorun"
      require "gvl_tracing/minitest"
      class TrivialTest < Minitest::Test
        #{operations}.times { |number| define_method("test_\#{number}") { assert_equal 2, 1 + 1 } }
      end
    RUBY

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

    def childrens_cpu = Process.times.then { |times| times.cutime + times.cstime }
  end
end
