# frozen_string_literal: true

require "test_helper"

class CallersTest < GvlTest
  WAYS_OUT = {
    break: 'GvlTracing.start("out.json") { naps 2; break }',
    return: 'def work = GvlTracing.start("out.json") { naps 2; return }; work',
    throw: 'catch(:out) { GvlTracing.start("out.json") { naps 2; throw :out } }',
    raise: 'GvlTracing.start("out.json") { naps 2; raise "boom" } rescue ($!.message == "boom" or raise)',
    stop: 'GvlTracing.start("out.json") { naps 2; GvlTracing.stop }',
    kill: <<~RUBY,
      inside = Queue.new
      thread = Thread.new { GvlTracing.start("out.json") { naps 2; inside << true; Queue.new.pop } }
      inside.pop
      thread.kill.join
    RUBY
    timeout: <<~RUBY
      require "timeout"
      begin
        GvlTracing.start("out.json") { naps 2; Timeout.timeout(0.01) { Queue.new.pop } }
      rescue Timeout::Error
      end
    RUBY
  }.freeze

  WAYS_OUT.each do |name, code|
    define_method("test_#{name}_inside_the_block_ends_the_trace") do
      run = scenario(<<~RUBY)
        #{code}
        note running: GvlTracing.running?
        File.rename("out.json", "first.json")
        GvlTracing.start("next.json") { naps 1 }
        exit!(0)
      RUBY

      assert_equal [false, ""], [run[:running], run.output]
      assert_equal 2, run.trace("first.json").threads.first.count("sleeping")
      assert_equal 1, run.trace("next.json").threads.first.count("sleeping")
    end
  end

  def test_another_thread_may_stop
    run = scenario('GvlTracing.start("out.json"); naps 2; Thread.new { GvlTracing.stop }.join; exit!(0)')

    assert_equal 2, run.trace.count("sleeping")
  end

  def test_a_trap_may_start_and_stop
    run = scenario(<<~RUBY)
      handled = Queue.new
      trap(:USR1) { handled << (GvlTracing.running? ? GvlTracing.stop : GvlTracing.start("out.json")) }
      2.times do
        Process.kill(:USR1, $$)
        handled.pop
        naps 2
      end
      exit!(0)
    RUBY

    assert_equal [2, ""], [run.trace.count("sleeping"), run.output]
  end

  def test_another_ractor_is_refused_and_the_trace_goes_on
    run = traced(<<~RUBY)
      ractor = Ractor.new do
        [-> { GvlTracing.stop }, -> { GvlTracing.start("other.json") }].map { |call| call.call rescue $!.message }
      end
      note messages: ractor.respond_to?(:value) ? ractor.value : ractor.take
      naps 2
    RUBY

    assert_equal ["GvlTracing can be started and stopped only from the main Ractor"] * 2, run[:messages]
    assert_equal 2, run.trace.count("sleeping")
  end

  def test_racing_starts_and_stops_pair_up_and_leave_whole_files
    run = scenario(<<~'RUBY')
      counts = Array.new(4) do |racer|
        Thread.new do
          Array.new(60) do |round|
            Thread.pass
            (racer + round).even? ? GvlTracing.start("#{racer}-#{round}.json") && 1 : GvlTracing.stop && -1
          rescue GvlTracing::Error
            0
          end
        end
      end.flat_map(&:value)
      counts << -1 if GvlTracing.running? && GvlTracing.stop
      note starts: counts.count(1), stops: counts.count(-1)
      exit!(0)
    RUBY

    assert_equal run[:starts], run[:stops]
    assert_equal run[:starts], whole_traces(run).size
    assert_operator run[:starts], :>, 0
  end

  # A TracePoint stands in for bad luck: it interrupts the gem at its first return, then at its second, and so on.
  def test_a_kill_at_any_moment_leaves_nothing_running
    assert_survives_interruption "Thread.new { attempt.call }.join", "thread = Thread.current; Thread.new { thread.kill }.join"
  end

  # Thread.handle_interrupt does not hold back what a trap handler raises.
  def test_a_trap_that_raises_at_any_moment_leaves_nothing_running
    assert_survives_interruption "trap(:USR1) { raise Interrupt }; begin; attempt.call; rescue Interrupt; end", "Process.kill(:USR1, $$)"
  end

  private

  def whole_traces(run) = Dir.glob("*.json", base: run.dir).select { |name| File.size?(run.path(name)) }.map { |name| run.trace(name) }

  def assert_survives_interruption(caller, interruption)
    run = scenario(<<~RUBY)
      stuck = []
      (1..).each do |moment|
        left = moment
        point = TracePoint.new(:return, :b_return, :c_return) do |event|
          next unless event.path.match?(%r{/(started_trace|trace|recording|recorder|lifecycle)\\.rb}) && (left -= 1).zero?
          #{interruption}
        end
        attempt = -> { point.enable(target_thread: Thread.current) { GvlTracing.start("\#{moment}.json", buffer_size: 65_536) {} } }
        #{caller}
        break note(moments: moment, stuck:) if left.positive?

        begin
          GvlTracing.stop if GvlTracing.running?
          GvlTracing.start("next.json", buffer_size: 4096) {}
        rescue GvlTracing::Error, ArgumentError => error
          break note(moments: moment, stuck: [moment, error.message])
        end
      end
    RUBY

    assert_empty run[:stuck]
    assert_operator run[:moments], :>, 20
    refute_empty whole_traces(run)
  end
end
