# frozen_string_literal: true

require_relative "test_helper"

# Compares the timeline with clocks that the traced threads read themselves. Load stretches every duration, so each
# is bracketed by what was measured, not by what was asked for.
class TruthTest < GvlTest
  # How far the trace's clock may be from the monotonic one.
  SLACK_MS = 0.5

  def test_one_thread_runs_at_a_time
    trace = traced(<<~RUBY).trace
      queue, lock, (reader, writer) = SizedQueue.new(2), Mutex.new, IO.pipe
      [
        Thread.new { 300.times { |i| queue << i } }, Thread.new { 300.times { queue.pop } },
        Thread.new { 300.times { writer.syswrite "x" } }, Thread.new { 300.times { reader.sysread 1 } },
        Thread.new { 100.times { Thread.new { "x" * 100_000 }.join } }, Thread.new { spin 0.15 },
        *Array.new(2) { Thread.new { 50.times { lock.synchronize { sleep 0.0001 }; Thread.pass } } }
      ].each(&:join)
    RUBY
    assert_equal 109, trace.threads.size
    assert_empty trace.overlaps
    assert_equal 0, trace.count("unknown")
    trace.threads.flat_map { |track| track.slices.each_cons(2).to_a }.each do |earlier, later|
      assert_equal earlier.to, later.from
      refute_equal earlier.name, later.name
    end
  end

  def test_a_sleep_lasts_as_long_as_the_clock_says
    run = traced(%(named_thread("sleeper") { note ms: timed { sleep 0.1 } }.join))
    sleeper = run.trace.named("sleeper")
    # Ruby sets its timer, in whole milliseconds under M:N, while the thread is still running.
    assert_includes (99 - SLACK_MS - sleeper.ms("running", "gc"))..(run[:ms] + SLACK_MS), sleeper.ms("sleeping")
    assert_equal ["sleep"], sleeper.reasons("sleeping")
  end

  # Ruby 3.2 wakes a sleeping main thread for other threads' business. It then really takes the GVL, and sleeps again.
  def test_a_sleep_that_ruby_interrupts_is_never_shown_as_waiting
    run = traced(<<~RUBY, "gc: false")
      busy = true
      others = [Thread.new { IO.select(nil, nil, nil, 0.0002) while busy }, Thread.new { Thread.new { sleep 0.0002 }.join while busy }]
      naps = Array.new(20) { [now, sleep(0.002), now].values_at(0, 2) }
      busy = false
      others.each(&:join)
      note(naps:)
    RUBY
    trace = run.trace
    main = trace.named("Main Thread")
    assert_empty main.of("waiting").select { |slice| slice.to < trace.time_of(run[:naps].last.last) - SLACK_MS }
    run[:naps].flatten.each { |moment| assert_holding main, trace.time_of(moment) }
    assert_empty trace.overlaps
  end

  def test_three_busy_threads_run_when_their_own_clocks_say_so
    run = traced(<<~'RUBY')
      logs = Array.new(3) { [] }
      threads = logs.each_with_index.map do |moments, i|
        named_thread("busy #{i}") do
          until logs.none?(&:empty?) && moments.size >= 75
            spin 0.002
            moments << now
          end
        end
      end
      threads.each(&:join)
      note(logs:)
    RUBY
    trace = run.trace
    run[:logs].each_with_index do |moments, i|
      track = trace.named("busy #{i}")
      moments.each { |moment| assert_holding track, trace.time_of(moment) }
      assert_empty track.of("waiting", "sleeping")
    end
    assert_equal ["preempted"], trace.threads.flat_map { |track| track.reasons("wants_gvl") }.uniq
    assert_empty trace.overlaps
  end

  def test_running_time_covers_the_cpu_time_and_fits_the_wall_time
    run = traced(<<~'RUBY')
      Array.new(3) do |i|
        named_thread("busy #{i}") { Array.new(60) { began = cpu_now; spin 0.002; cpu_now - began } }
      end.then { |threads| note steps: threads.map(&:value) }
    RUBY
    held = Array.new(3) { |i| run.trace.named("busy #{i}").ms("running", "gc") }
    # Under M:N the CPU clock is a shared OS thread's, so a step that was preempted reads too long or too short.
    held.zip(run[:steps]) do |ms, steps|
      unbroken = steps.select { |step| step.between?(0, 0.003) }
      assert_operator unbroken.size, :>=, 20
      assert_operator ms, :>=, unbroken.sum * 950
    end
    assert_operator held.sum, :<=, run.trace.named("Main Thread").slices.last.to
  end

  def test_a_thread_preempted_inside_a_method_that_can_wait_is_not_waiting
    trace = traced(<<~RUBY).trace
      deadline = now + 0.5
      lock, queue = Mutex.new, Queue.new
      [
        named_thread("locker") { 100.times { lock.synchronize {} } while now < deadline },
        named_thread("popper") { 100.times { (queue << 1).pop } while now < deadline }
      ].each { |thread| thread.priority = -3 }.each(&:join)
    RUBY
    tracks = [trace.named("locker"), trace.named("popper")]
    assert_empty tracks.flat_map { |track| track.of("waiting", "sleeping") }
    assert_equal ["preempted"], tracks.flat_map { |track| track.reasons("wants_gvl") }.uniq
  end

  # Under M:N, Ruby announces a very short sleep and then often skips it, without a word.
  def test_a_thread_that_skipped_its_sleep_is_running
    run = traced(<<~RUBY)
      named_thread("napper") do
        note moments: [1e-6, 1e-5, 1e-4, 5e-4].flat_map { |nap| [0.002, 0.03].map { |work| sleep nap; spin work; now.tap { spin 0.002 } } }
      end.join
    RUBY
    trace = run.trace
    run[:moments].each { |moment| assert_holding trace.named("napper"), trace.time_of(moment) }
  end

  def test_a_thread_that_skipped_its_sleep_while_the_process_was_idle_is_running
    run = traced(<<~RUBY)
      named_thread("napper") do
        note moments: [1e-6, 1e-5, 1e-4].map { |nap| sleep 0.12; sleep nap; spin 0.002; now.tap { spin 0.15 } }
      end.join
    RUBY
    trace = run.trace
    run[:moments].each { |moment| assert_holding trace.named("napper"), trace.time_of(moment) }
  end

  def test_passing_to_another_thread_is_wanting_the_gvl
    trace = traced(<<~'RUBY').trace
      turn = 0
      Array.new(2) { |i| named_thread("player #{i}") { 20.times { Thread.pass until turn % 2 == i; turn += 1 } } }.each(&:join)
    RUBY
    2.times do |i|
      player = trace.named("player #{i}")
      assert_operator player.of("wants_gvl").map(&:reason).count("passed"), :>=, 15
      assert_equal 0, player.count("waiting", "sleeping")
    end
  end

  def test_passing_to_no_one_is_running
    main = traced("100.times { Thread.pass }", "gc: false").trace.named("Main Thread")
    assert_equal %w[started_tracing running stopped_tracing], main.states
  end

  def test_a_new_thread_begins_with_started_and_ends_with_died
    trace = traced(<<~RUBY).trace
      Thread.report_on_exception = false
      30.times { [Thread.new {}, Thread.new { raise }, Thread.new { sleep }.kill].each { |thread| thread.join rescue nil } }
      sleep 0.001 until Thread.list.one?
      naps 5
    RUBY
    caller_of_start, *others = trace.threads
    assert_equal "started_tracing", caller_of_start.states.first
    assert_equal 90, others.size
    names_by_tid = trace.rows.select { |row| row["name"] }.group_by { |row| row["tid"] }
    others.each do |track|
      assert_match(/\Astarted .*thread_name .*died\z/, names_by_tid[track.tid].map { |row| row["name"] }.join(" "))
      assert_equal %w[started wants_gvl running], track.states.first(3)
      assert_predicate track.tid, :positive?
    end
  end

  private

  def assert_holding(track, time)
    holds = track.of("running", "gc")
    assert holds.any? { |slice| time.between?(slice.from - SLACK_MS, slice.to + SLACK_MS) },
      "#{track.name} read the clock at #{time} ms, during #{track.at(time)}"
  end

  repeat_under_mn_threads
end
