# frozen_string_literal: true

require "test_helper"
require_relative "support/stalling"

class StallAssertionTest < GvlTest
  CASES = File.join(__dir__, "support/stall_cases.rb")
  C_CALL = "stall_cases.rb:#{File.readlines(CASES).index { |line| line.include?("def long_c_call") } + 1}".freeze

  def test_a_c_call_fails_with_its_line_and_duration_and_the_rest_pass
    run = checking(<<~RUBY)
      note c_call: verdict { StallCases.long_c_call }, others: %i[ruby_loop nap call_without_gvl].map { |name| verdict { StallCases.send(name) } }
      note value: TEST.assert_no_gvl_stall(1) { :value }, assertions: TEST.assertions, files: Dir.children(".")
    RUBY

    assert_match(/not to stall the GVL for 50.0 ms, but Hog.keep_gvl at \S*#{C_CALL} kept it for [\d.]+ m?s of CPU time/o, run[:c_call])
    assert_equal [[nil] * 3, :value, 5], [run[:others], run[:value], run[:assertions]]
    refute_includes run[:files], "tmp"
  end

  def test_a_call_that_blocks_with_the_gvl_fails_and_names_its_system_call
    run = checking("note long: verdict { Hog.block(0.3) }, short: verdict { 100.times { Hog.block(0.001) } }")

    culprit = (RUBY_VERSION < "3.3") ? "a C call" : 'Hog.block at \S+'
    assert_match(/but #{culprit} kept it for [\d.]+ ms \([\d.]+ ms blocked in #{sleeping_call}\)/, run[:long])
    assert_nil run[:short]
  end

  def test_a_blocking_call_fails_after_the_block_has_created_a_thread
    run = checking(<<~RUBY)
      note long: verdict { Thread.new {}.join && Hog.block(0.3) }, short: verdict { Thread.new {}.join && 100.times { Hog.block(0.001) } }
    RUBY

    assert_match(/kept it for [\d.]+ ms \([\d.]+ ms blocked in #{sleeping_call}\)/, run[:long])
    assert_nil run[:short]
  end

  def test_under_yjit_the_call_is_named_or_else_no_method_is
    skip "conda-forge's Ruby 3.2 has no YJIT" if RUBY_VERSION < "3.3"
    needs :helper_processes

    code = <<~RUBY
      RubyVM::YJIT.enable
      def present(value) = value.frozen?
      def work(seconds) = present(Hog.block(seconds))
      50.times { work 0 }
      note verdict: verdict { work 0.2 }
    RUBY

    assert_match(/but Hog.block at scenario.rb:\d+ kept it/, checking(code)[:verdict])
    assert_match(/but code at or before scenario.rb:\d+ kept it/, checking(code, env: {"GVL_TRACING_SIGNALS" => "0"})[:verdict])
  end

  def test_an_application_under_a_folder_named_gems_is_blamed_rather_than_its_gem
    run = checking(<<~RUBY)
      require "fileutils"
      root = File.expand_path("gems/shop")
      FileUtils.mkdir_p("\#{root}/vendor/gems")
      File.write("\#{root}/vendor/gems/slow.rb", "def slow = Hog.keep_gvl(0.2)")
      File.write("\#{root}/order.rb", "def order = slow")
      %w[vendor/gems/slow order].each { |file| require "\#{root}/\#{file}" }
      note verdict: Dir.chdir(root) { verdict { order } }
    RUBY

    assert_match(/Hog.keep_gvl at order\.rb:1 kept it/, run[:verdict])
  end

  def test_it_nests_and_judges_each_thread_by_itself_during_a_recording
    run = checking(<<~RUBY)
      GvlTracing.start("out.json") do
        hog = Thread.new { verdict { note inner: verdict { StallCases.long_c_call }, after: verdict { StallCases.ruby_loop } } }
        note bystander: verdict { StallCases.ruby_loop(0.001) while hog.alive? }, outer: hog.value
      end
    RUBY

    assert_equal [true, true, nil, nil], [run[:inner].include?(C_CALL), run[:outer].include?(C_CALL), run[:after], run[:bystander]]
    assert_operator run.trace.threads.size, :>=, 2
  end

  # The first loop gives the new thread's OS thread time to start, which is when Ruby takes it for the running one.
  def test_a_thread_that_has_yet_to_run_changes_no_verdict
    [{}, MN_THREADS].each do |env|
      run = checking(<<~RUBY, env:)
        newcomer = -> { sleep(0.001) && Thread.new {} && StallCases.ruby_loop(0.02) }
        note before: newcomer.call.then { verdict { StallCases.long_c_call } }
        note inside: verdict { newcomer.call.then { StallCases.long_c_call } }
        note loop: verdict(0.02) { newcomer.call.then { StallCases.ruby_loop(0.04) }.then { GC.start } }
        ready, go = Queue.new, Queue.new
        other = Thread.new { verdict { ready.push(true) && go.pop && StallCases.ruby_loop(0.02).then { StallCases.long_c_call } } }
        ready.pop && go.push(true) && Thread.new {}
        note by_another: other.value
      RUBY

      %i[before inside by_another].each { |key| assert_includes run[key].to_s, C_CALL, "#{key} #{env}" }
      assert_nil run[:loop]
    end
  end

  def test_garbage_collection_and_switching_fibers_are_no_stall
    run = checking(<<~RUBY)
      counter = (1..).each
      note gc: verdict { StallCases.long_gc }, fibers: verdict { 200_000.times { counter.next } }
    RUBY

    assert_equal [nil, nil], [run[:gc], run[:fibers]]
  end

  # The collection sleeps for longer than the call computes, as it might seem to on a busy machine.
  # Ruby 3.2 is sampled only while another thread waits.
  def test_a_report_and_the_assertion_both_subtract_only_the_cpu_time_of_gc
    run = checking(<<~RUBY)
      report = GvlTracing.measure do
        done = false
        rival = Thread.new { Thread.pass until done }
        message = verdict do
          Hog.slow_down_gc(0.3, 0.7)
          GvlTracing.span("hog") { Hog.keep_gvl_then_collect(0.6) }
        end
        done = true
        rival.join
        note asserted_ms: message[/kept it for ([\\d.]+) ms/, 1].to_f
      end
      note reported_ms: report.to_h[:spans].find { |span| span[:name] == "hog" }[:stall_ms]
    RUBY

    assert_includes 400..620, run[:asserted_ms]
    assert_includes 400..620, run[:reported_ms]
  end

  def test_it_leaves_no_thread_timer_or_handler_however_the_block_ends
    run = checking(<<~RUBY)
      trapped = 0
      trap(63) { trapped += 1 } if linux = File.exist?("/proc/self/status")
      state = -> { linux && File.read("/proc/self/status").scan(/^Sig(?:Ign|Cgt).*/) }
      Thread.new {}.join
      before = state.call
      verdict { StallCases.ruby_loop }
      verdict { raise IOError } rescue note(raised: $!.class)
      catch(:out) { verdict { throw :out } }
      Thread.new { verdict { Thread.exit } }.join
      child = nil
      verdict { Thread.new {}.join }
      verdict { (child = fork) || Thread.new {}.join }
      exit!(verdict { StallCases.long_c_call } ? 0 : 1) unless child
      note child: Process.wait2(child).last.success?, same: state.call == before, trapped:
    RUBY

    assert_equal [IOError, true, true, 0], %i[raised child same trapped].map { |key| run[key] }
  end

  def test_it_works_once_ractors_are_in_use
    run = checking(<<~RUBY)
      Warning[:experimental] = false
      Ractor.new {}.then { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
      note c_call: verdict { StallCases.long_c_call }, loop: verdict { StallCases.ruby_loop }
    RUBY

    assert_includes run[:c_call], C_CALL
    assert_nil run[:loop]
  end

  def test_a_ractor_that_was_idle_may_wake_inside_the_block
    run = checking(<<~RUBY)
      Warning[:experimental] = false
      ractor = idle_ractor
      note loop: verdict { ractor.send(:wake) && StallCases.ruby_loop }, finished: true
    RUBY

    assert_equal [true, nil], [run[:finished], run[:loop]]
  end

  # With any GC hook on, Ruby 3.2 crashes here.
  def test_a_ractor_may_collect_as_it_starts_inside_the_block
    run = checking(<<~RUBY)
      Warning[:experimental] = false
      Ractor.new { Ractor.receive }
      verdict(60) do
        GC.stress = 1
        ractor = Ractor.new { 1 }
        note value: ractor.respond_to?(:value) ? ractor.value : ractor.take
        GC.stress = false
      end
    RUBY

    assert_equal 1, run[:value]
  end

  def test_garbage_collection_is_no_stall_while_a_ractor_lives
    run = checking(<<~RUBY)
      Warning[:experimental] = false
      idle_ractor
      note gc: verdict { StallCases.long_gc }, c_call: verdict { StallCases.long_c_call }
    RUBY

    assert_nil run[:gc]
    assert_includes run[:c_call], C_CALL
  end

  def test_a_wrong_limit_or_a_missing_block_is_refused
    run = scenario(<<~RUBY, flags: minitest_flags)
      require "gvl_tracing/minitest"
      test = Minitest::Test.new("x")
      note limits: [0, -1, "1", nil, Float::NAN].map { |limit| test.assert_no_gvl_stall(limit) {} rescue $!.message }
      note block: (test.assert_no_gvl_stall(1) rescue $!.message)
    RUBY

    assert_equal 5, run[:limits].grep(/\Aseconds must be a positive number, not /).size
    assert_match(/a block is needed/, run[:block])
  end

  private

  def sleeping_call = can?(:system_call_names) ? '\w*nanosleep' : "the kernel"

  def minitest_flags = ["-I", File.dirname($LOAD_PATH.resolve_feature_path("minitest").last)]

  # `verdict` gives the failure's message, or nil.
  def checking(code, env: {})
    needs :cpu_timers if RUBY_VERSION < "3.3" || (RUBY_VERSION < "4.0" && code.match?(/ractor/i))
    scenario(<<~RUBY, env:, flags: minitest_flags)
      require "gvl_tracing/minitest"
      #{Stalling.require_hog}
      require #{CASES.dump}
      TEST = Minitest::Test.new("x")
      def verdict(limit = StallCases::LIMIT, &)
        TEST.assert_no_gvl_stall(limit, &)
        nil
      rescue Minitest::Assertion => failure
        failure.message
      end
      # Returns a Ractor that has finished starting, and has nothing more to do until it is sent a message.
      def idle_ractor
        port = Ractor::Port.new if defined?(Ractor::Port)
        ractor = Ractor.new(port) do |ready|
          ready ? ready.send(true) : Ractor.yield(true)
          Ractor.receive
        end
        port ? port.receive : ractor.take
        ractor
      end
      #{code}
    RUBY
  end
end
