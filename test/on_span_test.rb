# frozen_string_literal: true

require_relative "test_helper"

class OnSpanTest < GvlTest
  COLLECT = <<~RUBY
    seen = []
    subscription = GvlTracing.on_span do |span|
      seen << %i[name attributes raised? duration running waited caused gc].to_h { [_1, span.public_send(_1)] }
    end
  RUBY

  def test_each_finished_span_is_given_with_no_file
    run = scenario(COLLECT + <<~RUBY)
      note took: timed { GvlTracing.span("first", attributes: {a: 1}) { |span| span[:b] = 2; span.name = "last"; spin 0.03; sleep 0.05 } }
      GvlTracing.span("fails") { raise "no" } rescue nil
      subscription.stop
      subscription.stop
      GvlTracing.span("too late") {}
      note seen:, files: Dir.children(".").sort, threads: Thread.list.size
    RUBY
    span, failed = run[:seen]
    assert_equal [["last", {a: 1, b: 2}, false], ["fails", {}, true]], run[:seen].map { _1.values_at(:name, :attributes, :raised?) }
    assert_includes 0.079..(run[:took] / 1000), span[:duration]
    assert_includes 0.029..(span[:duration] - 0.049), span[:running] + span[:gc]
    assert_equal [0.0, 0.0], [span[:caused], failed[:caused]]
    assert_equal %w[notes.bin output.txt scenario.rb], run[:files]
    assert_equal 1, run[:threads]
  end

  # Sums, from the trace's own rows, what the thread did and caused while its span was open.
  def figures_in(trace, name)
    opening = trace.in_category("span").find { |row| row["name"] == name }
    closing = trace.in_category("span").find { |row| row["ph"] == "e" && row.dig("args", "id") == opening.dig("args", "id") }
    window = TraceRows::Slice.new(name, opening["ts"] / 1000.0, closing["ts"] / 1000.0)
    own = trace.threads.find { |track| track.tid == opening.dig("args", "tid") }
    waits = (trace.threads - [own]).flat_map { |track| track.of("wants_gvl") }
    {
      duration: window.ms, caused: own.of("running", "gc").product(waits).sum { |hold, wait| shared(window, hold, wait) },
      **{running: "running", waited: "wants_gvl", gc: "gc"}.transform_values { |state| own.of(state).sum { shared(window, _1) } }
    }
  end

  def shared(*slices) = [slices.map(&:to).min - slices.map(&:from).max, 0].max

  def test_its_figures_agree_with_the_timeline
    [{}, MN_THREADS].each do |env|
      run = scenario(COLLECT + <<~RUBY, env:)
        heap = Array.new(1_500_000) { Object.new } # Makes the pauses long beside the tolerance.
        GvlTracing.start("out.json") do
          [
            Thread.new { GvlTracing.span("hog") { spin 0.45 } },
            Thread.new { GvlTracing.span("collector") { 3.times { GC.start; spin 0.05; sleep 0.02 } } },
            Thread.new { GvlTracing.span("napper") { 5.times { sleep 0.02 } } }
          ].each(&:join)
        end
        note seen:
      RUBY
      assert_equal 3, run[:seen].size
      assert_operator run[:seen].sum { _1[:caused] }, :>, 0.2
      assert_operator figures_in(run.trace, "collector")[:gc], :>, 20
      run[:seen].each do |span|
        figures_in(run.trace, span[:name]).each do |figure, ms|
          # The hooks learn of a preempted thread's wait a step later than the timeline, and the OS may pause that step.
          assert_in_delta ms, span[figure] * 1000, 10 + ms * 0.1, "#{figure} of #{span[:name]} #{env}"
        end
      end
    end
  end

  def test_threads_that_wait_already_are_counted
    run = scenario(<<~RUBY)
      has_run = false
      Thread.new { loop { (has_run = true) && Thread.pass } }
      Thread.pass until has_run
      #{COLLECT}
      GvlTracing.span("hog") { spin 0.05 }
      note seen:
    RUBY
    assert_in_epsilon run[:seen].first.values_at(:running, :gc).sum, run[:seen].first[:caused], 0.1
  end

  def test_a_paused_fiber_is_not_charged_for_another
    run = scenario(COLLECT + <<~RUBY)
      fiber = Fiber.new { GvlTracing.span("idle") { Fiber.yield } }
      fiber.resume
      note hogged: timed { spin 0.1 }
      fiber.resume
      GvlTracing.span("resumer") { Fiber.new { spin 0.05 }.resume }
      note seen:
    RUBY
    idle, resumer = run[:seen]
    assert_operator idle[:duration] - idle[:running], :>=, 0.099
    assert_operator resumer[:running] + resumer[:gc], :>=, 0.049
  end

  def test_a_callback_that_raises_is_warned_of_once_and_spares_the_others
    run = scenario(%(GvlTracing.on_span { raise "broken" }\n) + COLLECT + <<~RUBY)
      note values: Array.new(3) { |i| GvlTracing.span("work") { i } }, count: seen.size
    RUBY
    assert_equal [[0, 1, 2], 3], [run[:values], run[:count]]
    assert_equal 1, run.output.scan("broken").size
  end

  def test_a_callback_that_cannot_load_its_library_spares_the_program
    run = scenario('GvlTracing.on_span { require "no/such/client" }; note value: GvlTracing.span("work") { :done }')
    assert_equal :done, run[:value]
    assert_match(/LoadError/, run.output)
  end

  def test_no_kind_of_failure_in_a_callback_reaches_the_program
    run = scenario(<<~RUBY)
      Mute = Class.new(StandardError) { def message = nil }
      Broken = Class.new(StandardError) { def message = raise("worse") }
      [Mute, Broken, SystemStackError, RuntimeError.new("d\\u00e9j\\u00e0")].each { |error| GvlTracing.on_span { raise error } }
      note value: GvlTracing.span("work") { :done }
    RUBY
    assert_equal :done, run[:value]
    assert_equal ["Mute: ", "Broken", "SystemStackError: SystemStackError", "RuntimeError: déjà"], run.output.scan(/failed with (.*) \(said/).flatten
  end

  def test_a_span_inside_a_callback_is_not_published
    run = scenario(<<~RUBY)
      names = []
      GvlTracing.on_span { |span| GvlTracing.span("send metrics") { names << span.name } }
      GvlTracing.span("work") {}
      note names:
    RUBY
    assert_equal ["work"], run[:names]
  end

  def test_it_goes_on_in_a_forked_child
    run = scenario(COLLECT + <<~RUBY)
      Process.wait(fork { GvlTracing.span("child") { spin 0.02 }; subscription.stop; note seen: })
    RUBY
    assert_equal ["child"], run[:seen].map { _1[:name] }
    assert_operator run[:seen].first.values_at(:running, :gc).sum, :>=, 0.019
  end
end
