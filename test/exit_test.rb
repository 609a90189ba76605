# frozen_string_literal: true

require "test_helper"

class ExitTest < GvlTest
  # Each way out, with the exit status or the signal that it ends in.
  ORDERLY_ENDS = {
    "nil" => 0,
    "exit 3" => 3,
    "abort 'bye'" => 1,
    "raise 'boom'" => 1,
    "Process.kill(:TERM, $$); Queue.new.pop(timeout: 60)" => "TERM",
    "Process.kill(:INT, $$); Queue.new.pop(timeout: 60)" => "INT",
    "trap(:TERM) { exit 4 }; Process.kill(:TERM, $$); Queue.new.pop(timeout: 60)" => 4,
    "Thread.abort_on_exception = true; Thread.new { raise 'boom' }; Queue.new.pop(timeout: 60)" => 1,
    "at_exit { raise 'boom' }" => 1,
    "at_exit { exit 9 }; exit!(5)" => 5,
    "Kernel.exit!" => 1,
    "Process.exit!(true)" => 0,
    "exec 'exit 6;'" => 6,
    "Kernel.exec({'STATUS' => '7'}, 'exit $STATUS', chdir: '/')" => 7,
    "Process.exec('true')" => 0
  }.freeze

  ORDERLY_ENDS.each do |ending, expected|
    define_method("test_the_file_is_complete_and_the_status_kept_after #{ending}") do
      run = scenario(<<~RUBY, success: false)
        trap(:INT, "DEFAULT") # A shell ignores it for its background jobs.
        GvlTracing.start("out.json")
        Thread.new { Queue.new.pop(timeout: 60) }
        naps 2
        #{ending}
      RUBY

      assert_equal expected, run.status.exitstatus || Signal.signame(run.status.termsig)
      assert_equal 2, run.trace.count("sleeping")
    end
  end

  def test_the_programs_own_at_exit_may_stop_whenever_it_was_registered
    stop = "at_exit { naps 1; note stopped: GvlTracing.stop }"
    start = 'GvlTracing.start("out.json")'
    [[stop, start], [start, stop]].each do |lines|
      run = scenario(lines.join("\n"))

      assert_equal [true, 1, ""], [run[:stopped], run.trace.count("sleeping"), run.output]
    end
  end

  def test_exit_bang_runs_none_of_the_programs_code
    run = scenario(<<~RUBY)
      GvlTracing.start("out.json")
      GvlTracing.monitor(interval: 3600) { note delivered: true }
      exit!(true)
    RUBY

    assert_nil run[:delivered]
    assert_equal 1, run.trace.count("stopped_tracing")
  end

  def test_a_trace_started_in_at_exit_is_completed
    assert_equal 2, scenario('at_exit { GvlTracing.start("out.json.gz"); naps 2 }').trace("out.json.gz").count("sleeping")
  end

  def test_a_block_that_another_thread_is_still_in_is_completed
    run = scenario(<<~RUBY)
      inside = Queue.new
      Thread.new { GvlTracing.start("out.json") { naps 2; inside << true; Queue.new.pop } }
      inside.pop
    RUBY

    assert_equal [2, ""], [run.trace.count("sleeping"), run.output]
  end

  def test_exit_amid_rapid_switches_with_ruby_freeing_all_its_memory
    run = scenario(<<~RUBY, env: {"RUBY_FREE_AT_EXIT" => "1"})
      GvlTracing.start("out.json")
      3.times { Thread.new { loop { Thread.pass } } }
      naps 2
    RUBY

    assert_equal 2, run.trace.count("sleeping")
  end

  # These children never leave the block, so they are still recording while Ruby takes a large heap, and itself, apart.
  def test_a_recording_that_outlives_the_vm_does_not_touch_it
    run = scenario(<<~RUBY, env: {"RUBY_FREE_AT_EXIT" => "1"})
      GvlTracing.measure do
        note signals: Array.new(6) { Process.wait2(fork { $heap = Array.new(100_000) { "x" * 999 } }).last.termsig }
      end
    RUBY

    assert_equal [nil] * 6, run[:signals]
  end

  # The program waits until its rows are in the file, so a busy machine cannot fail these. They show that rows get there
  # with no help from Ruby.
  {"sigkill" => "Process.kill(:KILL, $$)", "a_crash" => "Process.kill(:SEGV, $$)"}.each do |name, death|
    %w[out.json out.json.gz].each do |file|
      define_method("test_#{file}_is_readable_after_#{name}") do
        run = Scenario.new(scratch, <<~RUBY)
          require "zlib"
          def written = File.binread("#{file}").then { |bytes| #{file.end_with?(".gz")} ? Zlib::Inflate.new(31).inflate(bytes) : bytes }
          GvlTracing.start("#{file}")
          named_thread("worker") { naps 3 }.join
          named_thread("last") {}.join
          Queue.new.pop(timeout: 0.02) until written.include?('"last')
          #{death}
        RUBY
        run.wait
        trace = run.trace(file, unfinished: true)

        refute_nil run.status
        assert_equal 3, trace.named("worker").count("sleeping")
        assert_equal 0, trace.count("stopped_tracing")
      end
    end
  end

  def test_rows_reach_the_file_while_ruby_is_stuck_with_the_gvl
    run = scenario(<<~RUBY, success: false) do |child|
      GvlTracing.start("out.json")
      named_thread("worker") { naps 3 }.join
      Thread.current.name = "stuck"
      loop {}
    RUBY
      file = child.path("out.json")
      Process.kill(:KILL, child.pid) if File.exist?(file) && File.binread(file).include?('"stuck"')
    end

    assert_equal 3, run.trace(unfinished: true).named("worker").count("sleeping")
  end
end
