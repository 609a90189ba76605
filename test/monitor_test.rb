# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/stalling"
require "gvl-tracing"

class MonitorTest < GvlTest
  CONTEND = <<~RUBY
    def contend(span)
      hogging = true
      waiter = named_thread("waiter") { sleep 0.001 while hogging }
      named_thread("hog") { 3.times { GvlTracing.span(span) { spin(0.1) } } }.join
      hogging = false
      waiter.join
    end
  RUBY

  def sum(reports, key) = reports.sum { |report| report[key] }

  def span_count(reports, name) = reports.flat_map { |report| report[:spans] }.sum { |span| (span[:name] == name) ? span[:count] : 0 }

  def span_names(reports) = reports.flat_map { |report| report[:spans] }.map { |span| span[:name] }.uniq.sort

  def assert_add_up(total, intervals)
    %i[duration_ms waited_ms unattributed_ms held_ms gc_ms].each { |key| assert_in_delta total[key], sum(intervals, key), 1e-6, key }
    intervals.each { |report| assert_in_delta report[:waited_ms], sum(report[:blame], :caused_ms) + report[:unattributed_ms], 1e-6 }
  end

  def test_intervals_add_up_to_the_total_however_often_that_is_read
    run = scenario(CONTEND + <<~RUBY)
      intervals, threads = [], []
      monitor = GvlTracing.monitor(interval: 0.05) { |report| intervals << report.to_h and threads << Thread.current }
      contend("work")
      note(midway: Array.new(3) { Thread.new { monitor.report.to_h } }.map(&:value))
      contend("work")
      note(stopped: [monitor.stop, monitor.stop], intervals:, total: monitor.report.to_h, names: threads.uniq.map(&:name), left: Thread.list.size)
    RUBY

    assert_add_up run[:total], run[:intervals]
    assert_operator run[:intervals].size, :>, 4
    assert_equal [50.0] * 3, run[:intervals][1..3].map { |report| report[:duration_ms] }
    assert_equal [3, 3, 3], run[:midway].map { |report| span_count([report], "work") }
    assert_equal [6, 6, "work"], [span_count(run[:intervals], "work"), span_count([run[:total]], "work"), run[:total][:blame].first[:span]]
    assert_equal [[nil, nil], ["gvl-tracing monitor"], 1], [run[:stopped], run[:names], run[:left]]
  end

  # The trace begins a moment earlier and ends a moment later, when no thread has yet waited, or still does.
  def test_its_totals_agree_within_one_percent_with_a_trace
    run = scenario(CONTEND + <<~RUBY)
      intervals = []
      GvlTracing.start("out.json") do
        monitor = GvlTracing.monitor(interval: 0.05) { |report| intervals << report }
        2.times { contend("work") }
        monitor.stop
      end
      note(intervals: intervals.map(&:to_h), trace: GvlTracing::Report.load("out.json").to_h)
    RUBY
    # By tid, because a thread can wait through a whole interval before it first runs and takes its name.
    tids = run[:trace][:threads].filter_map { |thread| thread[:tid] if %w[hog waiter].include?(thread[:name]) }
    figures = [run[:intervals], [run[:trace]]].map do |reports|
      threads = reports.flat_map { |report| report[:threads] }.select { |thread| tids.include?(thread[:tid]) }
      blame = reports.flat_map { |report| report[:blame] }.select { |row| row[:span] == "work" }
      [sum(threads, :waited_ms), sum(threads, :caused_ms), sum(blame, :caused_ms), sum(reports.flat_map { |report| report[:spans] }, :total_ms)]
    end

    figures.transpose.each { |monitored, traced| assert_in_epsilon traced, monitored, 0.01 }
    assert_operator figures.flatten.min, :>, 50
  end

  def test_a_stuck_block_loses_nothing
    run = scenario(<<~RUBY)
      intervals, gate = [], Queue.new
      monitor = GvlTracing.monitor(interval: 0.01) { |report| gate.pop || intervals << report.to_h }
      100.times { GvlTracing.span("nap") { naps(1) } }
      gate.close
      monitor.stop
      note(intervals:, total: monitor.report.to_h)
    RUBY

    assert_add_up run[:total], run[:intervals]
    assert_equal 100, span_count(run[:intervals], "nap")
  end

  def test_a_raising_block_is_warned_of_once_and_called_again
    run = scenario(<<~RUBY)
      Thread.abort_on_exception = true
      calls = Queue.new
      GvlTracing.monitor(interval: 0.01) { calls.push(true) and raise NotImplementedError, "no\\nback end" }
      3.times { calls.pop }
    RUBY

    assert_equal %(gvl-tracing: a monitor's block failed with NotImplementedError: no\\nback end (said only once)\n), run.output
  end

  def test_the_block_may_stop_it_and_a_trap_handler_may_read_it
    run = scenario(<<~RUBY)
      calls, ready = Queue.new, Queue.new
      monitor = GvlTracing.monitor(interval: 0.01) { ready.pop or calls.push(monitor.stop) }
      trap("USR1") { note(text: monitor.report.to_s) and ready.close }
      Process.kill("USR1", Process.pid)
      note(calls: [calls.pop, calls.pop])
    RUBY

    assert_match(/\AVerdict/, run[:text])
    assert_equal [nil, nil], run[:calls]
  end

  def test_it_tells_the_total_wait_a_threads_own_and_who_waits_now
    run = scenario(<<~RUBY)
      monitor = GvlTracing.monitor
      note(threads: Thread.list.size, idle: monitor.waiting)
      done = false
      hogs = Array.new(2) { Thread.new { nil until done } }
      own = named_thread("waiter") { naps(1) && [monitor.thread_waited, monitor.report.to_h] }.value
      note(busy: Array.new(50) { monitor.waiting.tap { spin(0.002) } }.max, own:)
      done = true
      hogs.each(&:join)
      monitor.stop
      note(waited: monitor.waited, total: monitor.report.to_h, late: (monitor.thread_waited rescue $!.class))
    RUBY
    own, report = run[:own]

    assert_equal [1, 0, 2, GvlTracing::Error], %i[threads idle busy late].map { |key| run[key] }
    assert_includes 50..report[:threads].find { |thread| thread[:name] == "waiter" }[:waited_ms] + 1e-6, own * 1000
    assert_in_delta run[:total][:waited_ms], run[:waited] * 1000, 1e-6
  end

  def test_each_process_reports_on_itself_until_it_exits
    run = scenario(<<~RUBY)
      role = :parent
      monitor = GvlTracing.monitor(interval: 3600) { |report| note(role => report.to_h) }
      GvlTracing.span("before") {}
      Process.wait(fork do
        role = :child
        GvlTracing.span("child") {}
        note(so_far: monitor.report.to_h)
      end)
      GvlTracing.span("after") {}
    RUBY

    assert_equal [%w[after before], %w[child], %w[child]], %i[parent child so_far].map { |key| span_names([run[key]]) }
    assert_empty run.output
  end

  def test_it_goes_on_in_a_daemon
    run = scenario(<<~RUBY)
      reader, writer = IO.pipe
      Process.wait(fork do
        GvlTracing.monitor(interval: 3600) { |report| writer.puts report.to_h[:spans].map { |span| span[:name] }.inspect }
        GvlTracing.span("before") {}
        Process.daemon(true, true)
        GvlTracing.span("after") {}
      end)
      writer.close
      note(lines: reader.readlines(chomp: true))
    RUBY

    assert_equal ['["before"]', '["after"]'], run[:lines]
  end

  def test_a_stuck_block_does_not_keep_the_process_from_exiting
    run = scenario(<<~RUBY)
      inside = Queue.new
      GvlTracing.monitor(interval: 3600) { sleep }
      GvlTracing.monitor(interval: 0.01) { inside.push(true) and sleep }
      inside.pop
    RUBY

    assert_equal "gvl-tracing: a monitor's block was still running 5 s after the program ended\n" * 2, run.output
  end

  def test_a_block_that_is_running_at_exit_still_gets_the_rest
    run = scenario(<<~RUBY)
      inside, names = Queue.new, []
      at_exit { GvlTracing.span("last") {} }
      GvlTracing.monitor(interval: 0.01) do |report|
        Thread.new { sleep } and inside.close and sleep unless inside.closed?
        note(names: names.concat(report.to_h[:spans].map { |span| span[:name] }))
      end
      inside.pop
    RUBY

    assert_equal ["last"], run[:names]
  end

  def test_ever_new_threads_and_names_are_folded
    run = scenario(<<~RUBY)
      monitor = GvlTracing.monitor
      2000.times { |number| Thread.new { GvlTracing.span("span \#{number}") {} }.join }
      note(total: monitor.report.to_h)
    RUBY
    total = run[:total]

    assert_equal [2000, %w[threads spans]], [sum(total[:spans], :count), total[:folded]]
    assert_operator total[:threads].size, :<=, 626
    assert_operator total[:spans].size, :<=, 1251
  end

  def test_a_wrong_interval_is_refused
    run = scenario('note(errors: [0, -1, "1", nil, Float::NAN, 1e9].map { |interval| GvlTracing.monitor(interval:) rescue $!.message })')

    run[:errors].each { |message| assert_match(/\Ainterval must be from 0.001 to 86400 seconds, not /, message) }
  end

  def test_the_environment_prints_a_line_for_each_interval
    run = scenario(CONTEND + 'contend("a \"b\"\n")', env: {"GVL_TRACING_MONITOR" => "0.1"})

    assert_operator run.output.lines.size, :>=, 3
    run.output.each_line { |line| assert_match(/\Agvl-tracing: pid=#{run.pid} duration_ms=[\d.]+ held_ms=.* waited_ms=/, line) }
    assert_includes run.output, 'top_span="a \"b\"\n"'
  end

  def test_the_line_names_the_reports_worst_culprit
    run = scenario("#{Stalling.require_helpers}\n" + <<~'RUBY', env: {"GVL_TRACING_MONITOR" => "1h"})
      monitor = GvlTracing.monitor
      waiter = serve("victim")
      GvlTracing.span("lesser") { Hog.keep_gvl(0.1) }
      sleep 0.01
      GvlTracing.span("w\u202Eorst\e") { Hog.keep_gvl(0.5) }
      waiter.kill.join
      note worst: monitor.report.to_h[:blame].first
    RUBY
    worst = run[:worst]

    assert_includes run.output, %(top_kind="#{worst[:kind]}" top_location="#{worst[:location]}" top_method="#{worst[:method]}")
    assert_includes run.output, 'top_span="w\u202Eorst\u001B"'
    assert_in_epsilon worst[:caused_ms], run.output[/top_caused_ms=(\S+)/, 1].to_f, 0.02
  end

  def test_a_line_is_printed_while_a_c_call_holds_the_gvl
    run = scenario("#{Stalling.require_hog}; Hog.keep_gvl(60)", env: {"GVL_TRACING_MONITOR" => "50ms"}, success: false) do |child|
      Process.kill(:KILL, child.pid) if child.output.include?("held_ms=50.0 ")
    end

    assert_equal Signal.list["KILL"], run.status.termsig
  end

  def test_the_blocks_thread_comes_back_after_a_kill_or_a_raise
    run = scenario(<<~RUBY)
      threads = Queue.new
      GvlTracing.monitor(interval: 0.01) { threads << Thread.current }
      first = threads.pop.kill
      nil while (second = threads.pop) == first
      second.raise("sent")
      threads.clear
      note alive: threads.pop.alive?
    RUBY

    assert run[:alive]
  end

  def test_the_waiting_of_the_blocks_thread_is_in_no_figure_and_fires_no_dump
    run = scenario(<<~RUBY)
      #{Stalling.require_hog}
      flight = GvlTracing.flight_recorder("dumps", dump_on: {wait: 0.3, hold: 0.3})
      GvlTracing.on_span { |span| note caused: span.caused }
      monitor = GvlTracing.monitor(interval: 0.05) {}
      GvlTracing.span("alone") { Hog.keep_gvl(0.5) }
      [monitor, flight].each(&:stop)
      note own: monitor.report.to_h[:threads].find { |thread| thread[:name] == "gvl-tracing monitor" }
    RUBY

    assert_operator run[:own][:waited_ms], :<, 50
    assert_operator run[:caused], :<, 0.01
    assert_empty Dir.children(run.path("dumps"))
  end

  def test_the_block_may_fork
    run = scenario(<<~RUBY)
      forked = Queue.new
      GvlTracing.monitor(interval: 0.01) { forked.closed? || (forked.close && Process.wait(fork {}) && note(done: true)) }
      sleep 0.01 until File.exist?(NOTES)
    RUBY

    assert_empty run.output
  end

  def test_a_wrong_variable_is_refused
    run = scenario("", env: {"GVL_TRACING_MONITOR" => "often"}, success: false)

    refute_predicate run.status, :success?
    assert_match(/GVL_TRACING_MONITOR must be a time .* not "often"/, run.output)
  end
end
