# frozen_string_literal: true

require "test_helper"
require "support/prometheus_server"
require "support/rails_app"
require "gvl-tracing"

# A real Prometheus scrapes the example application on a two-worker Puma, which is traced into files as well.
class PrometheusTest < GvlTest
  CLIENTS = 12
  ANSWERS_PER_WORKER = 20
  DEADLINE = 120

  # With three threads and one connection, there is every kind of waiting.
  CONTROLLER = <<~RUBY
    class WaitsController < ActionController::Base
      LOCK = Mutex.new
      after_action { response.body = Process.pid.to_s }

      def lock = LOCK.synchronize { sleep 0.01 }.then { head :ok }
      def pool = Product.connection_pool.with_connection { sleep 0.05 }.then { head :ok }
      def gvl = Ranking::SCORES.first(50_000).sort.then { head :ok }
    end
  RUBY

  def test_preloaded_workers_of_which_one_is_replaced
    assert_totals_match("preload_app!") { Process.kill(:TERM, @answers.first) && 1 }
  end

  # Here a worker has the port, and must pass it on.
  def test_workers_that_are_not_preloaded_through_a_phased_restart
    assert_totals_match("preload_app! false") { |master| Process.kill(:USR1, master) && 2 }
  end

  def test_promtool_accepts_the_rules_and_each_fires_only_when_it_should
    promtool "check", "rules", "--lint-fatal", PrometheusServer::RULES
    promtool "test", "rules", File.join(__dir__, "prometheus/alerts_test.yml")
  end

  private

  # The block replaces workers, and returns how many.
  def assert_totals_match(config)
    @answers, port = [], PrometheusServer.free_port # The pid behind each answer.
    totals = PrometheusServer.run(scratch, port) do |prometheus|
      with_puma(config, port) do |master, app_port|
        await("a first scrape") { prometheus.sum("up") == 1 }
        under_load(app_port) do
          await_workers(2)
          await_workers(2 + yield(master))
          await("an alert") { prometheus.query('ALERTS{alertname="RubyPoolExhausted",alertstate="firing"}').any? }
        end
        final_totals(prometheus, port)
      end
    end
    assert_matches_report(totals, GvlTracing::Report.load(*Dir[File.join(scratch, "out*.json")]).to_h)
    assert_empty log.lines.grep(/gvl-tracing:/)
  end

  # A span's waits are in the totals by the time that it is counted.
  def final_totals(prometheus, port)
    await("#{@answers.size} requests to be counted") { prometheus.sum("gvl_tracing_spans_total") >= @answers.size }
    assert_equal [0], prometheus.query("resets(gvl_tracing_spans_total[10m]) or resets(gvl_tracing_gvl_wait_seconds_total[10m])").values.uniq
    promtool "check", "metrics", stdin_data: Net::HTTP.start("127.0.0.1", port, nil) { |http| http.get("/metrics").body }
    prometheus.query('{__name__=~"gvl_tracing_.*"}')
  end

  def assert_matches_report(totals, report)
    sum = ->(name, &choose) { totals.sum { |labels, value| (labels["__name__"] == "gvl_tracing_#{name}_total" && (choose || :any?.to_proc).call(labels)) ? value : 0 } }
    assert_equal [@answers.size] * 3, [sum.call("spans"), sum.call("served"), report[:spans].sum { _1[:count] }]
    times_in_spans(report).each do |name, ms|
      assert_operator ms, :>, 0, name
      # Queue time counts from a recording's start, and a new worker starts its trace a moment before its metrics.
      least = (name == :queue_wait) ? 0.9 * ms : ms - 0.1
      assert_includes least..(ms + 0.1), 1000 * sum.call("#{name}_seconds") { _1["span"] != "(no span)" }, name
    end
    assert_includes (0.9 * report[:waited_ms])..report[:waited_ms], 1000 * sum.call("gvl_wait_seconds") # The report has the shutdown too.
    %w[gvl lock pool].each do |name|
      rows = totals.select { |labels, _| labels["__name__"] == "gvl_tracing_#{name}_caused_seconds_total" }
      assert_equal "WaitsController##{name}", rows.max_by(&:last).first["span"]
    end
  end

  def times_in_spans(report)
    pools, locks = report[:locks].partition { |lock| lock[:kind] == "pool" }
    times = {span: :total_ms, gvl_wait: :waited_ms, gvl_caused: :caused_ms}.transform_values { |key| report[:spans].sum { _1[key] } }
    {lock: locks, pool: pools, queue: [report[:queue]]}.each_with_object(times) do |(name, rows), all|
      all[:"#{name}_wait"] = rows.flat_map { _1[:waiters] }.select { _1[:span] }.sum { _1[:waited_ms] }
      all[:"#{name}_caused"] = rows.flat_map { _1[:holders] }.select { _1[:span] }.sum { _1[:caused_ms] }
    end
  end

  def with_puma(config, metrics_port)
    app = RailsApp.new(scratch).configure(output: "out.%p.json", metrics: {port: metrics_port, interval: 0.2})
    app.write("app/controllers/waits_controller.rb", CONTROLLER)
    app.write("config/routes.rb", 'Rails.application.routes.draw { %w[lock pool gvl].each { |name| get name, to: "waits##{name}" } }') # standard:disable Lint/InterpolationCheck
    app.write("config/puma.rb", "#{File.read(app.path("config/puma.rb"))}\nworkers 2; worker_check_interval 1; #{config}\n")
    port = PrometheusServer.free_port
    env = app.env.merge("SHOP_POOL" => "1", "GVL_TRACING_SOCKET_DIR" => app.path("shared"))
    puma = Process.detach(spawn(env, "puma", "--bind", "tcp://127.0.0.1:#{port}", "--threads", "3:3", "--environment", "production",
      "--config", "config/puma.rb", :chdir => scratch, :pgroup => true, [:out, :err] => [app.path("puma.log"), "a"]))
    await("Puma's workers") { log.scan(/Worker \d .* booted/).size == 2 }
    yield(puma.pid, port).tap do
      Process.kill(:INT, puma.pid)
      assert puma.join(DEADLINE), "Puma did not stop:\n#{log}"
    end
  ensure
    Process.kill(:KILL, -puma.pid) if puma&.alive?
  end

  def under_load(port)
    loading = true
    clients = Array.new(CLIENTS) do |seed|
      random = Random.new(seed)
      Thread.new { request(port, %w[/lock /lock /pool /pool /gvl].sample(random:)) while loading }
    end
    yield
    loading = false
    clients.each(&:join)
  ensure
    clients&.each(&:kill)
  end

  def request(port, path)
    response = Net::HTTP.start("127.0.0.1", port, nil, max_retries: 0) { |http| http.get(path, "connection" => "close") }
    @answers << Integer(response.body)
  rescue EOFError, Errno::ECONNRESET
    nil # A worker that is stopping may drop a connection before it has read the request.
  end

  def await_workers(count) = await("answers from #{count} workers") { @answers.tally.count { _2 >= ANSWERS_PER_WORKER } >= count }

  def await(what)
    deadline = Time.now + DEADLINE
    sleep 0.05 until (happened = yield) || Time.now > deadline
    assert happened, -> { "waited in vain for #{what}:\n#{log}" }
  end

  def promtool(*arguments, **options)
    output, status = Open3.capture2e("promtool", *arguments, **options)
    assert_predicate status, :success?, output
  end

  def log = File.read(File.join(scratch, "puma.log"))
end
