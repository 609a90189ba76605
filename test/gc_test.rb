# frozen_string_literal: true

require_relative "test_helper"

class GcTest < GvlTest
  def test_pauses_last_as_long_as_the_clocks_say
    run = scenario(<<~RUBY)
      kept = Array.new(200_000) { Object.new }
      GC.start
      GvlTracing.start("out.json") do
        began = cpu_now
        note wall_ms: timed { 5.times { GC.start } }, cpu_ms: (cpu_now - began) * 1000, kept: kept.size
      end
    RUBY
    assert_includes (run[:cpu_ms] * 0.8)..(run[:wall_ms] + 0.5), run.trace.ms("gc")
  end

  def test_a_pause_says_minor_or_major_and_why
    run = scenario(<<~RUBY)
      3.times { GC.start }
      GvlTracing.start("out.json") do
        named_thread("major") { GC.start }.join
        named_thread("minor") { GC.start(full_mark: false) }.join
        named_thread("objects") { GC.count.then { |count| Object.new while GC.count == count } }.join
        GC.start
        named_thread("bytes") { GC.count.then { |count| String.new(capacity: 8_000_000) while GC.count == count } }.join
      end
    RUBY
    labels = %w[major minor objects bytes].map { |name| run.trace.named(name).of("gc").map(&:args).reverse.find { |args| args["gc"] } }
    assert_equal({"gc" => "major", "gc_by" => "method", "major_by" => "force"}, labels[0].slice("gc", "gc_by", "major_by"))
    assert_equal({"gc" => "minor", "gc_by" => "method"}, labels[1].slice("gc", "gc_by", "major_by"))
    assert_equal %w[newobj malloc], labels.last(2).map { |label| label["gc_by"] }
  end

  def test_gc_false_shows_pauses_as_running
    trace = traced("3.times { GC.start }", "gc: false").trace
    assert_equal %w[started_tracing running stopped_tracing], trace.named("Main Thread").states
  end

  repeat_under_mn_threads
end
