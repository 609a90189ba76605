# frozen_string_literal: true

require "test_helper"
require "support/command_line"
require "support/rails_app"
require "gvl-tracing"
require_relative "../../examples/rails/script/fault"

# The example's planted faults, under YJIT, Puma and PostgreSQL.
class PlantedFaultsTest < GvlTest
  include CommandLine

  SECONDS = 4

  # Where the sort gets less than half of a CPU, the machine is the greater fault, and the report rightly says so first.
  def test_a_hog_is_the_first_finding
    serve("hog")
    caused = @report.to_h[:blame].group_by { |row| row[:kind] }.transform_values { |rows| rows.sum { |row| row[:caused_ms] } }
    after = (caused.fetch("descheduled", 0) > 0.9 * caused.fetch("c_call")) ? "descheduled" : nil

    assert_first_finding "c_call", "RankingsController#show", @app.line_of("app/models/ranking.rb", "SCORES.sort"), after: after
  end

  def test_a_mutex_held_across_http_is_the_first_finding
    serve("mutex")
    line = @app.line_of("app/models/exchange_rate.rb", "Partner.get")

    assert_first_finding "lock", "RatesController#refresh", line
    assert_worst_lock "mutex", holder: ["RatesController#refresh", line],
      waiter: ["RatesController#show", @app.line_of("app/models/exchange_rate.rb", "{ @rate }")]
    assert_slowest_match_the_clients :lock
  end

  def test_a_monitor_is_the_first_finding
    serve("monitor")
    line = @app.line_of("app/models/audit_log.rb", "sleep PAUSE")

    assert_first_finding "lock", "AuditsController#archive", line
    assert_worst_lock "monitor", holder: ["AuditsController#archive", line],
      waiter: ["AuditsController#visit", @app.line_of("app/models/audit_log.rb", "<< entry")]
    assert_slowest_match_the_clients :lock
  end

  def test_a_pool_drained_by_slow_sql_is_the_first_finding
    serve("pool")
    line = @app.line_of("app/models/sales.rb", "pg_sleep")

    assert_first_finding "pool", "SalesController#index", line
    assert_worst_lock "pool", holder: ["SalesController#index", line],
      waiter: ["ProductsController#index", @app.line_of("app/controllers/products_controller.rb", "Product.named")]
    assert_slowest_match_the_clients :pool
  end

  {"behind_a_proxy" => true, "without_a_proxy" => false}.each do |setting, stamp|
    define_method(:"test_too_few_threads_is_the_first_finding_#{setting}") do
      serve("threads", stamp:)

      assert_first_finding "no_free_thread", "ShipmentsController#index"
      assert_slowest_match_the_clients :queue
    end
  end

  def test_a_healthy_load_gives_no_finding
    serve("none")

    assert_operator @report.to_h[:spans].sum { |span| span[:count] }, :>=, 40
    assert_empty @report.to_h[:findings].map { |finding| finding[:kind].to_s } - ["not_the_gvl"], @report.to_s
  end

  def test_the_load_command_shows_a_fault_with_sqlite_alone
    app = RailsApp.new(scratch)
    report, explanation = app.run("ruby", "script/load.rb", "--fault", "mutex", "--seconds", "1").split("$ gvl-tracing explain")

    assert_path_exists app.path("tmp/production.sqlite3")
    [report, explanation].each { |text| assert_includes text, "exchange_rate.rb" }
  end

  private

  def serve(fault, **options)
    @app = RailsApp.new(scratch)
    @app.write("config/initializers/setting.rb", <<~RUBY)
      at_exit { File.write("tmp/setting.json", JSON.generate([RubyVM::YJIT.enabled?, Product.connection_db_config.adapter])) }
    RUBY
    on_postgres = Fault::ALL.fetch(fault).with(postgres: true)
    (@trace, *), @timings = on_postgres.run(root: @app.root, folder: @app.path("tmp"), env: @app.env, seconds: SECONDS, **options)
    @report = GvlTracing::Report.load(@trace)

    assert_equal [true, "postgresql"], JSON.load_file(@app.path("tmp/setting.json"))
  end

  def assert_first_finding(kind, *names, after: nil)
    finding = @report.to_h[:findings].find { |candidate| candidate[:kind] != after }

    assert_equal kind, finding[:kind].to_s, @report.to_s
    names.each { |name| assert_match(/#{Regexp.escape(name)}\b/, finding[:message]) }
  end

  def assert_worst_lock(kind, holder:, waiter:)
    lock = @report.to_h[:locks].fetch(0)

    assert_equal [kind, holder], [lock[:kind].to_s, lock[:holders].fetch(0).values_at(:span, :location)]
    assert_includes lock[:waiters].map { |row| row.values_at(:span, :location) }, waiter
  end

  # `wait` is the part in which these requests must have spent the most time.
  def assert_slowest_match_the_clients(wait)
    instances = gvl_tracing("explain", @trace, "--slowest", "10", "--json").json[:instances]
    client_ms = @timings.to_h { |timing| [timing.id, timing.ms] }

    assert_equal 10, instances.size
    assert_in_epsilon client_ms.values.max(10).last, instances.last[:total_ms], 0.05, "These are not the slowest ten"
    instances.each do |instance|
      assert_in_epsilon client_ms.fetch(instance[:id]), instance[:total_ms], 0.05, instance.inspect
      assert_in_epsilon instance[:total_ms], instance[:parts].values.sum, 0.01, instance.inspect
    end
    assert_equal wait, instances.first[:parts].keys.max_by { |part| instances.sum { |instance| instance[:parts][part] } }
  end
end
