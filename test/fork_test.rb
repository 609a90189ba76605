# frozen_string_literal: true

require "test_helper"

class ForkTest < GvlTest
  def test_parent_and_child_each_write_their_own_rows_on_one_origin
    run = traced(<<~RUBY)
      naps 2
      note child: Process.wait(fork { naps 3 })
      naps 2
    RUBY
    parent = run.trace
    child = run.trace("out.#{run[:child]}.json")

    assert_equal [[run.pid], 4], [pids_in(parent), parent.count("sleeping")]
    assert_equal [[run[:child]], 3], [pids_in(child), child.count("sleeping")]
    assert_equal parent.metadata["origin_monotonic_ns"], child.metadata["origin_monotonic_ns"]
    assert_operator child.threads.first.slices.first.from, :>=, parent.threads.first.of("sleeping")[1].to
  end

  def test_percent_p_stands_for_each_pid_and_a_gzipped_name_keeps_its_ending
    run = scenario(<<~RUBY)
      GvlTracing.start("a-%p.json") { note first: Process.wait(fork {}) }
      GvlTracing.start("b.json.gz") { note second: Process.wait(fork {}) }
    RUBY
    expected = ["a-#{run.pid}.json", "a-#{run[:first]}.json", "b.json.gz", "b.#{run[:second]}.json.gz"]

    assert_equal expected.sort, traces_of(run).keys
  end

  def test_an_ignored_child_is_untraced_and_may_start_its_own_trace
    run = traced(<<~RUBY, "fork: :ignore")
      Process.wait(fork do
        note running: GvlTracing.running?
        GvlTracing.start("own.json") { naps 2 }
      end)
    RUBY

    assert_equal false, run[:running]
    assert_equal({"out.json" => 0, "own.json" => 2}, naps_by_file(run))
  end

  def test_a_child_that_leaves_the_block_too_completes_only_its_own_file
    run = traced(<<~RUBY)
      child = fork
      naps child ? 1 : 2
      note child: Process.wait(child) if child
    RUBY

    assert_equal({"out.json" => 1, "out.#{run[:child]}.json" => 2}, naps_by_file(run))
  end

  def test_a_fork_from_another_thread_and_a_grandchild_are_followed
    run = traced(<<~RUBY)
      Thread.new do
        note child: Process.wait(fork { naps 1; note grandchild: Process.wait(fork { naps 2 }) })
      end.join
    RUBY

    assert_equal({"out.json" => 0, "out.#{run[:child]}.json" => 1, "out.#{run[:grandchild]}.json" => 2}, naps_by_file(run))
    assert_equal ["Main Thread"], run.trace("out.#{run[:child]}.json").names
  end

  def test_popen_of_a_dash_is_followed
    run = traced(<<~RUBY)
      pipe = IO.popen("-") or (naps 2; print "hello"; exit)
      note child: pipe.pid, said: pipe.read
      pipe.close
    RUBY

    assert_equal "hello", run[:said]
    assert_equal({"out.json" => 0, "out.#{run[:child]}.json" => 2}, naps_by_file(run))
  end

  def test_no_child_hangs_when_forked_amid_rapid_switches
    run = traced(<<~RUBY, "buffer_size: 65_536, max_events: 20_000")
      3.times { Thread.new { loop { File.stat("."); Thread.pass } } }
      pids = Array.new(20) { fork { GvlTracing.stop; GvlTracing.start("again-%p.json") { Thread.new {}.join } } }
      note succeeded: pids.count { |pid| Process.wait2(pid).last.success? }
    RUBY

    assert_equal 20, run[:succeeded]
    assert_equal 41, traces_of(run).size
  end

  def test_a_child_forked_while_another_thread_starts_and_stops_can_trace
    run = scenario(<<~RUBY)
      done = false
      cycler = Thread.new { GvlTracing.start("out.json") { Thread.pass } until done }
      statuses = Array.new(20) do
        Thread.pass
        pid = fork do
          GvlTracing.stop if GvlTracing.running?
          GvlTracing.start("own-%p.json") { naps 1 }
        end
        Process.wait2(pid).last
      end
      done = true
      cycler.join
      note succeeded: statuses.count(&:success?)
    RUBY

    assert_equal 20, run[:succeeded], run.output
    assert_equal 20, traces_of(run).keys.grep(/\Aown/).size
  end

  def test_a_trap_may_fork_in_the_middle_of_start
    run = scenario(<<~RUBY)
      parent = Process.pid
      trap(:USR1) { child = fork and note(succeeded: Process.wait2(child).last.success?) }
      Dir.singleton_class.prepend(Module.new do
        define_method(:pwd) { super().tap { Process.kill(:USR1, parent) if Process.pid == parent } }
      end)
      GvlTracing.start("\#{__dir__}/out.json", fork: :ignore) { naps 1 }
    RUBY

    assert run[:succeeded]
    assert_equal [run.pid], pids_in(run.trace)
  end

  def test_a_fork_in_another_ractor_goes_as_it_would_untraced
    program = <<~RUBY
      Warning[:experimental] = false
      ractor = Ractor.new do
        Process.wait2(fork { exit!(7) }).last.exitstatus
      rescue => error
        error.class
      end
      note outcome: ractor.respond_to?(:value) ? ractor.value : ractor.take
    RUBY

    assert_equal scenario(program)[:outcome], traced(program)[:outcome]
  end

  def test_a_child_that_cannot_open_its_file_warns_and_carries_on
    run = scenario(<<~RUBY)
      Dir.mkdir("folder")
      GvlTracing.start("folder/out.json") do
        File.rename("folder", "moved")
        note status: Process.wait2(fork { exit 7 }).last.exitstatus
      end
    RUBY

    assert_equal 7, run[:status]
    assert_match(/gvl-tracing: .*No such file/, run.output)
  end

  def test_daemon_completes_the_first_file_and_goes_on_in_another
    run = scenario(<<~RUBY)
      reader, writer = IO.pipe
      first = fork do
        GvlTracing.start("out.json")
        naps 1
        Process.daemon
        note daemon: Process.pid
        naps 2
        GvlTracing.stop
      end
      writer.close
      reader.read
      Process.wait(first)
    RUBY

    assert_equal({"out.json" => 1, "out.#{run[:daemon]}.json" => 2}, naps_by_file(run))
  end

  def test_a_failing_daemon_overwrites_nothing_and_tracing_goes_on
    %w[out.json out-%p.json].each do |path|
      run = scenario(<<~RUBY)
        GvlTracing.start(#{path.dump}, fork: :ignore) do
          [1, 2].each do |count|
            naps count
            Process.daemon(:too, :many, :arguments)
          rescue ArgumentError
            note running: GvlTracing.running?
          end
          naps 3
        end
      RUBY

      assert run[:running]
      assert_equal [1, 2, 3], naps_by_file(run).values.sort
    end
  end

  def test_other_programs_get_no_file_and_no_descriptor
    run = scenario(<<~RUBY)
      def descriptors = [`ls /dev/fd`, IO.popen(["ls", "/dev/fd", {close_others: false}], &:read)]
      note before: descriptors
      GvlTracing.start("out.json") do
        system("true", exception: true)
        Process.wait(spawn("true"))
        note during: descriptors
      end
    RUBY

    assert_equal run[:before], run[:during]
    assert_equal ["out.json"], traces_of(run).keys
  end

  def test_a_child_does_not_keep_its_parents_pipe_open
    run = scenario(<<~RUBY)
      File.mkfifo("pipe")
      reader = Thread.new { File.read("pipe") }
      gate, opener = IO.pipe
      child = GvlTracing.start("pipe") { fork { opener.close; gate.read } }
      File.write("out.json", reader.value)
      opener.close
      Process.wait(child)
    RUBY

    assert_equal [run.pid], pids_in(run.trace)
  end

  def test_descendants_keep_the_backend_and_buffer_that_a_trace_shares_with_a_monitor
    run = scenario(<<~RUBY)
      GvlTracing.start("out.json", buffer_size: 1 << 20, backend: :jmp)
      monitor = GvlTracing.monitor
      Process.wait(fork { Process.wait(fork { note grandchild: [GvlTracing.running?, monitor.waited.class] }) })
    RUBY

    assert_equal [true, Float], run[:grandchild], run.output
    assert_equal 3, traces_of(run).size
  end

  def test_a_full_trace_and_a_later_monitor_with_another_buffer_both_go_on_in_a_child
    run = scenario(<<~RUBY)
      GvlTracing.start("out.json", buffer_size: 1 << 20, max_events: 2)
      naps(1) while GvlTracing.const_get(:Native).ring_bytes
      monitor = GvlTracing.monitor
      Process.wait(fork { note child: [GvlTracing.running?, monitor.waited.class] })
    RUBY

    assert_equal [true, Float], run[:child], run.output
  end

  def test_nested_rubies_under_the_run_command_each_have_a_file
    run = scenario(<<~RUBY)
      File.write("nested.rb", <<~'NESTED')
        depth = Integer(ARGV[0])
        depth.times { sleep 0.002 }
        Array.new(2) { spawn(RbConfig.ruby, __FILE__, "2") }.each { |pid| Process.wait(pid) } if depth == 1
      NESTED
      system(RbConfig.ruby, #{File.join(ROOT, "exe/gvl-tracing").dump}, "run", "-o", "out.json", "--",
        "sh", "-c", '"$0" nested.rb 1; "$0" nested.rb 3 & "$0" nested.rb 4; wait', RbConfig.ruby, exception: true)
    RUBY
    naps = naps_by_file(run)

    assert_equal 1, naps["out.json"]
    assert_equal [1, 2, 2, 3, 4], naps.values.sort
  end

  private

  def pids_in(trace) = trace.threads.map(&:pid).uniq

  def traces_of(run) = Dir.glob("*.json{,.gz}", base: run.dir).sort.to_h { |name| [name, run.trace(name)] }

  def naps_by_file(run) = traces_of(run).transform_values { |trace| trace.count("sleeping") }
end
