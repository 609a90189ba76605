# frozen_string_literal: true

require_relative "test_helper"

# Threads that are there before `start`.
class ThreadSnapshotTest < GvlTest
  def test_threads_appear_at_once_in_the_state_that_ruby_reports
    trace = scenario(<<~RUBY).trace
      lock = Mutex.new
      blocked named_thread("sleeper") { sleep }
      blocked named_thread("popper") { Queue.new.pop }
      blocked named_thread("condition") { lock.synchronize { ConditionVariable.new.wait(lock) } }
      named_thread("ended") {}.join
      GvlTracing.start("out.json") { naps 2 }
    RUBY
    main, *others = trace.threads
    assert_equal({"sleeper" => ["sleeping"], "popper" => ["waiting"], "condition" => ["waiting"]},
      others.to_h { |track| [track.name, track.states] })
    others.each { |track| assert_equal main.slices.values_at(0, -1).map(&:to), [track.slices[0].from, track.slices[0].to] }
  end

  def test_a_thread_queued_for_the_gvl_wants_it
    trace = scenario(<<~RUBY).trace
      turns = 0
      named_thread("busy") { loop { turns += 1 } }
      Thread.pass while turns.zero?
      GvlTracing.start("out.json") { turns.then { |before| Thread.pass while turns == before } }
    RUBY
    assert_equal %w[wants_gvl running], trace.named("busy").states.first(2)
    assert_empty trace.overlaps
  end

  def test_a_guess_gives_way_to_events
    trace = scenario(<<~RUBY).trace
      queue = Queue.new
      worker = blocked named_thread("worker") { queue.pop }
      GvlTracing.start("out.json") { queue << 1; worker.join; naps 5 }
    RUBY
    assert_equal %w[waiting wants_gvl running], trace.named("worker").states.first(3)
    assert_equal "died", trace.named("worker").states.last
  end

  def test_the_caller_of_start_comes_first
    trace = scenario(%(named_thread("starter") { blocked Thread.main; GvlTracing.start("out.json") {} }.join)).trace
    assert_equal ["starter", "Main Thread"], trace.names
    assert_equal ["waiting"], trace.named("Main Thread").states
  end

  def test_subclasses_are_not_asked_about_themselves
    trace = scenario(<<~RUBY).trace
      class Job < Thread
        %i[status name to_s inspect backtrace_locations native_thread_id hash].each { |method| define_method(method) { |*| Kernel.raise "asked" } }
      end
      blocked Job.new { sleep }
      GvlTracing.start("out.json") {}
    RUBY
    assert_equal ["sleeping"], trace.named("scenario.rb:4").states
  end

  repeat_under_mn_threads
end
