# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/footprint"
require_relative "support/scripted_trace"
require "gvl-tracing"
require "gvl_tracing/traces/trace_source"

class TraceSourceTest < GvlTest
  Source = GvlTracing.const_get(:TraceSource)
  MS = 1_000_000

  def test_events_have_named_fields
    path = scripted do
      span("job", size: 3) { hold(5, kind: "c_call") }
      lose(4)
    end
    events = read(path, :events).group_by { |event| event[:type] }
    frames = ScriptedTrace::STACK.map { |method_name, path, line| {method_name:, path:, line:} }

    assert_equal [{type: :sample, pid: 7, tid: 1, time: 5 * MS, kind: :c_call, late: false, partial: false, blocks_event_loop: false, interval: 5 * MS,
                   stall: 5 * MS, stack: frames}], events[:sample]
    assert_equal [{type: :span_open, pid: 7, tid: 1, time: 0, id: 1, name: "job", attributes: {size: 3}}], events[:span_open]
    assert_equal [[4], %w[culprit victim]], [events[:loss].map { _1[:lost] }, events[:name].map { _1[:name] }]
    assert_equal [[7, "web-1"]], read(path, :processes).map { |process| [process[:pid], process[:metadata][:host]] }
  end

  def test_a_wait_is_divided_by_holder_and_not_by_inner_spans
    path = scripted(names: %w[first victim second]) do
      span("request", tid: 2, route: "/") do
        enter(1, "running")
        enter(2, "wants_gvl")
        pass(10)
        enter(1, "waiting", "io")
        pass(1)
        enter(3, "running")
        pass(20)
        enter(3, "waiting", "io")
        enter(2, "running")
        pass(2)
        enter(1, "wants_gvl")
        span("query", tid: 2) do
          pass(3)
          enter(2, "waiting", "io")
          pass(4)
        end
      end
    end
    query, request = read(path, :spans)

    assert_equal({pid: 7, tid: 2, id: 1, thread_name: "victim", name: "request", attributes: {route: "/"}, began: 0,
                  ended: 40 * MS, end: nil, running: 5 * MS, waited: 31 * MS, caused: 3 * MS, gc: 0}, request.except(:slices))
    assert_equal [[:wants_gvl, nil, 0, 10, 1], [:wants_gvl, nil, 10, 11, nil], [:wants_gvl, nil, 11, 31, 3],
      [:running, nil, 31, 36, nil], [:waiting, :io, 36, 40, nil]], slices_of(request)
    assert_equal [[:running, nil, 33, 36, nil], [:waiting, :io, 36, 40, nil]], slices_of(query)
  end

  def test_a_span_whose_end_was_lost_ends_at_the_gap
    path = scripted do
      row("b", ts:, cat: "span", id2: {local: "1"}, name: "brief", args: {tid: 1, id: 1})
      pass(2)
      lose(1)
      pass(500)
    end
    span, = read(path, :spans)

    assert_equal [:cut, 2 * MS, [[:waiting, nil, 0, 2, nil]]], [span[:end], span[:ended], slices_of(span)]
  end

  def test_a_real_trace_agrees_with_its_json_and_its_report
    run = traced(<<~RUBY)
      Array.new(3) do
        Thread.new do
          paused = Fiber.new { GvlTracing.span("fiber") { Fiber.yield } }.tap(&:resume)
          20.times { GvlTracing.span("outer") { Thread.pass.then { GvlTracing.span("inner") { sleep(0.001) && Thread.pass } } } }
          GvlTracing.span("failing") { GC.start.then { raise "no" } } rescue paused.resume
        end
      end.each(&:join)
    RUBY
    trace = run.trace
    spans = read(run.path("out.json"), :spans)
    changes = read(run.path("out.json"), :events).select { |event| event[:type] == :state }.group_by { |event| event[:tid] }
    tracks = trace.threads.to_h { |track| [track.tid, track] }

    states = %w[wants_gvl running gc waiting sleeping]
    tracks.each { |tid, track| assert_equal track.of(*states).map(&:name), changes[tid].map { _1[:state].to_s }.select { states.include?(_1) } }
    spans.each do |span|
      span[:slices].each do |slice|
        middle = (slice[:from] + slice[:to]) / 2e6
        holder = tracks.values.find { |track| %w[running gc].include?(track.at(middle)&.name) }
        assert_equal slice[:state].name, tracks[span[:tid]].at(middle).name
        assert_equal [holder&.tid], [slice[:holder]] if slice[:state] == :wants_gvl
      end
      assert_equal span.values_at(:running, :waited, :gc), %i[running wants_gvl gc].map { |state| time_in(span, state) }
    end
    assert(spans.any? { |span| span[:slices].any? { |slice| slice[:holder] } })

    rows = GvlTracing.const_get(:ReportLoader).new.read([run.path("out.json")]).spans
    assert_equal %w[failing fiber inner outer], rows.map(&:name).sort
    rows.each do |row|
      own = spans.select { |span| span[:name] == row.name }
      assert_equal [row.count, row.raised, row.total], [own.size, own.count { _1[:end] == :raised }, own.sum { _1[:ended] - _1[:began] }]
      %i[running waited caused gc].each { |total| assert_equal row.public_send(total), own.sum { _1[total] } }
    end
  end

  def test_a_damaged_trace_is_an_error
    path = scripted { %w[early late].each { |name| span(name) { pass(1) } } }
    File.write(path, File.read(path).sub('"ts":2000', '"ts":"x"'))

    assert_match(/trace\.json: line \d+.*`ts`/, assert_raises(GvlTracing::Error) { read(path, :spans) }.message)
  end

  def test_memory_is_flat_even_under_a_span_that_lasts_the_whole_trace
    path = long_trace(250_000)
    run = scenario(<<~RUBY, flags: ["-r", File.join(__dir__, "support/footprint")])
      require "gvl_tracing/traces/trace_source"
      %i[spans events].each do |items|
        count, sizes, last = 0, [], nil
        GvlTracing.const_get(:TraceSource).new(#{path.dump}).each(items) do |item|
          sizes << Footprint.resident_kb if (count += 1) % 50_000 == 0
          last = item
        end
        note items => {count:, growth_kb: sizes.last - sizes.first, last:}
      end
    RUBY

    assert_equal [250_001, "all", nil], [run[:spans][:count], *run[:spans][:last].values_at(:name, :slices)]
    assert_operator run[:events][:count], :>, 1_000_000
    %i[spans events].each { |items| assert_operator run[items][:growth_kb], :<, 4000 } if Footprint.memory_is_telling?
  end

  # With the collector off, only an explicit release frees a reader. The long trace jumps out of `feed`, and the short
  # one out of `finish`.
  def test_leaving_the_block_early_stops_the_yields_and_leaks_nothing
    paths = [long_trace(8000), scripted { 3.times { span("short") { pass(1) } } }]
    run = scenario(<<~RUBY, flags: ["-r", File.join(__dir__, "support/footprint")])
      require "gvl_tracing/traces/trace_source"
      source, yields = GvlTracing.const_get(:TraceSource), 0
      leave = lambda do |path|
        broken = source.open([path]) { |(trace)| trace.each(:spans) { break :broken if yields += 1 } }
        source.open([path]) { |(trace)| trace.each(:events) { raise IOError if yields += 1 } }
      rescue IOError
        broken
      end
      #{paths}.each(&leave)
      before = Footprint.take
      GC.disable
      results = (#{paths} * 30).map(&leave)
      note results: results.uniq, yields:, kb: Footprint.resident_kb - before.resident_kb,
        descriptors: Dir.children("/dev/fd").size - before.descriptors
    RUBY

    assert_equal [[:broken], 124, 0], [run[:results], run[:yields], run[:descriptors]]
    assert_operator run[:kb], :<, 10_000 if Footprint.memory_is_telling?
  end

  private

  def scripted(**options, &script) = ScriptedTrace.write(File.join(scratch, "trace.json"), **options, &script)

  def read(path, items)
    found = []
    Source.open([path]) { |(source)| source.each(items) { |item| found << item } }
    found
  end

  def slices_of(span) = span[:slices].map { [_1[:state], _1[:reason], _1[:from] / MS, _1[:to] / MS, _1[:holder]] }

  def time_in(span, state) = span[:slices].sum { |slice| (slice[:state] == state) ? slice[:to] - slice[:from] : 0 }

  # Many spans of two slices each, inside one that never closes.
  def long_trace(count)
    span = ->(phase, ts, id, name) { %({"ph":"#{phase}","pid":1,"ts":#{ts},"cat":"span","id2":{"local":"1"},"name":"#{name}","args":{"tid":1,"id":#{id}}},\n) }
    state = ->(ts, name) { %({"ph":"B","pid":1,"tid":1,"ts":#{ts},"name":"#{name}"},\n{"ph":"E","pid":1,"tid":1,"ts":#{ts + 1}},\n) }
    File.open(File.join(scratch, "long.json"), "w") do |file|
      file << "[\n" << state[0, "waiting"] << span["b", 1, 1, "all"]
      (1..count).each do |step|
        ts = 2 * step - 1
        file << span["b", ts, step + 1, "step"] << state[ts, "running"] << state[ts + 1, "waiting"] << span["e", ts + 2, step + 1, "step"]
      end
      file << %({"ph":"M","pid":1,"tid":1,"name":"thread_name","args":{"name":"main"}}\n]\n)
      file.path
    end
  end
end
