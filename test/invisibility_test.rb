# frozen_string_literal: true

require "test_helper"

class InvisibilityTest < GvlTest
  # YJIT can leave a part of the program in the interpreter for good, once it has discarded compiled code.
  def test_starting_in_a_warm_program_discards_none_of_its_compiled_calls
    skip "this Ruby has no YJIT" if RUBY_VERSION < "3.3"
    run = scenario(<<~RUBY, flags: ["--yjit-stats=quiet"])
      Item = Class.new
      def work = Item.new.then { [_1.class.name, _1.to_s, _1.respond_to?(:size), _1.dup.freeze, _1.hash] }
      100.times { work }
      discarded = -> { RubyVM::YJIT.runtime_stats.fetch(:invalidate_method_lookup) }
      before = discarded.call
      [GvlTracing.monitor {}, GvlTracing.flight_recorder("dumps")].each(&:stop)
      GvlTracing.start("out.json") { work }
      note discarded: discarded.call - before
    RUBY

    assert_equal 0, run[:discarded]
  end

  def test_the_program_sees_the_same_threads_keys_traps_and_globals
    run = scenario(<<~RUBY)
      def locals = [Thread.current.keys, Thread.current.thread_variables, Thread.current.instance_variables, Thread.current.name]

      def view
        traps = %w[INT TERM PROF ALRM USR1 USR2 PIPE CHLD].map { |name| trap(name, "DEFAULT").tap { |old| trap(name, old) } }
        [Thread.list.size, locals, Thread.new { locals }.value, traps, ENV.to_h, $?.to_i, $!, global_variables.sort, $LOADED_FEATURES.size]
      end

      system("exit 3;")
      view
      note before: view
      GvlTracing.start("out.json") { note during: view }
      note after: view
    RUBY

    assert_equal [run[:before]] * 2, [run[:during], run[:after]]
    assert_empty run.output
  end

  def test_ruby_still_detects_a_deadlock
    run = traced("Thread.new { Queue.new.pop }.join", success: false)

    assert_includes run.output, "No live threads left"
    assert_equal [1, 2], [run.status.exitstatus, run.trace.threads.size]
  end

  def test_sleepers_are_not_woken
    run = traced(<<~RUBY)
      sleeper = Thread.new { sleep }
      Thread.pass until sleeper.stop?
      spin 0.1
      GC.start
      note status: sleeper.status
    RUBY

    assert_equal "sleep", run[:status]
  end

  def test_signals_reach_the_programs_handler
    run = traced(<<~RUBY)
      handled = Queue.new
      trap(:USR1) { handled << Thread.current }
      note on_main: Array.new(50) { Process.kill(:USR1, $$) && handled.pop }.count(Thread.main)
    RUBY

    assert_equal 50, run[:on_main]
  end

  def test_new_threads_keep_their_arguments_errors_and_backtraces
    program = <<~RUBY
      Thread.report_on_exception = false
      error = (Thread.new { raise "boom" }.value rescue $!)
      wrong_name = (Thread.current.public_send(:name=, "a\\0b") rescue $!)
      note seen: [Thread.new(1, 2) { |*all| [all, caller(0).size, $~] }.value, error.backtrace.size, wrong_name.message,
        Thread.current.public_send(:name=, "main")]
    RUBY

    assert_equal scenario(program)[:seen], traced(program)[:seen]
  end

  def test_a_thread_subclass_has_none_of_its_own_methods_called
    run = scenario(<<~RUBY)
      class Worker < Thread
        %i[status name to_s inspect hash eql? == backtrace_locations native_thread_id].each do |name|
          define_method(name) { |*| warn "\#{name} was called" }
        end
      end
      early = Array.new(20) { Worker.new { sleep } }
      Thread.pass until early.all?(&:stop?)
      GvlTracing.start("out.json") { Worker.new {}.join }
    RUBY

    assert_equal [22, ""], [run.trace.threads.size, run.output]
  end

  def test_a_tracepoint_sees_none_of_the_gems_code_while_threads_run
    run = traced(<<~RUBY)
      paths = []
      TracePoint.new(:call, :c_call, :line) { |event| paths << event.path }.enable(target_thread: nil) do
        Array.new(2) { Thread.new { spin 0.01; naps 1 } }.each(&:join)
      end
      note paths: paths.uniq
    RUBY

    assert_includes run[:paths], "scenario.rb"
    assert_empty run[:paths].grep(%r{/lib/gvl_tracing})
  end
end
