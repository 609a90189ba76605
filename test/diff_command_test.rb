# frozen_string_literal: true

require "test_helper"
require_relative "support/command_line"
require_relative "../lib/gvl_tracing"
require_relative "../lib/gvl_tracing/report/comparison"

class DiffCommandTest < GvlTest
  include CommandLine

  Comparison = GvlTracing.const_get(:Comparison)

  def test_shows_a_doubling_by_span_and_line
    assert_equal <<~TEXT, gvl_tracing("diff", requests(10), requests(20)).out
      Verdict: waiting is significantly worse in 1 span.
                traced  GVL busy  waiting per s  spans per s
        before  1.60 s       25%         250 ms         25.0
        after   2.00 s       40%         400 ms         20.0

      Spans, per instance
        span     count           before    after  change  evidence
        GET /  40 → 40  waited        0        0      0%  within noise
                        caused  10.0 ms  20.0 ms   +100%  significant: worse
                        took    10.0 ms  20.0 ms   +100%  significant: worse

      Waiting caused, by line; sampled, and not tested
         before    after  change  kind  where              method
        Per GET /:
        10.0 ms  20.0 ms   +100%  ruby  jobs/crunch.rb:12  Object#crunch
    TEXT
  end

  def test_fails_only_beyond_the_stated_growth
    before, after = requests(10), requests(20)
    result = gvl_tracing("diff", before, after, "--fail-over", "50%", "--json", status: 1)
    assert_equal %(gvl-tracing: regression: span "GET /" caused 20.0 ms per instance, up from 10.0 ms\n), result.err
    assert_equal [["GET /", "caused", 1.0]], result.json[:regressions].map { |row| [row[:span], row[:figure], row[:change].round(6)] }
    assert_empty gvl_tracing("diff", before, after, "--fail-over", "150", "--json").json[:regressions]
    assert_match(/significantly better in 1 span/, gvl_tracing("diff", after, before, "--fail-over", "0").out)
  end

  def test_a_closed_pipe_does_not_hide_a_regression
    reader, writer = IO.pipe
    reader.close
    system(*COMMAND, "diff", requests(10), requests(20), "--fail-over", "50", out: writer, err: File::NULL)
    assert_equal 1, Process.last_status.exitstatus
  end

  def test_a_longer_run_is_no_change
    diff = gvl_tracing("diff", requests(10), requests(10, count: 400), "--fail-over", "0", "--json").json
    assert_equal [40, 400], diff[:spans][0].values_at(:before_count, :after_count)
    assert_equal [["span", 10, 10]], diff[:lines].map { |line| line.values_at(:per, :before_ms, :after_ms) }
  end

  def test_one_outlier_is_noise
    after = scripted { 40.times { |number| span("GET /") { hold(number.zero? ? 500 : 10) } } }
    assert_match(/no significant change.*\+12\d%  within noise/m, gvl_tracing("diff", requests(10), after, "--fail-over", "0").out)
  end

  def test_a_tiny_change_counts_only_when_asked_for
    paths = [requests(0.1), requests(0.4), "--fail-over", "50"]
    gvl_tracing("diff", *paths, status: 0)
    gvl_tracing("diff", *paths, "--min-change", "100us", status: 1)
  end

  def test_a_gate_that_can_test_nothing_fails
    result = gvl_tracing("diff", requests(10, count: 4), requests(90, count: 4), "--fail-over", "50", status: 1)
    assert_match(/needs a span that ran 5 times/, result.err)
    assert_match(/too few to tell/, result.out)
  end

  def test_time_outside_spans_is_compared_per_second
    before, after = [[1, 100], [4, 200]].map { |count, length| scripted("#{count}.json") { count.times { hold(length) && pass(999.99 - length) } } }
    assert_equal [["second", 100, 200]], gvl_tracing("diff", before, after, "--json").json[:lines].map { |line| line.values_at(:per, :before_ms, :after_ms) }
  end

  def test_follows_a_line_that_an_edit_moved
    after = requests(10, stack: [["Object#crunch", "/app/jobs/crunch.rb", 99]])
    assert_equal [["jobs/crunch.rb:99", 10, 10]], gvl_tracing("diff", requests(10), after, "--json").json[:lines].map { |line| line.values_at(:location, :before_ms, :after_ms) }
  end

  def test_lists_spans_that_only_one_trace_has
    out = gvl_tracing("diff", requests(10), requests(10, name: "new\e[2J")).out
    assert_match(%r{GET / +40 → 0 +gone\n +new\\e\[2J +0 → 40 +new}, out)
    refute_includes out, "\e"
  end

  def test_a_location_is_whole_in_a_pipe_and_on_a_narrow_terminal
    location = "#{"deep/" * 20}crunch.rb:12"
    paths = [10, 20].map { |length| requests(length, stack: [["Object#crunch", "/app/#{location.delete_suffix(":12")}", 12]]) }
    assert_includes gvl_tracing("diff", *paths).out, "ruby  #{location}  Object#crunch\n"
    assert_includes on_terminal("diff", *paths, columns: 80), "ruby  Object#crunch\r\n    at #{location}\r\n"
  end

  def test_warns_of_lost_events
    assert_match(/trace\.json: The buffer overflowed and lost 9 events/, gvl_tracing("diff", requests(10), scripted { hold(5) && lose(9) && pass(5) }).err)
  end

  def test_bad_input
    assert_refuses(/name two traces/, "diff", "one.json", status: 2)
    assert_refuses(/only once/, "diff", "-", "-", status: 2)
    assert_refuses(/expected a percentage/, "diff", "a.json", "b.json", "--fail-over", "much", status: 2)
    assert_refuses(/diff_command_test\.rb/, "diff", requests(10), __FILE__)
    ["", "speed", "lock,\xff"].each { assert_refuses(/expected all, or any of waited,/, "diff", "a.json", "b.json", "--fail-on", _1, status: 2) }
    [%w[--fail-on all], %w[--allow-partial]].each { assert_refuses(/need --fail-over/, "diff", "a.json", "b.json", *_1, status: 2) }
    assert_refuses(/is empty/, "diff", requests(10), scripted { nil })
  end

  # Two-sided critical values of Student's t with 18 degrees of freedom.
  def test_p_values_match_students_distribution
    {2.101 => 0.05, 2.878 => 0.01, 3.922 => 0.001}.each do |t, expected|
      sides = [0, t].map { |mean| Comparison::Estimate.new(count: 10, mean:, variance: 5.0) }
      assert_in_epsilon expected, Comparison::Change.new(*sides, alpha: 1, floor: 0).p_value, 0.05
    end
  end

  def test_skewed_noise_seldom_alarms_and_a_doubling_nearly_always_does
    random = Random.new(8)
    draw = lambda do |mean|
      values = Array.new(200) { -mean * Math.log(1 - random.rand) }
      Comparison::Estimate.of(values.size, values.sum, values.sum { |value| value**2 })
    end
    alarms = ->(after) { 500.times.count { Comparison::Change.new(draw.call(1), draw.call(after), alpha: 0.01, floor: 0).significant? } }
    assert_includes 1..10, alarms.call(1)
    assert_operator alarms.call(2), :>=, 499
  end

  private

  # Holds of `milliseconds` on average, by turns a fifth shorter and a fifth longer.
  def requests(milliseconds, count: 40, name: "GET /", **options)
    scripted("#{@files = @files.to_i + 1}.json") do
      count.times { |number| span(name) { hold(milliseconds * (number.even? ? 0.8 : 1.2), **options) } && pass(30) }
    end
  end
end
