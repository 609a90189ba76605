# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/stalling"

# Compiled code notices a request late, and so does an operator. So a stalled holder's stack is read by a helper process.
class JitTest < GvlTest
  STAGE = <<~RUBY
    def present(value) = value.frozen?

    def compute(seconds)
      value = Hog.keep_gvl(seconds) # computing
      present(value)
    end

    def compute_then_block(seconds)
      Hog.keep_gvl(seconds) # first
      Hog.block(2 * seconds) # second
      present(seconds)
    end

    def compute_twice(seconds)
      Hog.keep_gvl(seconds) # shorter
      Hog.keep_gvl(2 * seconds) # longer
      present(seconds)
    end

    def helpers_time = Process.times.then { |times| times.cutime + times.cstime }

    def beside_a_victim(**options)
      50.times { [compute(0), compute_then_block(0), compute_twice(0)] }
      victim = Thread.new { loop { sleep 0.0005 } }
      report = GvlTracing.measure(**options) { GvlTracing.span("hog") { sleep(0.01) && yield } }
      victim.kill.join
      note report: report.to_h, text: report.to_s, folded: report.export(:folded), helpers_time:
    end
  RUBY

  def setup
    skip "Ruby 3.2 cannot take another thread's stack" if RUBY_VERSION < "3.3"
    needs :helper_processes
  end

  def test_a_long_call_is_named_and_not_the_method_after_it
    [{}, MN_THREADS].each do |env|
      run = warm("Thread.new { beside_a_victim { 3.times { compute 0.1; sleep 0.002 } } }.join", env:)

      assert_equal ["c_call", "Hog.keep_gvl", line_of("computing")], @rows.first.values_at(:kind, :method, :location)
      assert_operator share_of("computing"), :>, 0.9
      assert_operator run[:helpers_time], :>, 0
    end
  end

  # Ruby delivers the request to the new thread, so only a tick takes the sample.
  def test_a_long_call_after_a_new_thread_and_a_brief_call_is_named
    warm(<<~RUBY, flags: %w[--yjit --yjit-call-threshold=100000])
      beside_a_victim do
        5.times do
          waiter = Thread.new {}
          Hog.block(0.008)
          Hog.block(0.25) # long
          waiter.join
        end
      end
    RUBY

    assert_operator share_of("long"), :>, 0.7, @rows
  end

  def test_a_call_in_a_fiber_is_named_when_the_jit_starts_during_the_recording
    warm(<<~RUBY, flags: [])
      beside_a_victim do
        RubyVM::YJIT.enable
        200.times { compute 0.0002 }
        Fiber.new { compute 0.4 }.resume
      end
    RUBY
    assert_equal ["c_call", line_of("computing")], @rows.first.values_at(:kind, :location)
  end

  def test_two_calls_in_one_stall_each_get_their_share
    warm("beside_a_victim { 5.times { compute_twice 0.05; sleep 0.002 } }")
    assert_in_delta 0.33, share_of("shorter"), 0.1
    assert_in_delta 0.67, share_of("longer"), 0.1

    warm("beside_a_victim { 5.times { compute_then_block 0.05; sleep 0.002 } }")
    assert_equal [["blocked", "Hog.block", line_of("second")], ["c_call", "Hog.keep_gvl", line_of("first")]],
      @rows.first(2).map { |row| row.values_at(:kind, :method, :location) }
    assert_in_delta 0.33, share_of("first"), 0.1
  end

  def test_many_short_calls_are_named_or_left_unnamed
    warm("beside_a_victim { 1000.times { compute 0.001 } }")

    assert_operator share_of("computing"), :>, 0.5, @rows
    assert_operator share { |row| row[:location] && row[:location] != line_of("computing") }, :<, 0.05, @rows
  end

  def test_without_signals_there_is_no_helper_and_no_code_is_named
    work = "3.times { compute 0.1; sleep 0.002 }"
    {
      "beside_a_victim(signals: false) { #{work} }" => {},
      "GvlTracing.monitor(signals: false); beside_a_victim { #{work} }" => {},
      "GvlTracing.flight_recorder('dumps', signals: false); beside_a_victim { #{work} }" => {},
      "GvlTracing.start('out.json', signals: false) { beside_a_victim { #{work} } }" => {},
      "beside_a_victim { #{work} }" => {"GVL_TRACING_SIGNALS" => "off"}
    }.each do |code, env|
      run = warm(code, env:)

      assert_equal 0, run[:helpers_time], code
      assert_equal ["hog", "c_call", nil, nil, nil], @rows.first.values_at(:span, :kind, :method, :location, :callee)
      assert_includes run[:report][:findings].map { _1[:message] }.join, 'The worst is span "hog".'
      assert_match(/The JIT hid the line of a call, which returned at or before scenario.rb:\d/, run[:text].gsub(/\s+/, " "))
      refute_includes run[:text], "present"
      assert_match(/at or before this point/, run[:folded].lines.grep_v(/descheduled|throttled/).max_by { _1[/\d+$/].to_i }.split(";").last)
    end
  end

  def test_run_passes_its_flag_on
    run = scenario(<<~RUBY)
      arguments = ["run", "--no-signals", "--", RbConfig.ruby, "-e", "print ENV['GVL_TRACING_SIGNALS']"]
      note value: IO.popen([RbConfig.ruby, #{"#{ROOT}/exe/gvl-tracing".dump}, *arguments], &:read)
    RUBY
    assert_equal "0", run[:value]
  end

  def test_the_program_sees_no_child_no_signal_and_no_handler
    run = warm(<<~RUBY)
      def handlers = File.read("/proc/self/status")[/^SigCgt.*/]
      trap("CHLD") { note signalled: true }
      before = handlers
      beside_a_victim do
        waiter = Thread.new { loop { (Process.wait(-1, Process::WNOHANG); note child: true) rescue sleep 0.0001 } }
        20.times { compute_then_block 0.01; note changed: true if handlers != before }
        waiter.kill.join
      end
      note interruptions: Hog.interruptions
    RUBY

    assert_operator run[:helpers_time], :>, 0
    assert_equal [nil, nil, nil, 0], %i[signalled child changed interruptions].map { run[_1] }
  end

  def test_the_interpreter_names_the_line_of_an_operator_and_not_the_call_after_it
    warm(<<~RUBY, flags: [])
      def double(text)
        longer = text + text # operator
        Process.pid
      end
      text = "x" * 100_000_000
      beside_a_victim { 5.times { double text } }
    RUBY
    assert_equal [line_of("operator"), "Object#double"], @rows.first.values_at(:location, :method)
  end

  def test_a_blocking_call_under_other_c_frames_is_named_itself
    warm("beside_a_victim { Hog.public_send(:block, 0.2) }", flags: [])

    assert_equal "Hog.block", @rows.first[:method]
  end

  def test_a_blocking_call_that_was_not_read_is_named_and_not_what_it_went_on_to_call
    warm("beside_a_victim(signals: false) { Hog.block_then_call(0.2) }", flags: [])

    assert_equal "Hog.block_then_call", @rows.first[:method]
  end

  private

  def warm(code, flags: ["--yjit"], env: {})
    @code = "#{Stalling.require_hog}\n#{STAGE}#{code}\n"
    scenario(@code, flags:, env:).tap do |run|
      report = run[:report]
      @rows = report[:blame].reject { |row| row[:kind] == "descheduled" }
      assert_in_delta report[:waited_ms], report[:blame].sum { _1[:caused_ms] } + report[:unattributed_ms], 0.1
    end
  end

  def line_of(comment) = "scenario.rb:#{@code.lines.index { _1.end_with?("# #{comment}\n") } + 1}"

  def share(&) = @rows.select(&).sum { _1[:caused_ms] } / @rows.sum { _1[:caused_ms] }

  def share_of(comment) = share { |row| row[:location] == line_of(comment) }
end
