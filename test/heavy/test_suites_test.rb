# frozen_string_literal: true

require "test_helper"
require "support/rails_app"

# The example's suites, whose only mention of the gem is its line in the Gemfile.
class TestSuitesTest < GvlTest
  HOGS = {"minitest" => ["test/rankings_test.rb", "ten best"], "rspec" => ["spec/rankings_spec.rb", "ten best"]}.freeze
  RUNS = {
    minitest_6: [:newest, "minitest", %w[bin/rails test]],
    minitest_6_in_processes: [:newest, "minitest", %w[bin/rails test], {"PARALLEL_WORKERS" => "2"}],
    minitest_6_in_threads: [:newest, "minitest", %w[bin/rails test], {"PARALLEL_WORKERS" => "2", "SHOP_PARALLEL" => "threads"}],
    minitest_6_under_parallel_tests: [:newest, "minitest", %w[parallel_test -n 2 test]],
    minitest_5_in_processes: [:old, "minitest", %w[bin/rails test], {"PARALLEL_WORKERS" => "2"}],
    rspec: [:old, "rspec", %w[rspec]],
    rspec_under_parallel_tests: [:newest, "rspec", %w[parallel_rspec -n 3 spec]]
  }.freeze

  RUNS.each do |name, (generation, framework, command, env)|
    define_method(:"test_the_hog_ranks_first_with_#{name}") do
      app = RailsApp.new(scratch, generation)
      output = app.run(*command, env: {"GVL_TRACING" => "1", **env.to_h})
      summary = JSON.parse(File.read(app.path("tmp/gvl_tracing/#{framework}-summary.json")))
      worst = summary["longest_stall"].first
      places = [app.line_of(*HOGS[framework]), app.line_of("app/models/ranking.rb", "SCORES.sort")]

      assert_equal places, [worst["location"], worst.dig("culprit", "location")], output
      assert_equal [3, true], summary.values_at("tests", "complete")
      assert_equal ["GVL tracing: 3 tests"], output.scan(/GVL tracing: \d+ tests?/)
      places.each { |place| assert_includes output, place }
    end
  end

  def test_the_matcher_works_without_a_recording
    app = RailsApp.new(scratch)
    app.write("matcher_spec.rb", <<~RUBY)
      require "gvl_tracing/rspec"
      require_relative "app/models/ranking"

      RSpec.describe "stall_gvl" do
        it("matches a sort") { expect { Ranking.top(1) }.to stall_gvl(0.02) }
        it("says where") { expect { expect { Ranking.top(1) }.not_to stall_gvl(0.02) }.to raise_error(/Array#sort at .*ranking.rb:\\d/) }
        it("says what it saw") { expect { expect { sleep 0.01 }.to stall_gvl(1) }.to raise_error(/its longest stall was/) }
        it("composes") { expect { print Ranking.top(1) }.to stall_gvl(0.02).and output.to_stdout }
        it("needs a block") { expect { stall_gvl(1).matches?(3) }.to raise_error(ArgumentError, /needs a block/) }
      end
    RUBY

    assert_includes app.run("rspec", "matcher_spec.rb"), "5 examples, 0 failures"
    refute_path_exists app.path("tmp")
  end
end
