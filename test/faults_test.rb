# frozen_string_literal: true

require "test_helper"

# A disk that stalls takes seconds to give up on: see heavy/stall_test.rb.
class FaultsTest < GvlTest
  # A limit on the size of files stands in for a full disk. Its signal is left fatal.
  FULL_DISK = <<~RUBY
    Process.setrlimit(:FSIZE, 4000, Process.getrlimit(:FSIZE).last)
    def make_room = Process.setrlimit(:FSIZE, Process.getrlimit(:FSIZE).last)
    def fill = 5000.times { File.stat(".") }
  RUBY

  def test_a_full_disk_raises_at_stop_and_what_was_written_stays_readable
    %w[out.json out.json.gz].each do |file|
      run = scenario(FULL_DISK + <<~RUBY)
        GvlTracing.start("#{file}")
        naps 2
        fill
        GvlTracing.stop rescue note(error: $!)
        make_room
        GvlTracing.start("next.json") { naps 1 }
      RUBY

      assert_kind_of Errno::EFBIG, run[:error]
      assert_includes run[:error].message, run.path(file)
      assert_equal 2, run.trace(file, unfinished: true).count("sleeping")
      assert_equal 1, run.trace("next.json").count("sleeping")
    end
  end

  def test_a_device_without_space_raises_after_the_block_has_run
    skip "this system has no /dev/full" unless File.chardev?("/dev/full")
    run = scenario('GvlTracing.start("/dev/full") { naps 2; note finished: true } rescue note(error: $!)')

    assert run[:finished]
    assert_kind_of Errno::ENOSPC, run[:error]
  end

  def test_the_blocks_own_exception_wins_and_the_fault_is_a_warning
    run = scenario(%(#{FULL_DISK}GvlTracing.start("out.json") { fill; raise "mine" } rescue note(error: $!)))

    assert_equal "mine", run[:error].message
    assert_match(/gvl-tracing: the trace is incomplete: File too large.*out\.json/, run.output)
  end

  def test_the_blocks_own_exception_wins_even_if_warning_fails
    ["$stderr.close", "def Warning.warn(*, **) = raise('warnings are errors here')"].each do |trouble|
      run = scenario(%(#{FULL_DISK}#{trouble}\nGvlTracing.start("out.json") { fill; raise "mine" } rescue note(error: $!)))

      assert_equal "mine", run[:error].message
    end
  end

  def test_a_fault_at_exit_warns_and_keeps_the_status
    run = scenario(%(#{FULL_DISK}GvlTracing.start("out.json"); fill; exit 3), success: false)

    assert_equal 3, run.status.exitstatus
    assert_includes run.output, "the trace is incomplete"
  end

  def test_a_closed_pipe_sends_the_program_no_signal
    run = scenario(<<~RUBY)
      trap(:PIPE, "SYSTEM_DEFAULT")
      File.mkfifo("pipe")
      reader = File.open("pipe", File::RDONLY | File::NONBLOCK)
      GvlTracing.start("pipe") { reader.close; naps 2 } rescue note(error: $!)
    RUBY

    assert_kind_of Errno::EPIPE, run[:error]
  end

  def test_a_reader_that_pauses_costs_counted_events_and_never_blocks_the_program
    run = scenario(<<~RUBY)
      File.mkfifo("pipe")
      reader = File.open("pipe", File::RDONLY | File::NONBLOCK)
      GvlTracing.start("pipe", buffer_size: 65_536)
      20_000.times { File.stat(".") }
      copier = Thread.new { IO.copy_stream(reader, "out.json") }
      GvlTracing.stop
      copier.join
    RUBY

    assert_operator run.trace.lost_events, :>, 0
    assert_match(/\d+ events were lost/, run.output)
  end

  def test_a_descriptor_that_the_program_took_over_is_left_alone_and_the_trace_goes_on
    run = scenario(<<~RUBY)
      GvlTracing.start("out.json", fork: :ignore)
      taken = (3..99).filter_map { |fd| IO.for_fd(fd, autoclose: false) rescue nil }.find { |io| File.identical?(io, "out.json") }
      sleep 0.01 until File.read("out.json").include?("sleeping")
      taken.reopen(File.open("mine.txt", "w"))
      taken.sync = true
      Process.wait(fork { taken.write("child ") })
      named_thread("afterwards") {}.join
      GvlTracing.stop
      taken.write("parent")
    RUBY

    assert_includes run.trace.names, "afterwards"
    assert_equal "child parent", File.read(run.path("mine.txt"))
  end

  def test_a_start_that_fails_leaves_nothing_behind
    run = scenario(<<~RUBY)
      errors = ["missing/out.json", "."].map { |path| GvlTracing.start(path) rescue $!.class }
      Process.setrlimit(:NOFILE, 64)
      hoard = []
      loop { hoard << File.open(File::NULL) } rescue hoard.pop.close
      errors << (GvlTracing.start("out.json") rescue $!.class)
      hoard.each(&:close)
      note errors:, running: GvlTracing.running?
      GvlTracing.start("next.json", buffer_size: 4096) { naps 1 }
    RUBY

    assert_equal [[Errno::ENOENT, Errno::EISDIR, Errno::EMFILE], false], [run[:errors], run[:running]]
    assert_equal 1, run.trace("next.json").count("sleeping")
  end
end
