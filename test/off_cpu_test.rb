# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/stalling"

# Holders that keep the GVL while they are off the CPU: blocked in a call, or waiting for a CPU.
class OffCpuTest < GvlTest
  repeat_under_yjit

  SAMPLES_FREELY = RUBY_VERSION >= "3.3"

  STAGE = <<~RUBY
    def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

    def innocent(seconds)
      deadline = cpu_time + seconds
      1000.times {} while cpu_time < deadline
    end

    def beside_a_victim
      victim = Thread.new { loop { sleep 0.0005 } }
      GvlTracing.start("out.json") { GvlTracing.span("hog") { sleep(0.01) && yield } }
      victim.kill.join
      report = GvlTracing::Report.load("out.json")
      note report: report.to_h, text: report.to_s
    end

    # Pins the whole process to one CPU, and has other processes compete for it.
    def crowded
      cpu = File.read("/proc/self/status")[/^Cpus_allowed_list:\\s*(\\d+)/, 1]
      system("taskset", "--all-tasks", "--pid", "--cpu-list", cpu, $$.to_s, out: File::NULL, exception: true)
      rivals = Array.new(3) { spawn(RbConfig.ruby, "--disable-gems", "-e", "nil until Process.times.utime > 5") }
      yield
    ensure
      rivals&.each { |pid| Process.kill(:KILL, pid) && Process.wait(pid) }
    end
  RUBY

  def test_a_long_blocking_call_is_blamed_and_not_the_code_around_it
    needs :system_call_names
    run = report("beside_a_victim { 3.times { innocent 0.002; Hog.block 0.3; innocent 0.002; sleep 0.002 } }")
    row, finding = @report[:blame].first, @report[:findings].find { _1[:kind] != "descheduled" }

    assert_equal ["blocked", "Hog.block", "hog"], row.values_at(:kind, :method, :span), @report[:blame]
    assert_match(/nanosleep\z/, row[:system_call])
    assert_operator share("blocked"), :>, 0.85
    assert_equal "blocked", finding[:kind]
    assert_match(/The worst is Hog.block at scenario.rb:\d+ in span "hog", which sleeps in \w*nanosleep\./, finding[:message])
    assert_operator @report[:spans].first[:stall_ms], :>, 200
    assert_includes run.trace.in_category("sample").map { _1.dig("args", "kind") }, "blocked"
  end

  # Ruby loses requests for samples after Thread.new, so a sample comes only at a tick, if at all.
  def test_a_blocking_call_after_a_new_thread_on_a_crowded_cpu_is_not_taken_for_another_kind
    report("crowded { beside_a_victim { 4.times { queued = Thread.new {}; Hog.block 0.15; queued.join } } }")

    assert_operator caused { _1 == "blocked" }, :>, 500, @report[:blame]
    assert_operator share("ruby"), :<, 0.15, @report[:blame]
  end

  def test_many_short_blocking_calls_add_up
    report("beside_a_victim { 500.times { Hog.block 0.002 } }")

    if SAMPLES_FREELY
      assert_equal ["blocked", "Hog.block"], @report[:blame].first.values_at(:kind, :method), @report[:blame]
      assert_operator share("blocked"), :>, 0.7
    else
      assert_includes [nil, "Hog.block"], @report[:blame].first[:method], @report[:blame]
    end
  end

  def test_a_computing_call_is_never_blocked
    report("beside_a_victim { Hog.keep_gvl 0.3; innocent 0.2 }")

    assert_operator share("blocked"), :<, 0.02, @report[:blame]
  end

  def test_a_call_on_a_crowded_cpu_is_divided_into_computing_and_waiting_for_it
    report("crowded { beside_a_victim { Hog.keep_gvl 0.3 } }")

    assert_equal %w[c_call Hog.keep_gvl], @report[:blame].first.values_at(:kind, :method), @report[:blame]
    assert_in_delta 300, @report[:blame].first[:caused_ms], 100
    assert_equal ["descheduled", nil, nil], @report[:blame].last.values_at(:kind, :method, :location)
    assert_match(/For \d+% of the waiting the holder had no CPU/, @text.gsub(/\s+/, " "))
    assert_equal "descheduled", @report[:findings].first[:kind]
  end

  # Now and then the holder is truly blocked, on a lock of Ruby's whose owner has no CPU.
  def test_ruby_code_on_a_crowded_cpu_is_mostly_descheduled
    report("crowded { beside_a_victim { innocent 0.4 } }")

    assert_operator share("descheduled"), :>, 0.7, @report[:blame]
    refute_includes @text, "throttled"
    assert_operator share("blocked"), :<, 0.15, @report[:blame]
  end

  # A stop signal pauses the drain thread too, as a quota does, so no sample falls in the hold. A pause that finds that
  # thread at work cannot be told from a slow disk, and stays unknown.
  def test_a_pause_of_the_whole_process_in_a_brief_hold_is_descheduled
    report(<<~RUBY)
      if (child = fork)
        sleep(0.15) && Process.kill(:CONT, child) while Process.wait2(child, Process::WUNTRACED).last.stopped?
        exit! $?.success?
      end
      beside_a_victim do
        5.times do
          sleep 0.01
          queued = Thread.new {}
          innocent 0.001
          Process.kill(:STOP, Process.pid)
          queued.join
        end
      end
    RUBY

    assert_operator caused { _1 == "descheduled" } / caused { true }, :>, 0.5, @report[:blame]
    assert_operator caused { %w[c_call blocked].include?(_1) } / caused { true }, :<, 0.1, @report[:blame]
    assert_equal "descheduled", @report[:findings].first[:kind]
  end

  def test_a_cpu_quota_is_named_as_throttling
    needs :cpu_quota
    with_a_quarter_of_a_cpu do |group|
      report(<<~RUBY)
        File.write(#{"#{group}/cgroup.procs".dump}, $$.to_s)
        beside_a_victim { Array.new(3) { Thread.new { 120.times { innocent 0.001; sleep 0.0001 } } }.each(&:join) }
      RUBY
    end
    finding = @report[:findings].find { _1[:kind] == "descheduled" }

    assert_operator share("descheduled"), :>, 1, @report[:blame]
    assert_includes finding[:message], "was throttled by a CPU quota"
  end

  private

  def with_a_quarter_of_a_cpu
    group = make_cgroup or skip "this machine lets no cgroup be made; the tests on a crowded CPU stand in"
    yield group
  ensure
    Dir.rmdir(group) if group
  end

  # Under this process's own group, whose limits therefore still hold.
  def make_cgroup
    groups = File.read("/proc/self/cgroup")
    version_1 = groups[/^\d+:(?:\w+,)*cpu(?:,\w+)*:(.*)/, 1]
    parent = version_1 ? "/sys/fs/cgroup/cpu#{version_1}" : "/sys/fs/cgroup#{groups[/^0::(.*)/, 1]}"
    Dir.mkdir(group = File.join(parent, "gvl-test-#{Process.pid}"))
    File.write(File.join(group, version_1 ? "cpu.cfs_quota_us" : "cpu.max"), "25000", mode: File::WRONLY)
    group
  rescue SystemCallError
    Dir.rmdir(group) if group && Dir.exist?(group)
    nil
  end

  def report(code)
    needs :cpu_affinity if code.include?("crowded")
    scenario("#{Stalling.require_hog}\n#{STAGE}#{code}\n").tap do |run|
      @report, @text = run[:report], run[:text]
      assert_in_delta @report[:waited_ms], @report[:blame].sum { _1[:caused_ms] } + @report[:unattributed_ms], 0.1
    end
  end

  # Of the waiting that code caused, which a busy machine does not change. So "descheduled" may exceed 1.
  def share(kind) = caused { _1 == kind } / caused { _1 != "descheduled" }

  # Without the start of the trace, which may truly block while the drain thread has a lock and no CPU.
  def caused = @report[:blame].sum { (yield(_1[:kind]) && _1[:callee] != "GvlTracing.start") ? _1[:caused_ms] : 0.0 }
end
