# frozen_string_literal: true

require "test_helper"

# A pipe that nobody reads stands in for a disk that has stalled. Each test waits out the deadline.
class StallTest < GvlTest
  STALLED = <<~RUBY
    File.mkfifo("pipe")
    reader = File.open("pipe", File::RDONLY | File::NONBLOCK)
    GvlTracing.start("pipe")
    naps 2
    20_000.times { File.stat(".") }
  RUBY

  def test_stop_gives_up_at_the_deadline_and_the_next_trace_works
    run = scenario(STALLED + <<~RUBY, timeout: 30)
      note waited: timed { GvlTracing.stop rescue note(error: $!) }
      GvlTracing.start("next.json") { naps 3 }
      IO.copy_stream(reader, "out.json")
    RUBY

    assert_kind_of Errno::ETIMEDOUT, run[:error]
    assert_includes run[:error].message, "#{run.path("pipe")} was still not written after 5 s"
    assert_operator run[:waited], :>=, 5000
    assert_equal 3, run.trace("next.json").count("sleeping")
    assert_equal 2, run.trace(unfinished: true).count("sleeping")
  end

  def test_the_deadline_holds_beside_a_busy_thread_and_frequent_signals
    run = scenario(STALLED + <<~RUBY, timeout: 30) { |child| Process.kill(:USR1, child.pid) if child[:trapped] }
      Thread.new { loop { spin 0.02; sleep 0.001 } }
      trap(:USR1) {}
      note trapped: true
      GvlTracing.stop rescue note(error: $!)
      exit!(0)
    RUBY

    assert_kind_of Errno::ETIMEDOUT, run[:error]
  end

  def test_exit_gives_up_too_and_a_child_forked_meanwhile_is_unharmed
    run = scenario(STALLED + <<~RUBY, success: false)
      Process.wait(fork { GvlTracing.start("child.json") { naps 1 } })
      exit 3
    RUBY

    assert_equal 3, run.status.exitstatus
    assert_match(/the trace is incomplete: .*pipe was still not written/, run.output)
    assert_equal 1, run.trace("child.json").count("sleeping")
  end
end
