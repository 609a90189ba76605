# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/command_line"
require_relative "support/scripted_shop"

# `explain`, and the report's view of queues, locks and pools, on scripted traces whose every figure is known.
class ExplainCommandTest < GvlTest
  include CommandLine
  include ScriptedShop

  def test_an_instance_is_divided_into_parts_and_each_wait_has_its_cause
    instance, = explained(shop, "--id", "cheap-1")
    causes = instance[:causes].map { _1.values_at(:part, :ms, :span, :location, :thread, :lock) }

    assert_equal ["Cheap#index", "cheap-1", 7, 2, 100.0, 240.01], instance.values_at(:span, :id, :pid, :tid, :at_ms, :total_ms)
    assert_equal({queue: 100, running: 0.01, gc: 0, gvl: 30, lock: 40, pool: 50, io: 20, sleep: 0, other: 0}, instance[:parts])
    assert_equal [
      ["gvl", 30.0, "Reports#show", "jobs/crunch.rb:12", "first", nil], ["lock", 40.0, "Reports#show", "reports.rb:8", "first", "Mutex used at rates.rb:3"],
      ["pool", 50.0, "Reports#show", "reports.rb:2", "first", "orders"], ["queue", 50.0, "Other#index", nil, "second", nil],
      ["queue", 50.0, "Reports#show", nil, "first", nil]
    ], causes.sort_by { _1.values_at(0, 2) }
    assert_empty instance[:unexplained]
  end

  def test_among_a_crowd_of_waiters_only_brief_holds_go_unnamed
    trace = scripted(names: Array.new(40) { "worker #{_1}" }) do
      wait = ->(tid) { (tid > 40) ? hold(0.05) && hold(5) : span("wait", tid:) { enter(tid, "wants_gvl") && wait.call(tid + 1) } }
      wait.call(3)
    end
    instance, = explained(trace, "--slowest", "1")

    assert_equal [5.0], instance[:causes].map { _1[:ms] }
    assert_in_delta 0.07, instance.dig(:unexplained, :gvl), 1e-6
  end

  def test_the_text_has_every_part_and_cause
    assert_equal <<~TEXT, gvl_tracing("explain", shop, "--span", "Cheap*").out
      Cheap#index took 240 ms
        id cheap-1, at 100 ms on second
          100 ms  42%  ██████▋           waiting for a free thread
                        50.0 ms  Other#index kept the threads busy
                        50.0 ms  Reports#show kept the threads busy
         50.0 ms  21%  ███▍              waiting for a connection
                        50.0 ms  Reports#show had a connection from the orders, at reports.rb:2
         40.0 ms  17%  ██▋               waiting for a lock
                        40.0 ms  Reports#show held the Mutex used at rates.rb:3, at reports.rb:8
         30.0 ms  12%  ██                waiting for the GVL
                        30.0 ms  Reports#show held the GVL, at jobs/crunch.rb:12
         20.0 ms   8%  █▍                in I/O
         10.0 µs  <1%  ▏                 all else
    TEXT
  end

  def test_the_slowest_come_first_over_several_files_a_merged_one_and_a_pipe
    files = [shop, shop("later.json", pid: 8, origin: 500)]
    gvl_tracing("merge", *files, "-o", "merged.json")
    figures = ->(*arguments, **options) { explained(*arguments, "--slowest", "5", **options).map { _1.values_at(:total_ms, :parts) } }

    assert_equal [240.01] * 4 + [100.0], figures.call(*files).map(&:first)
    assert_equal figures.call(*files).tally, figures.call("merged.json").tally
    assert_equal figures.call(files.first), figures.call("-", stdin: File.read(files.first))
    assert_equal(*[files, ["merged.json"]].map { gvl_tracing("report", *_1, "--json").json.slice(:locks, :queue) })
  end

  def test_an_id_may_be_copied_from_a_log
    [" cheap-1\n", "[cheap-1]", "jid=cheap-1"].each { |id| assert_equal ["cheap-1"], explained(shop, "--id", id).map { _1[:id] } }
  end

  def test_an_id_may_be_a_number_on_an_inner_span
    trace = scripted { briefly(1) { span("outer") { span("inner", request_id: 3) { pass(1) } } } }

    assert_equal [%w[inner 3]], explained(trace, "--id", "3").map { _1.values_at(:span, :id) }
  end

  def test_a_choice_of_nothing_is_refused_with_its_cause
    assert_refuses(/no request or job has the id nope/, "explain", shop, "--id", "nope")
    %w[explain report].each { |command| assert_refuses(/no span's name matches Nope\*; the trace has "Reports#show", /, command, shop, "--span", "Nope*") }
    assert_refuses(/the trace has no spans/, "explain", scripted("bare.json") { hold(5) })
    [%w[--slowest 0], %w[--slowest 1001], ["--id", " "]].each { |flag| assert_refuses(/#{flag.first}/, "explain", shop, *flag, status: 2) }
  end

  def test_a_trace_without_lock_events_says_so
    old = shop(locks: false)
    report = gvl_tracing("report", old, "--json").json

    assert_nil report.fetch(:locks)
    assert_match(/not recorded/, report[:notes].join)
    assert_equal({lock: 40.0}, explained(old, "--id", "cheap-1").first[:unexplained])
    assert_match(/40.0 ms  whose holder is not known.*were not recorded/m, gvl_tracing("explain", old, "--id", "cheap-1").out)
  end

  def test_the_report_has_locks_the_queue_and_parts_that_add_up
    report = gvl_tracing("report", shop, "--json").json
    pool, mutex = report[:locks]
    cheap = report[:spans].find { _1[:name] == "Cheap#index" }

    assert_equal [["pool", 1, 50.0], ["mutex", 1, 40.0]], report[:locks].map { _1.values_at(:kind, :count, :waited_ms) }
    assert_equal ["Reports#show", "reports.rb:2", 50.0, 220.01, 22.001], pool[:holders].first.values_at(:span, :location, :caused_ms, :held_ms, :used_ms)
    assert_equal [40.0, "Cheap#index", "cheap.rb:5"], [mutex[:holders].first[:parts][:io], *mutex[:waiters].first.values_at(:span, :location)]
    assert_equal [2, 1.0, 100.0, 0.0], report[:queue].values_at(:threads, :all_busy, :waited_ms, :unattributed_ms)
    assert_equal [140.01, 100.0, 240.01], [cheap[:parts].values.sum.round(6), *cheap.values_at(:queue_ms, :p99_ms)]
  end

  def test_a_span_narrows_the_report_to_its_own_waiting
    victim, bystander = ["Cheap#index", "Reports*"].map { gvl_tracing("report", shop, "--span", _1, "--json").json }

    assert_equal [["Cheap#index"], 30.0, "Reports#show", 2], [victim[:spans].map { _1[:name] }, victim[:waited_ms], victim[:blame].first[:span], victim[:locks].size]
    assert_equal [["Reports#show"], 0.0, []], [bystander[:spans].map { _1[:name] }, *bystander.values_at(:waited_ms, :locks)]
  end

  def test_queue_time_beside_a_free_thread_is_nobodys
    trace = scripted(locks: true) do
      5.times { briefly(1) { span("Cheap#index", queue_time: 0.09, **REQUEST) { pass(1) } } && pass(100) }
      briefly(1) { span("Cheap#index", queue_problem: "in the future", **REQUEST) { pass(1) } }
    end
    report = gvl_tracing("report", trace, "--json").json

    assert_equal [[], %w[not_the_gvl]], [report[:queue][:holders], report[:findings].map { _1[:kind] }]
    assert_match(/was in the future in 1 request.*queue time of 1 request is unknown.*X-Request-Start.*100% of the queue time is nobody's/, report[:notes].join)
  end

  # The queue is ten times the wait for the lock in both, but only in one are the threads stuck on it.
  def test_the_queue_leads_unless_the_busy_threads_were_waiting_for_something_else
    {90 => "lock", 10 => "no_free_thread"}.each do |stuck, kind|
      trace = scripted(locks: true) do
        20.times do
          briefly(1) do
            span("Orders#create", span_kind: "request", threads: 1, queue_time: stuck / 100.0) do
              enter(1, "waiting", "mutex")
              lock("wait", 1, kind: "mutex", name: "/app/rates.rb:3")
              pass(stuck)
              briefly(2) { lock("release", 2) }
              briefly(1) {}
              pass(100 - stuck) && enter(1, "running")
            end
          end
        end
      end

      assert_equal kind, gvl_tracing("report", trace, "--json").json[:findings].first[:kind]
    end
  end

  def test_an_idle_master_dilutes_nothing
    worker = scripted("worker.json") { span("Orders#create", span_kind: "request") { hold(85) } && pass(15) }
    master = scripted("master.json", pid: 6) { briefly(1) { pass(5) } && pass(95) }

    assert_match(/GVL busy .* 85% of the time, leaving out 1 idle/, gvl_tracing("report", master, worker).out)
  end

  def test_names_and_ids_stay_text
    trace = scripted(locks: true) { briefly(1) { span("\e[2Jname", span_kind: "job", job_id: "\e]0;id") { pass(1) } } }

    refute_includes gvl_tracing("explain", trace).out + gvl_tracing("explain", trace, "--json").out, "\e"
  end

  private

  def explained(*arguments, **options) = gvl_tracing("explain", *arguments, "--json", **options).json[:instances]
end
