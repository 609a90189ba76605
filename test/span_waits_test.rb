# frozen_string_literal: true

require_relative "test_helper"

# The waits that OpenTelemetry's spans get come from the hooks' own counters, and agree with the report's.
class SpanWaitsTest < GvlTest
  repeat_under_mn_threads

  # The report moves an event later if the OS paused its hook, so the median of three spans is compared.
  def test_each_spans_waits_are_its_parts_in_the_report
    run = scenario(<<~'RUBY')
      require "monitor"
      SPANS = GvlTracing.module_eval("Spans")

      # As much of the connection_pool gem as the wrapper knows.
      class ConnectionPool
        TimedStack = Class.new
        def initialize = (@available, @key, @key_count, @lock, @returned, @free = Object.new, :held, :count, Mutex.new, ConditionVariable.new, true)
        def size = 1
        def checkout = @lock.synchronize { @returned.wait(@lock) until @free; @free = false; self }
        def checkin(**) = @lock.synchronize { @free = true; @returned.signal }
        def synchronize = checkout.then { yield }.then { checkin(force: true) }
      end

      waits = {}
      work = lambda do |lock, name, random|
        span = GvlTracing.span(name) do |open|
          3.times { lock.synchronize { sleep(random.rand(0.002)) }.then { spin(0.0002) } }
          GC.start if name.start_with?("Mutex")
          open
        end
        waits[name] = SPANS.waits(span)
      end
      report = GvlTracing.measure do
        [Mutex.new, Monitor.new, ConnectionPool.new].zip(%w[Mutex Monitor pool]) do |lock, kind|
          threads = []
          lock.synchronize { 3.times { |seed| threads << blocked(Thread.new { work.call(lock, "#{kind} #{seed}", Random.new(seed)) }) } }
          threads.each(&:join)
        end
      end
      note waits:, parts: report.to_h[:spans].to_h { |span| span.values_at(:name, :parts) }
    RUBY

    %i[gvl lock pool gc].each do |part|
      assert_operator run[:waits].values.sum { |waits| waits[part] }, :>, 0, part
      run[:parts].group_by { |name, _| name.split.first }.each do |kind, spans|
        errors = spans.map { |name, parts| (parts[part] - run[:waits][name][part] * 1000).abs - parts[part] / 100 }
        assert_operator errors.sort[1], :<, 0.5, "#{part} behind the #{kind}"
      end
    end
  end

  def test_a_paused_fiber_gets_none_of_its_threads_waits_and_what_is_not_measured_is_nil
    run = scenario(<<~RUBY)
      def waits(span) = GvlTracing.module_eval("Spans").waits(span)
      GvlTracing.measure(gc: false) do
        lock = Mutex.new
        span = Fiber.new { GvlTracing.span("paused") { Fiber.yield(_1) } }.resume
        holder = blocked(Thread.new { lock.synchronize { sleep 0.02 } })
        lock.synchronize { note paused: waits(span) }
        holder.join
        GvlTracing.span("open") { |open| note elsewhere: Thread.new { waits(open) }.value }
      end
      note idle: waits(GvlTracing.span("idle", &:itself))
    RUBY

    assert_equal({lock: 0.0, pool: 0.0, gc: nil}, run[:paused].except(:gvl))
    assert_equal [nil, nil], [run[:elsewhere], run[:idle]]
  end
end
