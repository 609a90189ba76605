# frozen_string_literal: true

require "test_helper"
require_relative "support/command_line"

# What `diff` makes of new spans, of runs that did not finish, and of figures other than the waiting for the GVL.
class DiffGateTest < GvlTest
  include CommandLine

  def test_a_renamed_hog_fails
    before, after = mix("home" => 1, "search" => 0.1), mix("home" => 1, "search v2\e" => 50)
    assert_equal 'the new span "search v2\e" makes others wait', verdict(before, after)
    result = gate(before, after, status: 1)
    assert_includes result.err, 'new span "search v2\e" caused 50.0 ms per instance, against 100 µs for "search", which is gone'
    assert_match(/search v2\\e +0 → 20 +caused +50.0 ms +new: worse/, result.out)
    assert_equal [["caused", true]], gate(before, after, "--json", status: 1).json[:regressions].map { _1.values_at(:figure, :new) }
  end

  def test_a_renamed_span_is_held_to_the_limit_like_any_other
    before = mix("home" => 1, "search" => 50, "export" => 5)
    assert_equal "no significant change in waiting", verdict(before, mix("home" => 1, "find" => 50, "dump" => 5))
    gate(before, mix("home" => 1, "find" => 70, "dump" => 5), status: 0)
    assert_match(/new span "dump"/, gate(before, mix("home" => 1, "find" => 50, "dump" => 20), status: 1).err)
  end

  def test_a_new_span_fails_only_if_it_is_a_hog
    before = mix("home" => 5)
    assert_match(/against 5.00 ms for the average span/, gate(before, mix("home" => 5, "search" => 50), status: 1).err)
    gate(before, mix("home" => 5, "about" => 5), status: 0)
  end

  def test_a_new_hog_that_runs_once_fails_if_it_doubles_the_waiting
    gate(mix("home" => 5), mix("home" => 5) { span("import") { hold(500) } }, status: 1)
    gate(mix("home" => 5), mix("home" => 5) { span("import") { hold(50) } }, status: 0)
  end

  def test_a_new_span_around_old_work_passes
    gate(mix("home" => 1) { 20.times { hold(50) } }, mix("home" => 1, "search" => 50), status: 0)
  end

  def test_a_hog_outside_spans_is_in_the_verdict
    assert_match(/\Awaiting caused outside spans rose from 0 to 592 ms per second/, verdict(mix("home" => 1), mix("home" => 1) { hold(900) }))
  end

  def test_a_file_that_was_cut_short_fails
    whole, cut = mix("home" => 5), mix("home" => 5)
    File.truncate(cut, File.size(cut) * 9 / 10)
    assert_gap "cut_short", /the second trace was cut short/, whole, cut
    assert_gap "cut_short", /the first trace was cut short/, cut, whole
  end

  def test_a_run_that_never_reached_some_spans_fails
    before = mix("home" => 5, "search" => 5)
    assert_gap "missing_spans", /"search" went from 20 to 0/, before, mix("home" => 5)
    assert_gap "missing_spans", /"search" went from 20 to 2/, before, mix("home" => 5) { 2.times { span("search") { hold(5) } } }
  end

  def test_a_rare_span_may_go
    gate(mix("home" => 5) { 5.times { span("rare") { hold(5) } } }, mix("home" => 5), status: 0)
  end

  def test_a_run_that_died_in_a_span_fails
    before, *died = ["nil", "raise", "exit!(0)"].map.with_index do |ending, index|
      path = File.join(scratch, "#{index}.json")
      program = "40.times { |n| GvlTracing.span('step') { #{ending} if n == 9 } }"
      gvl_tracing("run", "-o", path, "--", RbConfig.ruby, "-e", program, status: nil)
      path
    end
    died.each { |after| assert_gap "died", /10 spans for the first's 40, and did not finish "step"/, before, after }
  end

  def test_a_run_that_lost_much_of_its_time_fails
    assert_gap "lost_events", /second trace lost 6\d% of its threads' time/, mix("home" => 5), mix("home" => 5) { lose(9) && pass(1400) && hold(1) }
    gate(mix("home" => 5), mix("home" => 5) { lose(9) && pass(5) && hold(1) }, status: 0)
  end

  def test_a_shorter_run_passes_with_a_note
    before = scripted("long.json") { 200.times { span("home") { hold(5) } && pass(30) } }
    assert_includes gate(before, mix("home" => 5), status: 0).out, "The second run has 10% as many spans."
  end

  def test_a_longer_duration_is_in_the_verdict_and_fails_when_asked_to
    before, after = [5, 60].map { |length| scripted("#{length}.json") { 20.times { span("home") { pass(length) } } } }
    assert_equal "the duration is significantly longer in 1 span", verdict(before, after)
    assert_equal "the duration is significantly shorter in 1 span", verdict(after, before)
    assert_match(/took 60.0 ms per instance, up from 5.00 ms; .* --fail-on waited,caused,duration$/, gate(before, after, status: 0).err)
    %w[duration all waited,duration].each { |figures| gate(before, after, "--fail-on", figures, status: 1) }
  end

  def test_queue_time_is_compared_over_the_instances_that_have_one
    before, after = [0.002, 0.2].map do |queue_time|
      scripted("#{queue_time}.json") { 10.times { span("home", span_kind: "request", queue_time:) { hold(5) } && span("home") { hold(5) } } }
    end
    assert_equal "queue time is significantly longer in 1 span", verdict(before, after)
    assert_match(/queued +2.00 ms +200 ms +\+9900% +significant: worse/, gate(before, after, status: 0).out)
    assert_match(/"home" queued 200 ms per instance, up from 2.00 ms/, gate(before, after, "--fail-on", "queue", status: 1).err)
  end

  def test_a_rise_in_lock_waits_is_in_the_verdict_and_fails_when_asked_to
    before, after = [1, 30].map { |length| lock_waits(length, locks: true) }
    assert_equal "lock waits are significantly longer in 1 span", verdict(before, after)
    gate(before, after, status: 0)
    result = gate(before, after, "--fail-on", "lock", "--json", status: 1)
    assert_equal [["lock_waited", 1, 30]], result.json[:regressions].map { _1.values_at(:figure, :before_ms, :after_ms) }
  end

  def test_a_figure_that_was_not_recorded_is_not_taken_for_zero
    before, after = lock_waits(1, locks: false), lock_waits(1, locks: true)
    assert_match(/lock was not tested: it needs two traces that record locks/, gate(before, after, "--fail-on", "lock", status: 1).err)
    result = gate(before, after, "--fail-on", "waited,queue", "--json", status: 0)
    assert_match(/queue was not tested: it needs a span with a queue_time/, result.err)
    assert_equal [nil, nil], result.json[:spans][0].fetch_values(:queued, :lock_waited)
  end

  def test_fail_on_replaces_the_default_figures
    gate(mix("home" => 5), mix("home" => 50, "search" => 500), "--fail-on", "waited", status: 0)
  end

  private

  # Twenty instances of each span, which hold the GVL for about that many milliseconds; then the block's script.
  def mix(holds, &rest)
    scripted("mix#{@files = @files.to_i + 1}.json") do
      holds.each do |name, milliseconds|
        20.times { |number| span(name) { hold(milliseconds * (number.even? ? 0.8 : 1.2)) } && pass(30) }
      end
      instance_exec(&rest) if rest
    end
  end

  def lock_waits(milliseconds, locks:)
    scripted("#{milliseconds}-#{locks}.json", locks:) do
      enter(1, "running")
      20.times { span("home") { pass(1) && enter(1, "waiting", "mutex") && pass(milliseconds) && enter(1, "running") } }
    end
  end

  def gate(*arguments, status:) = gvl_tracing("diff", *arguments, "--fail-over", "50%", status:)

  def verdict(before, after) = gvl_tracing("diff", before, after).out[/\AVerdict: (.*)\.$/, 1]

  def assert_gap(kind, pattern, before, after)
    assert_match pattern, verdict(before, after)
    result = gate(before, after, "--json", status: 1)
    assert_match(/#{pattern}.*--allow-partial/, result.err)
    assert_equal ["unclear", [kind]], [result.json[:verdict], result.json[:gaps].map { |gap| gap[:kind] }]
    gate(before, after, "--allow-partial", status: 0)
  end
end
