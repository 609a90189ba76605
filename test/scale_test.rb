# frozen_string_literal: true

require "test_helper"
require "support/footprint"

# heavy/churn_test.rb goes on to 200,000 threads.
class ScaleTest < GvlTest
  FOOTPRINT = ["-r#{__dir__}/support/footprint"].freeze

  def test_two_thousand_live_threads_half_of_them_older_than_the_trace
    run = scenario(<<~RUBY)
      gate = Queue.new
      threads = Array.new(1000) { Thread.new { gate.pop } }
      GvlTracing.start("out.json") do
        threads += Array.new(1000) { Thread.new { gate.pop } }
        Thread.pass until gate.num_waiting == 2000
        gate.close
        threads.each(&:join)
      end
    RUBY
    trace = run.trace

    assert_equal [2001, 2000, 0], [trace.names.compact.size, trace.count("died"), trace.lost_events]
  end

  def test_ended_threads_are_collectable_and_each_has_its_own_tid
    run = traced(<<~RUBY, flags: FOOTPRINT)
      100.times { Array.new(20) { Thread.new {} }.each(&:join) }
      note kept: Footprint.take.thread_objects
    RUBY

    assert_operator run[:kept], :<, 100
    assert_equal 2001, run.trace.threads.size
  end

  def test_a_thousand_cycles_leak_no_memory_descriptor_or_thread
    run = scenario(<<~RUBY, flags: FOOTPRINT)
      def cycles(count) = count.times { |round| GvlTracing.start(round.even? ? "out.json" : "out.json.gz") { GC.start(full_mark: false) if round % 50 == 0 } }
      cycles 200
      before = Footprint.take
      cycles 1000
      deadline = now + 10 # The kernel may still list the last thread for a moment after its join.
      sleep 0.001 until Footprint.tracer_threads.zero? || now > deadline
      note growth: Footprint.take - before, tracer_threads: Footprint.tracer_threads
    RUBY
    growth = run[:growth]

    assert_equal [0, 0], [growth.descriptors, run[:tracer_threads]]
    assert_operator growth.resident_kb, :<, 2000 if Footprint.memory_is_telling?
  end
end
