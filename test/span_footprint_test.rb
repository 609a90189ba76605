# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/footprint"

# Spans take little more of a thread's or a fiber's stack while they are recorded.
class SpanFootprintTest < GvlTest
  def test_recursion_through_spans_goes_nearly_as_deep_as_untraced
    run = scenario(<<~RUBY)
      def dive = GvlTracing.span("level", attributes: {depth: $depth += 1}) { dive }

      def deepest
        $depth = 0
        dive
      rescue SystemStackError
        $depth
      end

      def depths = [Thread.new { deepest }.value, Fiber.new { deepest }.resume]
      note untraced: depths, traced: GvlTracing.start("out.json") { depths }
    RUBY
    run[:untraced].zip(run[:traced]) { |untraced, traced| assert_operator traced, :>=, untraced * 0.9 } if Footprint.memory_is_telling?
  end

  def test_fibers_in_spans_take_little_more_memory_than_untraced
    untraced, traced = ["", "GvlTracing.monitor"].map do |recording|
      scenario(<<~RUBY)[:kb]
        require #{File.join(__dir__, "support/footprint").dump}
        #{recording}
        before = Footprint.resident_kb
        fibers = Array.new(10_000) { |id| Fiber.new { GvlTracing.span("request", attributes: {id:}) { Fiber.yield } }.tap(&:resume) }
        note kb: Footprint.resident_kb - before, fibers: fibers.size
      RUBY
    end
    assert_operator traced, :<=, untraced * 1.25 if Footprint.memory_is_telling?
  end
end
