# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/stalling"

# What must hold on every system, though each tells the CPU time and the state of a thread in its own way.
class SystemTest < GvlTest
  VICTIM = "victim = Thread.new { loop { sleep 0.0005 } }"

  def test_the_extension_is_built_for_the_system_that_the_tests_expect
    run = scenario("note probes: GvlTracing.enable_probes")

    assert_equal can?(:probes), run[:probes]
  end

  def test_a_long_call_is_named_whether_it_computes_or_blocks
    {"keep_gvl" => "c_call", "block" => "blocked"}.each do |method, kind|
      row = blame("Hog.#{method}(0.5)").find { _1[:kind] != "descheduled" }

      assert_equal [kind, "Hog.#{method}", "scenario.rb:4"], row.values_at(:kind, :method, :location)
    end
  end

  def test_a_suite_reports_a_stall_that_made_nobody_wait
    skip "Ruby 3.2 samples only while another thread waits" if RUBY_VERSION < "3.3"
    run = scenario(<<~RUBY, env: {"GVL_TRACING" => "1"}, flags: minitest_flags)
      #{Stalling.require_hog}
      require "minitest/autorun"
      require "gvl_tracing/minitest"
      class Sample < Minitest::Test
        def test_hog = Hog.keep_gvl(0.3)
      end
    RUBY

    assert_match(/^Longest.*\n.*Sample#test_hog\n +Hog.keep_gvl at scenario.rb:5/, run.output)
  end

  # On macOS the holder's CPU clock is up to 10 ms behind as a sample is requested.
  def test_short_calls_are_not_taken_for_long_ones
    skip "Ruby 3.2 samples only at a tick" if RUBY_VERSION < "3.3"
    run = traced("#{Stalling.require_hog}; #{VICTIM}; 2000.times { Hog.keep_gvl 0.0005 }; victim.kill.join")
    stalls = run.trace.in_category("sample").filter_map { _1.dig("args", "stall_ns") }

    assert_operator stalls.count { _1 > 1_500_000 }, :<, stalls.size / 10.0, stalls
  end

  private

  def minitest_flags = ["-I", File.dirname($LOAD_PATH.resolve_feature_path("minitest").last)]

  def blame(code)
    scenario(<<~RUBY)[:blame]
      #{Stalling.require_hog}
      #{VICTIM}
      report = GvlTracing.measure do
        GvlTracing.span("hog") { sleep(0.01) && #{code} }
      end
      victim.kill.join
      note blame: report.to_h[:blame]
    RUBY
  end
end
