# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/command_line"
require_relative "support/scripted_server"

# The model itself is tested in test/c/prediction. These traces are scripted, so each prediction has one right value.
class PredictCommandTest < GvlTest
  include CommandLine

  def test_the_sweep_finds_that_waiting_for_io_needs_a_second_thread
    trace = scripted(cpus: 1) { serve_pairs(60, [:io, 100]) }
    result = predict(trace)

    assert_equal [1, 1, 100, 150, 200], result[:recorded].values_at(:threads, :workers, :timeslice_ms, :mean_ms, :p99_ms)
    assert_in_delta 0, result[:error], 0.001
    best = result[:scenarios].fetch(result[:recommended])
    assert_equal [2, "page", 120], [best[:threads], *best[:spans].first.values_at(:name, :count)]
    assert_in_delta 100, best[:p99_ms], 0.1
    assert_in_delta 20, best[:capacity_per_s], 0.5
    assert_equal [1], result[:scenarios].map { _1[:workers] }.uniq
    assert_match(/\AUse 2 threads: p99 100 ms and mean 100 ms; now 200 ms and 150 ms. A timeslice of 10 ms will not help.\z/, result[:recommendation])
    assert_match(/^ +2 +1 +100 ms +100 ms +100 ms +100 ms +20.0\/s +█+ +best$/, gvl_tracing("predict", trace).out)
    assert_equal result, predict(trace)
  end

  def test_computing_needs_another_process_and_a_cpu_for_it
    [[2, 40], [1, 80]].each do |cpus, p99|
      trace = scripted(cpus:) { serve_pairs(60, [:run, 40]) }

      assert_in_delta p99, predict(trace, "--workers", "2")[:scenarios].last[:p99_ms], 0.1
      assert_match(/\AThis will not help. With 8 threads: p99 80/, predict(trace, "--threads", "8")[:recommendation])
    end
  end

  def test_a_span_at_any_depth_is_made_faster_or_moved
    trace = scripted { serve_pairs(60, [:io, 20], -> { span("a=b") { take(1, :run, 60) } }, [:run, 0], queue_time: 0) }

    assert_in_delta 35, predict(trace, "--faster", "a=b=4x")[:scenarios].last[:mean_ms], 0.1
    assert_in_delta 20, predict(trace, "--without", "a*")[:scenarios].last[:mean_ms], 0.1
    assert_in_delta 40, predict(trace, "--faster", "page=2")[:scenarios].last[:mean_ms], 0.1
    assert_refuses(/--without leaves no request/, "predict", trace, "--without", "page")
    assert_refuses(/no span's name matches pgae; the trace has "page", "a=b"/, "predict", trace, "--faster", "pgae=2")
  end

  def test_more_load_than_capacity_gets_no_latency
    trace = scripted { serve_pairs(60, [:io, 100]) }
    result = predict(trace, "--load", "6", "--threads", "1-2")

    assert_equal [[false, 1.0], [true, 6.0], [false, 6.0]], result[:scenarios].map { _1.values_at(:overloaded, :load) }
    assert_equal [nil, nil], [result[:scenarios][1][:p99_ms], result[:scenarios][1][:spans][0][:mean_ms]]
    assert_match(/too slow for 12.1 requests a second, with a capacity of 10.0/, predict(trace, "--load", "6")[:recommendation])
  end

  def test_a_pool_that_would_become_the_limit_is_named
    trace = scripted do
      lease = -> { lock("lease", 1, kind: "pool", name: "pool of db", size: 1) }
      serve_pairs(60, lease, [:io, 100], -> { lock("return", 1) })
    end
    result = predict(trace)

    assert_in_delta 200, result[:scenarios].find { _1[:threads] == 2 }[:p99_ms], 0.1
    assert_match(/With 2 threads the pool of db is a limit.* 33% of the latency. With 2 threads and a connection for each thread.*p99 100 ms/, result[:recommendation])
  end

  def test_a_lock_is_held_from_before_its_first_waiter_until_its_release
    trace = scripted do
      60.times do
        pass 500
        enter(1, "running")
        span("refresh", span_kind: "request", queue_time: 0, threads: 2) do
          enter(1, "waiting", "io")
          pass 10
          serve("read", lambda {
            enter(2, "waiting", "mutex")
            lock("wait", 2, kind: "mutex", name: "Mutex")
            pass 90
            briefly(1) { lock("release", 1) }
            enter(2, "running")
          }, tid: 2, threads: 2)
          pass 50
          enter(1, "running")
        end
        enter(1, "waiting", "queue")
      end
      pass 1
    end
    read = ->(*flags) { predict(trace, *flags)[:scenarios].last[:spans].find { _1[:name] == "read" }[:mean_ms] }

    assert_in_delta 90, read.call("--threads", "8"), 0.2
    assert_in_delta 40, read.call("--faster", "refresh=2"), 0.2
    assert_in_delta 0, read.call("--without", "refresh"), 0.2
  end

  def test_time_without_a_cpu_is_no_demand
    trace = scripted do
      serve_pairs(60, [:run, 40], -> { sample("descheduled", [["descheduled", "<kernel>", 0]], 30) })
    end
    result = predict(trace)

    assert_in_delta 0, result[:error], 0.001
    assert_in_delta 20, result[:scenarios].first[:p99_ms], 0.1
    assert_match(/for 75% of its time the GVL's holder had no CPU/, result[:notes].join)
  end

  def test_the_report_gives_the_numbers_with_its_first_advice
    trace = scripted { serve_pairs(60, [:io, 300]) }
    finding = gvl_tracing("report", trace, "--json").json[:findings].first

    assert_equal "no_free_thread", finding[:kind]
    assert_match(/predicts, with 2 threads, p99 300 ms and mean 300 ms;.*span "page" 2 times as fast, p99 300 ms.* Now: p99 600 ms/, finding[:advice])
    refute_match(/replay/, gvl_tracing("report", trace, "--to", "30").out)
  end

  def test_a_trace_that_cannot_support_a_prediction_gets_the_reason_and_no_number
    random = Random.new(1)
    {
      too_few: proc { serve_pairs(49, [:io, 100]) },
      no_queue_times: proc { serve_pairs(60, [:io, 100], queue_time: nil) },
      lost_events: proc { serve_pairs(60, [:io, 100]) && lose(5) },
      several_servers: proc { serve_pairs(60, [:io, 100]) && serve_pairs(5, [:io, 100], span_kind: "job") },
      closed_loop: proc { 400.times { pass(0.1) && serve("page", [:io, random.rand(1..30)]) } },
      inaccurate: proc { 120.times { pass(random.rand(1..900)) && serve("page", [:io, 10], queue_time: (random.rand < 0.3) ? 0.5 : 0) } },
      unstable: proc { pass(1) && 120.times { |done| serve("page", [:io, 10], queue_time: 60 + done * 0.01) } },
      fibers: proc do
        row("b", ts:, cat: "span", id2: {local: "1"}, name: "page", args: {tid: 1, id: 9999, attributes: {span_kind: "request"}})
        row("e", ts:, cat: "span", id2: {local: "1"}, args: {tid: 1, id: 9999, end: "paused"})
        serve_pairs(60, [:io, 100])
      end
    }.each do |kind, script|
      result = predict(scripted(&script))

      assert_equal [kind.name, [], nil], result.values_at(:obstacle, :scenarios, :recommended)
      assert_match(/\ANo prediction\. \S/, result[:recommendation])
    end
    assert_match(/\ANo prediction. The trace has no requests or jobs/, gvl_tracing("predict", scripted { hold(5) }).out)
  end

  def test_nonsense_is_refused_before_any_trace_is_read
    {
      %w[--threads 0] => /from 1 to 256/, %w[--threads 2,,3] => /from 1 to 256/, %w[--threads 1-999999999] => /from 1 to 256/,
      %w[--workers 65] => /from 1 to 64/, %w[--threads 1-40 --workers 1,2] => /80 settings, and the most is 64/,
      %w[--timeslice 10] => /with its unit/, %w[--timeslice 0ms] => /from 1ms/, %w[--load 0] => /a factor/, %w[--load 1,5] => /a factor/,
      %w[--faster page] => /as in ranking=4/, %w[--faster page=-1] => /a factor/
    }.each { |flags, cause| assert_refuses(cause, "predict", "missing.json", *flags, status: 2) }
  end

  private

  def predict(*arguments) = gvl_tracing("predict", "--json", *arguments).json
end
