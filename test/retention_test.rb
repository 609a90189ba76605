# frozen_string_literal: true

require_relative "test_helper"

# The gem keeps none of the program's objects alive.
class RetentionTest < GvlTest
  # Ruby scans machine stacks conservatively, so a few objects may survive by chance.
  STRAYS = 5

  JOBS = <<~RUBY
    class Job; end

    def note_survivors
      3.times { GC.start }
      note survivors: ObjectSpace.each_object(Job).count
    end

    # A fiber that only its own local variable ties to a job.
    def fiber_with_job
      Fiber.new do
        Thread.current[:job] = Job.new
        yield
      end
    end
  RUBY

  # A collection is sampled on every Ruby, however briefly its caller runs.
  {
    singleton_method: "Job.new.tap { |job| def job.work = GC.start }",
    extended_object: "Job.new.extend(Role)",
    anonymous_class: "Class.new { @job = Job.new; def work = GC.start }.new"
  }.each do |kind, maker|
    define_method(:"test_a_sampled_#{kind}_is_collected") do
      run = traced(<<~RUBY, "gc: true")
        #{JOBS}
        Role = Module.new { def work = GC.start }
        30.times { #{maker}.work }
        note_survivors
      RUBY
      assert_match(/"method":"[^"]*work"/, File.read(run.path("out.json")))
      assert_operator run[:survivors], :<=, STRAYS
    end
  end

  def test_a_stall_check_keeps_no_frame_of_its_longest_stall
    run = scenario(<<~RUBY)
      #{JOBS}
      require "gvl_tracing/runtime/stall_check"
      NUMBERS = Array.new(300_000) { rand }
      checks = Array.new(10) { GvlTracing.const_get(:StallCheck).new(0.001) }
      nested = checks.reduce(-> { note_survivors }) do |inner, check|
        lambda do
          check.run do
            Job.new.tap { |job| def job.work = NUMBERS.sort }.work
            NUMBERS.pop(NUMBERS.size / 4) # So that each watch has another longest stall.
            inner.call
          end
        end
      end
      nested.call
      note stalled: checks.last.stalled?
    RUBY
    assert run[:stalled]
    assert_operator run[:survivors], :<=, 2
  end

  def test_a_closed_span_does_not_keep_its_fiber
    assert_few_survivors "$spans = Array.new(50) { fiber_with_job { GvlTracing.span(:done) { |span| span } }.resume }"
  end

  def test_a_paused_span_does_not_keep_its_abandoned_fiber
    assert_few_survivors "$spans = Array.new(50) { fiber_with_job { GvlTracing.span(:paused) { |span| Fiber.yield(span) } }.resume }"
  end

  def test_a_fiber_that_is_abandoned_while_it_resumes_another_is_collected
    assert_few_survivors <<~RUBY
      root = Fiber.current
      50.times { fiber_with_job { GvlTracing.span(:resumer) { Fiber.new { root.transfer }.resume } }.transfer }
    RUBY
  end

  def test_a_transfer_pauses_the_spans_of_the_fibers_that_wait_for_it
    trace = traced(<<~RUBY).trace
      root = Fiber.current
      inner = Fiber.new { root.transfer }
      Fiber.new { GvlTracing.span("task") { Fiber.new { inner.resume }.resume } }.transfer
      GvlTracing.span("scheduler") {}
      inner.transfer
    RUBY
    outline = trace.in_category("span").filter_map { |row| {"b" => row["name"], "e" => row.dig("args", "end") || "end"}[row["ph"]] }
    assert_equal %w[task paused scheduler end task end], outline
  end

  def test_fibers_that_are_abandoned_after_the_recording_are_collected
    run = scenario(<<~RUBY)
      #{JOBS}
      def nest(depth) = depth.zero? ? GvlTracing.stop : fiber_with_job { GvlTracing.span(:open) { nest(depth - 1); Fiber.yield } }.resume
      GvlTracing.start("out.json")
      Thread.new { nest(50) && nil }.join # Each fiber refers to the next, so no stray pointer may stay on this stack.
      note_survivors
    RUBY
    assert_operator run[:survivors], :<=, STRAYS
  end

  def test_a_forked_child_does_not_keep_the_spans_of_its_parents_threads
    run = traced(<<~RUBY)
      #{JOBS}
      50.times { blocked(Thread.new { GvlTracing.span(:open) { |span| span[:job] = Job.new; sleep } }) }
      Process.wait(fork { note_survivors })
    RUBY
    assert_operator run[:survivors], :<=, STRAYS
  end

  def test_ended_threads_and_their_spans_are_collected
    assert_few_survivors "50.times { blocked(Thread.new { GvlTracing.span(:open, attributes: {job: Job.new}) { sleep } }).kill.join }"
  end

  private

  def assert_few_survivors(code)
    assert_operator traced("#{JOBS}\n#{code}\nnote_survivors")[:survivors], :<=, STRAYS
  end
end
