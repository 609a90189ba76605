# frozen_string_literal: true

require_relative "test_helper"

class SpanTest < GvlTest
  # Each row of the span lanes, as "b name" or "e how".
  def outline(trace)
    trace.in_category("span").filter_map do |row|
      {"b" => "b #{row["name"]}", "e" => "e #{row.dig("args", "end")}".strip}[row["ph"]]
    end
  end

  def test_spans_nest_and_return_their_blocks_value
    run = traced('note value: GvlTracing.span("outer") { GvlTracing.span(:inner) { 7 } }')
    assert_equal 7, run[:value]
    assert_equal ["b outer", "b inner", "e", "e"], outline(run.trace)
  end

  def test_while_nothing_records_a_span_only_yields
    run = scenario(<<~RUBY)
      note value: GvlTracing.span("idle") { |span| span.name = "other"; span[:key] = 1; [span.name, span[:key]] }
      note mark: GvlTracing.mark("idle")
    RUBY
    assert_equal [nil, nil], run[:value]
    assert_nil run[:mark]
  end

  def test_wrong_arguments_raise_whether_or_not_anything_records
    run = scenario(<<~RUBY)
      def errors = [-> { GvlTracing.span(42) {} }, -> { GvlTracing.mark("x", attributes: [1]) }].map { _1.call rescue $!.message }
      note idle: errors, recording: GvlTracing.start("out.json") { errors }
    RUBY
    assert_equal ["a name must be a String or a Symbol, not Integer", "attributes must be a Hash, not Array"], run[:idle]
    assert_equal run[:idle], run[:recording]
  end

  def test_only_an_exception_marks_a_span_as_raised
    run = traced(<<~RUBY)
      note error: (GvlTracing.span("raises") { raise IOError, "mine" } rescue $!.message)
      catch(:out) { GvlTracing.span("throws") { throw :out } }
      begin
        raise "earlier"
      rescue
        GvlTracing.span("in rescue") {}
        GvlTracing.span("breaks in rescue") { break }
      end
      Thread.new { GvlTracing.span("killed") { Thread.current.kill } }.join
    RUBY
    assert_equal "mine", run[:error]
    assert_equal ["e raised", "e", "e", "e", "e"], outline(run.trace).grep(/\Ae/)
  end

  def test_attributes_keep_their_types_and_any_text
    trace = traced(<<~'RUBY').trace
      given = {order: 42, "big" => 2**70, ratio: 0.5, nan: Float::NAN, ok: true, none: nil, odd: BasicObject.new}.freeze
      GvlTracing.span("say \"hi\"\n\xFF", attributes: given) { |span| span[:late] = "caf\u00e9".encode("ISO-8859-1") }
      GvlTracing.mark("flushed", attributes: {keys: 3})
    RUBY
    opening, closing = trace.in_category("span").last(2)
    attributes = opening.dig("args", "attributes")
    assert_equal "say \"hi\"\n\uFFFD", opening["name"]
    assert_match(/BasicObject/, attributes.delete("odd"))
    assert_equal({"order" => 42, "big" => (2**70).to_s, "ratio" => 0.5, "nan" => "NaN", "ok" => true, "none" => nil}, attributes)
    assert_equal({"late" => "caf\u00e9"}, closing.dig("args", "attributes"))
    assert_equal [["flushed", {"keys" => 3}]], trace.in_category("mark").map { |row| [row["name"], row.dig("args", "attributes")] }
  end

  def test_floats_are_written_exactly_and_can_be_read_back
    floats = {"max" => Float::MAX, "min" => Float::MIN, "time" => 1_700_000_000.123456, "tenth" => 0.1}
    run = scenario(<<~RUBY)
      GvlTracing.start("out.json") { GvlTracing.span("work", attributes: #{floats}) {} }
      note spans: GvlTracing::Report.load("out.json").to_h[:spans].size
    RUBY
    assert_equal [floats, 1], [run.trace.in_category("span").filter_map { |row| row.dig("args", "attributes") }.first, run[:spans]]
  end

  def test_no_failure_of_an_attributes_to_s_reaches_the_program
    trace = traced(<<~RUBY).trace
      [RuntimeError, NotImplementedError, SystemStackError].each do |error|
        value = Object.new.tap { |object| object.define_singleton_method(:to_s) { raise error } }
        GvlTracing.mark("odd", attributes: {value:})
      end
    RUBY
    assert_equal ["#<Object"] * 3, trace.in_category("mark").map { |row| row.dig("args", "attributes", "value")[0, 8] }
  end

  def test_an_error_from_another_thread_is_not_taken_for_a_failure_of_to_s
    run = traced(<<~RUBY)
      value = Object.new
      value.define_singleton_method(:to_s) { Thread.new { Thread.main.raise(IOError) }.join && "text" }
      note raised: (GvlTracing.mark("odd", attributes: {value:}) rescue $!.class.name)
    RUBY
    assert_equal "IOError", run[:raised]
  end

  def test_another_thread_may_add_to_a_hash_that_is_being_recorded
    trace = traced(<<~RUBY).trace
      shared = {slow: Object.new}
      shared[:slow].define_singleton_method(:to_s) { Thread.new { shared[:added] = "done" }.value }
      GvlTracing.mark("shared", attributes: shared)
    RUBY
    assert_equal [{"slow" => "done"}], trace.in_category("mark").map { |row| row.dig("args", "attributes") }
  end

  def test_a_frozen_span_ends_with_its_block
    assert_equal ["b a", "e", "b b", "e"], outline(traced('GvlTracing.span("a", &:freeze); GvlTracing.span("b") {}').trace)
  end

  def test_text_and_attributes_are_cut_at_their_limits
    trace = traced('GvlTracing.span("\u20ac" * 5000, attributes: (1..500).to_h { [_1, 1] }) {}').trace
    opening = trace.in_category("span").find { |row| row["ph"] == "b" }
    assert_equal "\u20ac" * 341, opening["name"]
    assert_equal 64, opening.dig("args", "attributes").size
  end

  def test_spans_beyond_the_depth_limit_still_run
    run = traced(<<~RUBY)
      def dive(depth) = depth.zero? ? :bottom : GvlTracing.span("level") { dive(depth - 1) }
      note value: dive(200)
    RUBY
    assert_equal :bottom, run[:value]
    assert_equal({"b level" => 128, "e" => 128}, outline(run.trace).tally)
  end

  def test_a_renamed_span_opens_again_under_its_new_name
    trace = traced('GvlTracing.span("GET") { |span| GvlTracing.span("inner") { span.name = "Users#show" } }').trace
    assert_equal ["b GET", "b inner", "e paused", "e paused", "b Users#show", "b inner", "e", "e"], outline(trace)
  end

  def test_a_span_may_be_renamed_to_nothing
    run = traced('note live: GvlTracing.measure { GvlTracing.span("GET") { _1.name = "" } }.to_h[:spans].map { _1[:name] }')
    assert_equal [""], run[:live]
    assert_equal ["GET", ""], run.trace.in_category("span").filter_map { _1["name"] if _1["ph"] == "b" }
  end

  def test_a_yielding_fiber_takes_its_spans_with_it
    trace = traced(<<~RUBY).trace
      fibers = %w[a b].map { |name| Fiber.new { GvlTracing.span(name) { Fiber.yield } } }
      GvlTracing.span("loop") { 2.times { fibers.each(&:resume); GC.start } }
    RUBY
    assert_equal ["b loop", "b a", "e paused", "b b", "e paused", "b a", "e", "b b", "e", "e"], outline(trace)
  end

  def test_a_span_that_was_paused_in_an_earlier_trace_still_ends
    trace = scenario(<<~RUBY).trace
      fiber = Fiber.new { GvlTracing.span("parked") { Fiber.yield } }
      GvlTracing.start("earlier.json") { fiber.resume }
      Thread.new { GvlTracing.start("out.json") }.join
      GvlTracing.span("loop") { fiber.resume }
    RUBY
    assert_equal ["b loop", "b parked", "e", "e"], outline(trace)
  end

  def test_a_wrong_call_raises_as_for_any_ruby_method
    run = scenario(<<~RUBY)
      calls = [-> { GvlTracing.span {} }, -> { GvlTracing.span("a", {}) {} }, -> { GvlTracing.span("a", attributes: {}, odd: 1) {} },
        -> { GvlTracing.span("a", attributes: 1) {} }, -> { GvlTracing.span(1) {} }, -> { GvlTracing.span("a") }]
      errors = -> { calls.map { |call| call.call rescue $!.class } }
      note idle: errors.call, recording: GvlTracing.start("out.json") { errors.call }
    RUBY
    assert_equal [[ArgumentError, ArgumentError, ArgumentError, TypeError, TypeError, LocalJumpError]] * 2, [run[:idle], run[:recording]]
    assert_empty outline(run.trace)
  end

  def test_a_fibers_own_to_s_is_never_called
    trace = traced(<<~RUBY).trace
      fiber = Class.new(Fiber) { def to_s = raise("called") }.new { GvlTracing.span("a") { Fiber.new {}.resume; Fiber.yield } }
      2.times { fiber.resume }
    RUBY
    assert_equal ["b a", "e paused", "b a", "e"], outline(trace)
  end

  def test_a_transfer_pauses_the_spans_that_it_leaves
    trace = traced(<<~RUBY).trace
      root = Fiber.current
      other = Fiber.new { GvlTracing.span("other") { root.transfer } }
      GvlTracing.span("root") { other.transfer }
    RUBY
    assert_equal ["b root", "e paused", "b other", "e paused", "b root", "e", "b other", "e cut"], outline(trace)
  end

  def test_spans_that_straddle_the_trace_stay_balanced
    trace = scenario(<<~RUBY).trace
      GvlTracing.span("before") { GvlTracing.start("out.json") }
      GvlTracing.span("after") { GvlTracing.stop }
    RUBY
    assert_equal ["b after", "e cut"], outline(trace)
  end

  def test_a_span_goes_on_after_lost_events
    run = scenario(<<~RUBY)
      GvlTracing.start("out.json", buffer_size: 1024) do
        GvlTracing.span("job") do
          GvlTracing.mark("more than the buffer holds", attributes: {text: "x" * 1000})
          naps 1 until File.read("out.json").include?("lost_events")
          GvlTracing.span("step") { sleep 0.05 } until File.read("out.json").include?('"name":"step"')
        end
      end
    RUBY
    assert_includes outline(run.trace).each_cons(2), ["b job", "b step"]
  end

  def test_abandoned_fibers_and_their_spans_are_collected
    run = traced(<<~RUBY)
      2000.times { Fiber.new { GvlTracing.span("abandoned") { Fiber.yield } }.resume }
      3.times { GC.start }
      note kept: ObjectSpace.each_object(GvlTracing.const_get(:Span)).count
    RUBY
    assert_operator run[:kept], :<, 100
  end

  def test_spans_survive_gc_stress_and_compaction
    trace = traced(<<~'RUBY').trace
      fiber = Fiber.new { GvlTracing.span("parked #{1}") { |span| Fiber.yield; span[:back] = true } }
      GvlTracing.span("outer #{2}") do |span|
        fiber.resume
        GC.verify_compaction_references(expand_heap: true, toward: :empty)
        GC.stress = 1
        span.name = "renamed #{3}"
        fiber.resume
        GC.stress = false
      end
    RUBY
    assert_equal ["b outer 2", "b parked 1", "b renamed 3", "b parked 1"], outline(trace).grep(/\Ab/)
  end

  def test_another_ractor_can_use_spans
    run = scenario(<<~RUBY)
      Warning[:experimental] = false
      def in_ractor = Ractor.new { GvlTracing.span("elsewhere") { |span| span[:a] = 1; 5 } }.then { _1.respond_to?(:value) ? _1.value : _1.take }
      note values: [in_ractor, GvlTracing.start("out.json") { in_ractor }]
    RUBY
    assert_equal [5, 5], run[:values]
    assert_equal ["b elsewhere", "e"], outline(run.trace)
  end
end
