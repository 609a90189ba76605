# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/entry_points"

# Interrupts belong to the program. heavy/interrupts_test.rb sends many more.
class InterruptsTest < GvlTest
  extend EntryPoints

  # Only the command, which is no guest in a program, and the gem's own thread may rescue without Own.
  NOT_IN_A_PROGRAMS_THREAD = %r{/(cli|viewer|otlp|terminal/screen|connection|output_file|merger|cluster|intervals|callback_thread)\b}

  interrupt_each(EntryPoints::CORE, 150)

  def test_every_rescue_lets_interrupts_through
    files = Dir.glob("#{ROOT}/lib/**/*.rb").reject { |file| file.delete_prefix(ROOT).match?(NOT_IN_A_PROGRAMS_THREAD) }
    rescues = files.flat_map { |file| File.readlines(file, encoding: "UTF-8").grep(/^[^#"]*\b(rescue|loop)\b/) }

    assert_operator rescues.size, :>, 10
    assert_empty rescues.grep_v(/rescue Own\[|It is raised again/)
  end

  def test_a_timeout_ends_a_callback_that_hangs
    run = scenario(<<~RUBY)
      require "timeout"
      GvlTracing.on_span { sleep }
      note errors: [nil, IOError].map { |klass| Timeout.timeout(0.01, klass) { GvlTracing.span("s") {} } rescue $!.class.name }
    RUBY

    assert_equal [%w[Timeout::Error IOError], ""], [run[:errors], run.output]
  end

  def test_a_callbacks_own_timeout_is_its_own_failure
    run = scenario(<<~RUBY)
      require "timeout"
      require "net/protocol"
      [nil, Net::OpenTimeout].each { |klass| GvlTracing.on_span { Timeout.timeout(0.01, klass) { sleep } } }
      GvlTracing.span("s") {}
    RUBY

    assert_equal %w[Timeout::Error Net::OpenTimeout], run.output.scan(/callback failed with (\S+):/).flatten
  end

  def test_every_form_of_raise_arrives
    run = scenario(<<~RUBY)
      require "delegate"
      text = Object.new.tap { |object| def object.to_str = "text" }
      forms = [[], ["text"], [text], [IOError], [IOError, "text", ["here:1"]], [IOError.new, "other"], [IOError.new.freeze],
        [SimpleDelegator.new(IOError.new)]]
      form = nil
      GvlTracing.on_span { Thread.current.raise(*form) }
      note errors: forms.map { |arguments| (form = arguments) && GvlTracing.span("s") {} rescue $!.class }
    RUBY

    assert_equal [[RuntimeError] * 3 + [IOError] * 5, ""], [run[:errors], run.output]
  end

  def test_wrappers_come_back_after_a_stub_that_they_wrapped
    run = scenario(<<~RUBY)
      original = Process.method(:_fork).unbind
      $VERBOSE = nil
      Process.define_singleton_method(:_fork) { 0 }
      GvlTracing.start("first.json") {}
      Process.define_singleton_method(:_fork, original)
      GvlTracing.start("out.json") { note child: Process.wait(fork {}) }
    RUBY

    assert_path_exists run.path("out.#{run[:child]}.json")
  end

  def test_a_thread_that_a_callback_starts_can_be_interrupted
    run = scenario(<<~RUBY)
      sender = nil
      GvlTracing.on_span { sender = Thread.new { sleep rescue :interrupted } }
      GvlTracing.span("s") {}
      blocked(sender).raise("stop")
      note value: sender.value
    RUBY

    assert_equal :interrupted, run[:value]
  end

  def test_another_threads_abort_and_a_fibers_raise_arrive
    run = scenario(<<~RUBY)
      Thread.report_on_exception = false
      inside = Queue.new
      GvlTracing.on_span { |span| (span.name == "fiber") ? Fiber.yield : inside.close && sleep }
      Thread.new { inside.pop || raise("aborted") }.abort_on_exception = true
      GvlTracing.span("main") {} rescue note(abort: $!.message)
      Fiber.new { GvlTracing.span("fiber") {} }.tap(&:resume).raise("cancelled") rescue note(fiber: $!.message)
    RUBY

    assert_equal ["aborted", "cancelled", ""], [run[:abort], run[:fiber], run.output]
  end

  def test_a_failure_stays_one_in_a_trap_handler_and_in_a_thread_that_aborts
    run = scenario(<<~RUBY)
      Thread.abort_on_exception = true
      GvlTracing.on_span { raise "own" }
      trap(:USR1) { GvlTracing.span("s") {} }
      Process.kill(:USR1, $$)
      Thread.new { GvlTracing.span("s") {} }.join
    RUBY

    assert_match(/\Agvl-tracing: an on_span callback failed with RuntimeError: own/, run.output)
  end

  def test_wrappers_that_came_first_stay_in_the_chain
    run = scenario(<<~RUBY, flags: ["-w"])
      $calls = []
      class << Process
        alias_method :old_fork, :_fork
        def _fork = $calls.push(:aliased) && old_fork
        prepend(Module.new { def _fork = $calls.push(:prepended) && super })
      end
      class Thread
        alias_method :old_name=, :name=
        def name=(name)
          self.old_name = name.upcase
        end
      end
      GvlTracing.start("out.json") { note(child: Process.wait(fork { Thread.current.name = "child" }), calls: $calls) }
    RUBY

    assert_equal [%i[prepended aliased], ["CHILD"], ""], [run[:calls], run.trace("out.#{run[:child]}.json").names, run.output]
  end
end
