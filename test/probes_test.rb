# frozen_string_literal: true

require "open3"
require "test_helper"

# What needs no tracer. test/heavy/bpftrace_test.rb watches the probes fire.
class ProbesTest < GvlTest
  NAMES = %w[thread_started wants_gvl running waiting thread_died gc_enter gc_exit span_begin span_end].freeze

  def setup = needs(:probes)

  def test_the_command_the_library_and_the_manual_list_the_same_probes
    listing, status = Open3.capture2(RbConfig.ruby, "-I#{ROOT}/lib", "#{ROOT}/exe/gvl-tracing", "probes")
    notes = File.binread(listing[/^Library: +(.+)/, 1]).scan(/stapsdt\0.{24}gvl_tracing\0(\w+)\0([^\0]*)/mn).to_h

    assert_predicate status, :success?
    assert_match(/^Code patching: +possible/, listing)
    assert_equal NAMES, listing.scan(/^  (\w+)\(tid, time/).flatten
    assert_equal NAMES.to_h { [_1, _1.start_with?("span") ? 3 : 2] }, notes.transform_values { _1.split.size }
    assert_equal NAMES, File.read("#{ROOT}/docs/probes.md", encoding: "UTF-8").scan(/^\| `(\w+)` \| `tid`/).flatten
  end

  def test_enabling_starts_no_recording_and_no_thread
    run = scenario(<<~RUBY)
      threads = Dir.children("/proc/self/task")
      note enabled: Array.new(2) { GvlTracing.enable_probes }, running: GvlTracing.running?
      note new_threads: Dir.children("/proc/self/task") - threads, span: GvlTracing.span("unwatched") { _1.name }
      note disabled: Array.new(2) { GvlTracing.disable_probes }
    RUBY

    assert_equal [[true, true], false, [], nil, [nil, nil]], %i[enabled running new_threads span disabled].map { run[_1] }
  end

  def test_a_wrong_value_of_the_variable_is_refused
    run = scenario("", env: {"GVL_TRACING_PROBES" => "maybe"}, success: false)

    assert_match(/GVL_TRACING_PROBES must be .*, not "maybe"/, run.output)
  end

  def test_a_trace_after_dormancy_knows_what_threads_did_meanwhile
    run = scenario(<<~RUBY, env: {"GVL_TRACING_PROBES" => "1"})
      gate = Queue.new
      early = named_thread("early") { Thread.pass while gate.empty?; sleep }
      named_thread("gone") { naps 1 }.join
      GvlTracing.start("first.json") { Thread.pass }
      gate << :go
      Thread.pass until early.stop?
      GvlTracing.start("out.json", gc: false) { GC.start.then { naps 3 } }
    RUBY

    assert_equal ["Main Thread", "early"], run.trace.names
    assert_equal ["sleeping"], run.trace.named("early").slices.map(&:name)
    assert_equal 0, run.trace.count("gc")
    assert_empty run.trace.overlaps
  end

  def test_a_wait_that_ended_during_dormancy_is_blamed_on_nobody
    run = scenario(<<~RUBY)
      GvlTracing.enable_probes
      gate = Queue.new
      waiter = Thread.new { gate.pop.then { sleep } }
      subscription = GvlTracing.on_span {}
      Thread.pass until waiter.stop?
      gate << :go
      spin 0.02
      subscription.stop
      Thread.pass until gate.empty? && waiter.stop?

      GvlTracing.on_span { |span| note caused: span.caused }
      GvlTracing.span("alone") { spin 0.005 }
    RUBY

    assert_equal 0.0, run[:caused]
  end

  def test_threads_that_come_and_go_while_dormant_leave_nothing_behind
    run = scenario(<<~RUBY, env: {"GVL_TRACING_PROBES" => "1"})
      2000.times { Thread.new { Thread.pass }.join }
      Process.wait(fork { GvlTracing.start("child.json") { named_thread("in child") { naps 1 }.join } })
      GvlTracing.start("out.json") { GvlTracing.disable_probes.then { naps 10 } }
    RUBY

    assert_equal 10, run.trace.named("Main Thread").count("sleeping")
    assert_equal ["Main Thread", "in child"], run.trace("child.json").names
  end
end
