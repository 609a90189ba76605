# frozen_string_literal: true

require "test_helper"
require_relative "support/command_line"
require_relative "../lib/gvl_tracing"

class FindingsTest < GvlTest
  include CommandLine

  def test_preempted_ruby_gets_the_advice_that_works_on_the_traced_ruby
    {
      {ruby: "4.0.1"} => /start Ruby with RUBY_THREAD_TIMESLICE=10/,
      {ruby: "3.4.0"} => /start Ruby with RUBY_THREAD_TIMESLICE=10/,
      {ruby: "3.4.0", timeslice: 10} => /\AThe timeslice is down to 10 ms already/,
      {ruby: "3.3.6"} => /priority = -3.*3\.3 ignores RUBY_THREAD_TIMESLICE/,
      {ruby: "3.2.2"} => /Thread\.pass .*3\.2 ignores RUBY_THREAD_TIMESLICE/
    }.each do |options, advice|
      finding = only("preempted_ruby", **options) { 5.times { hold(options.fetch(:timeslice, 100), preempted: true) } }
      assert_match advice, finding[:advice]
      assert_includes finding[:message], "Object#crunch at jobs/crunch.rb:12"
    end
  end

  def test_a_timeslice_that_a_busy_machine_drew_out_is_still_one
    only("preempted_ruby") { 5.times { hold(900, preempted: true) } }
  end

  def test_a_timeslice_is_no_cure_for_holds_that_end_sooner
    finding = only("ruby") { 50.times { span("GET /") { hold(4) } && pass(10) } }
    assert_includes finding[:message], 'in span "GET /"'
    refute_includes finding[:advice], "RUBY_THREAD_TIMESLICE"
  end

  def test_names_a_c_call
    finding = only("c_call") { hold(300, kind: "c_call", stack: [["Array#sort", "", 0], *ScriptedTrace::STACK]) }
    assert_includes finding[:message], "100% of the waiting. The worst is Array#sort at jobs/crunch.rb:12"
  end

  def test_names_the_code_that_sets_off_gc
    assert_includes only("gc") { 9.times { hold(20, kind: "gc") } }[:message], "jobs/crunch.rb:12"
  end

  def test_names_the_method_that_the_line_called
    stack = [["String#gsub", "", 0], ["Encoder#escape", "/gems/json/encoder.rb", 3], ["Array#to_json", "/gems/json/array.rb", 9]]
    finding = only("c_call") { hold(300, kind: "c_call", stack: stack + ScriptedTrace::STACK) }
    assert_includes finding[:message], "The worst is String#gsub under Array#to_json at jobs/crunch.rb:12"
  end

  def test_a_blocked_call_is_named_with_its_system_call
    finding = only("blocked") { hold(300, kind: "blocked", stack: [["fsync", "<kernel>", 0], ["Statement#step", "", 0], *ScriptedTrace::STACK]) }
    assert_includes finding[:message], "The worst is Statement#step at jobs/crunch.rb:12, which sleeps in fsync."
  end

  def test_an_explicit_collection_and_a_fork_get_advice_of_their_own
    {["gc", "GC.start"] => /Remove the call/, ["gc", "GC.compact"] => /Remove the call/, ["gc", "Array.new"] => /Allocate fewer/,
     ["c_call", "Process._fork"] => /Fork before it grows/}.each do |(kind, method), advice|
      assert_match advice, only(kind) { hold(300, kind:, stack: [[method, "", 0], *ScriptedTrace::STACK]) }[:advice]
    end
  end

  def test_a_shorter_timeslice_is_advised_only_behind_a_span_that_outlasts_several
    advice = [1, 15].map do |timeslices|
      only("preempted_ruby") { 5.times { span("hog") { timeslices.times { hold(100, preempted: true) } } } }[:advice]
    end
    assert_match(/runs for only 100 ms at a time, so a shorter timeslice would gain little/, advice[0])
    assert_match(/RUBY_THREAD_TIMESLICE=10/, advice[1])
  end

  def test_says_why_the_code_is_unknown
    {"3.2.2" => /3\.3 or later/, "3.4.0" => /stacks: true/, nil => /has no stacks/}.each do |ruby, advice|
      finding = only("unknown_code", ruby:) { 9.times { hold(20, kind: nil) } }
      assert_match advice, finding[:advice]
      assert_includes finding[:message], '"culprit"'
    end
  end

  def test_lists_the_notable_kinds_worst_first
    assert_equal %w[gc c_call], kinds { hold(100, kind: "c_call") && hold(200, kind: "gc") && hold(5) }
  end

  def test_brief_holds_are_no_problem
    assert_includes only("not_the_gvl") { 200.times { hold(0.02) && pass(5) } }[:message], "the GVL is not your problem"
  end

  def test_one_busy_thread_is_no_problem
    assert_match(/hardly shared/, only("not_the_gvl") { enter(1, "running") && pass(900) }[:advice])
  end

  def test_a_busy_machine_is_not_blamed_on_the_holders_that_it_paused
    assert_equal %w[not_the_gvl starved], kinds { 100.times { |turn| hold((turn % 20).zero? ? 60 : 0.02, hand_over: 3) && pass(15) } }
  end

  def test_a_collection_that_a_busy_machine_drew_out_is_no_problem
    assert_equal %w[not_the_gvl starved], kinds { hold(60, kind: "gc") && 100.times { hold(0.02, hand_over: 1) && pass(5) } }
  end

  def test_a_busy_machine_does_not_excuse_real_work
    assert_equal %w[ruby starved], kinds { 100.times { hold(4, hand_over: 3) && pass(15) } }
  end

  def test_rare_long_holds_count_on_a_quiet_machine
    assert_equal %w[ruby], kinds { 100.times { |turn| hold((turn % 20).zero? ? 60 : 0.02) && pass(15) } }
  end

  def test_brief_holds_count_once_they_fill_the_time
    assert_equal %w[ruby], kinds { 1000.times { hold(0.1, hand_over: 0.02) } }
  end

  def test_one_stall_in_a_long_quiet_trace_is_still_told
    path = scripted { hold(300, kind: "c_call") && pass(60_000) }
    assert_match(/\AVerdict: the GVL is mostly free, but now and then it stalls threads.*Long C calls/m, GvlTracing::Report.load(path).to_s)
  end

  def test_gives_no_all_clear_when_much_was_lost
    assert_includes only("lost_events") { pass(10) && lose(5000) && pass(500) }[:message], "5,000 events"
  end

  def test_says_when_names_were_too_many_to_keep
    path = scripted { hold(1) && pass(100) && 51_000.times { |id| span("order #{id}") { nil } } }
    assert_match(/reached its limit on spans/, GvlTracing::Report.load(path).to_h[:findings].last[:message])
  end

  def test_threads_that_run_side_by_side_are_not_taken_for_a_busy_machine
    only("ractors", ruby: nil, names: %w[a b c]) { enter(1, "running") && enter(2, "running") && enter(3, "wants_gvl") && pass(500) }
  end

  def test_real_io_threads_are_no_problem
    run = traced(<<~RUBY)
      Array.new(4) { Thread.new { IO.pipe { |from, to| 60.times { to.write("x") && from.read(1) && sleep(0.005) } } } }.each(&:join)
    RUBY
    assert_match(/\AVerdict: the GVL is not your problem/, GvlTracing::Report.load(run.path("out.json")).to_s)
  end

  def test_a_real_hog_is_a_problem
    run = traced(<<~RUBY)
      hog = Thread.new { GvlTracing.span("hog") { i = 0; loop { i += 1 } } }
      5.times { sleep 0.01 }
      hog.kill.join
    RUBY
    finding = GvlTracing::Report.load(run.path("out.json")).to_h[:findings].find { _1[:kind] != "descheduled" }
    assert_equal "preempted_ruby", finding[:kind]
    assert_match(/scenario\.rb:2 in span "hog"/, finding[:message])
  end

  private

  def findings(...) = GvlTracing::Report.load(scripted(...)).to_h[:findings]

  def kinds(...) = findings(...).map { |finding| finding[:kind] }

  def only(kind, **options, &script)
    found = findings(**options, &script)
    assert_equal [kind], found.map { |finding| finding[:kind] }
    found.first
  end
end
