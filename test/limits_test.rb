# frozen_string_literal: true

require_relative "test_helper"

class LimitsTest < GvlTest
  WRITES = %(def writes(count) = File.open(File::NULL, "w") { |io| count.times { io.syswrite "x" } })

  def test_default_settings_lose_nothing_of_a_burst
    run = scenario(%(#{WRITES}\nGvlTracing.start("out.json") { writes 10_000 }))
    trace = run.trace
    assert_equal 0, trace.lost_events
    assert_includes 10_000..10_005, trace.count("waiting") # Opening and closing let go of the GVL too.
    assert_empty run.output
  end

  def test_max_events_completes_the_file_while_the_program_goes_on
    run = scenario(<<~RUBY)
      #{WRITES}
      GvlTracing.start("out.json", max_events: 100)
      writes 1000
      sleep 0.005 until File.read("out.json").end_with?("]\\n")
      note stopped: GvlTracing.stop
    RUBY
    assert_includes 100..101, run.trace.count("running", "waiting", "wants_gvl", "gc") # With the state at the start.
    assert run[:stopped]
    assert_empty run.output
  end

  def test_a_full_buffer_leaves_a_counted_gap_and_one_warning
    run = scenario(%(#{WRITES}\nGvlTracing.start("out.json", buffer_size: 1024, gc: false, stacks: false) { writes 50_000; naps 20 }))
    trace = run.trace
    assert_predicate trace.lost_events, :positive?
    assert_predicate trace.count("unknown"), :positive?
    assert_match(/\Agvl-tracing: #{trace.lost_events} events were lost.*buffer_size.*\n\z/, run.output)
    assert_in_delta 150_000, trace.lost_events + trace.count("running", "waiting", "wants_gvl"), 1500
  end

  def test_after_a_gap_a_thread_is_unknown_and_never_wrong
    run = scenario(<<~'RUBY'.sub("WRITES", WRITES))
      WRITES
      moments = {}
      GvlTracing.start("out.json", buffer_size: 1024) do
        20.times do |i|
          writes 2000
          named_thread("worker #{i}") { spin 0.002; moments["worker #{i}"] = now; spin 0.002; sleep if i.odd? }.then { |thread| blocked thread }
        end
      end
      note(moments:)
    RUBY
    trace = run.trace
    assert_predicate trace.lost_events, :positive?
    assert_empty trace.overlaps
    assert_equal ["Main Thread", *run[:moments].keys].sort, trace.names.sort
    run[:moments].each_with_index do |(name, moment), i|
      assert_includes ["running", "gc", "unknown", nil], trace.named(name).at(trace.time_of(moment))&.name
      assert_includes i.odd? ? %w[sleeping unknown] : %w[died], trace.named(name).states.last
    end
  end

  repeat_under_mn_threads
end
