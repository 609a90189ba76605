# frozen_string_literal: true

require "test_helper"
require "support/rails_app"
require "gvl-tracing"
require "net/http"
require_relative "../../examples/rails/script/puma_server"

# The Railtie, in the example application.
class RailsTest < GvlTest
  def test_the_load_command_blames_the_hog_in_one_process
    assert_load_blames_the_hog(RailsApp.new(scratch))
  end

  # Chance deals the clients to the workers, and the hog delays only its own. So it need not lead the cluster's report.
  def test_the_load_command_blames_the_hog_in_a_preloaded_cluster
    app = RailsApp.new(scratch)
    output, files = run_load(app, "--workers", "2", "--connections", "8")
    reports = files.map { |file| GvlTracing::Report.load(file).to_h }
    hogged = reports.max_by { |report| report[:spans].find { |span| span[:name] == "RankingsController#show" }&.fetch(:count) || 0 }

    assert_equal 3, files.size
    assert_blames_the_hog app, hogged, output
  end

  def test_the_load_command_blames_the_hog_on_the_old_rails
    assert_load_blames_the_hog(RailsApp.new(scratch, :old))
  end

  def test_the_load_command_blames_the_hog_without_yjit
    assert_load_blames_the_hog(RailsApp.new(scratch), "--no-yjit")
  end

  RailsApp::BUNDLES.each_key do |generation|
    define_method(:"test_spans_and_notifications_on_the_#{generation}_rails") do
      app = RailsApp.new(scratch, generation).configure(output: "tmp/new/out.json", child_spans: true, publish: true, server_timing: true)
      seen = JSON.parse(in_production(app, <<~RUBY))
        events = []
        ActiveSupport::Notifications.subscribe(/gvl_tracing/) { |event| events << [event.name, event.payload] }
        response = client.get("/products?q=hunter2", "HTTP_X_REQUEST_START" => "t=\#{Time.now.to_f - 2}")
        job = RankingJob.new(3)
        ActiveJob::Base.execute(job.serialize)
        ids = [response.headers["x-request-id"], job.job_id]
        print JSON.generate(events:, ids:, timing: response.headers["server-timing"], running: GvlTracing.running?)
      RUBY
      request, job = seen["events"].to_h.fetch_values("request.gvl_tracing", "job.gvl_tracing")

      assert_equal ["ProductsController#index", "GET", 200, false], request.values_at("name", "method", "status", "raised")
      assert_operator request["queue_time"], :>=, 2
      assert_operator request["duration"], :>, request.fetch_values("running", "waited", "gc").sum + 0.001
      assert_equal ["RankingJob", "default", 0.0], job.values_at("name", "queue", "caused")
      assert_equal seen["ids"], [request.fetch("request_id"), job.fetch("job_id")]
      assert_match(/gvl-waited;dur=[\d.]+, .*queue;dur=\d{4}/, seen["timing"])
      refute seen["running"], "GvlTracing.start must stay free for the application"

      names = GvlTracing::Report.load(app.path("tmp/new/out.json")).to_h[:spans].map { |span| span[:name] }
      assert_empty ["ProductsController#index", "SQL Product Load", "render app/views/products/index.html.erb", "RankingJob"] - names
      refute_match(/hunter2|LIKE/, File.read(app.path("tmp/new/out.json")))
    end
  end

  def test_the_monitor_and_the_flight_recorder_go_on_in_a_preloaded_clusters_workers
    app = RailsApp.new(scratch).configure(monitor: {interval: 0.2}, flight_recorder: {dump_on: {span: 0.03}})
    app.write("config/initializers/reports.rb", <<~'RUBY')
      ActiveSupport::Notifications.subscribe("report.gvl_tracing") do |event|
        event.payload[:report].to_h[:spans].each { |span| File.write("tmp/seen.txt", "#{Process.pid} #{span[:name]}\n", mode: "a") }
      end
    RUBY
    master = PumaServer.run(root: app.root, threads: 2, workers: 2, env: app.env) do |url, pid|
      pid.tap { Net::HTTP.get_response(URI("#{url}/ranking")).value }
    end
    worker, name = File.read(app.path("tmp/seen.txt")).split
    dumped = GvlTracing::Report.load(*Dir[app.path("tmp/gvl_tracing/*")]).to_h

    refute_equal master, worker.to_i
    assert_equal ["RankingsController#show"] * 2, [name, dumped[:spans].first[:name]]
    assert_equal [worker.to_i], dumped[:threads].map { |thread| thread[:pid] }.uniq
  end

  def test_the_native_setting_applies_to_the_whole_process
    app = RailsApp.new(scratch).configure(native: true, output: "out.json")
    app.run("ruby", "-r./config/environment", "-e", "Thread.new { loop { sleep 0.001 } }; Array.new(300_000) { rand.to_s }.sort")

    assert_includes GvlTracing::Report.load(app.path("out.json"), native: true).to_h[:native].map { |call| call[:method] }, "Array#sort"
  end

  def test_the_railtie_loads_under_gvl_tracing_run
    app = RailsApp.new(scratch)
    app.run("ruby", File.join(ROOT, "exe/gvl-tracing"), "run", "-o", "out.json", "--", "ruby", "-r./config/environment", "-e", "RankingJob.perform_now(1)")

    assert_equal ["RankingJob"], GvlTracing::Report.load(app.path("out.json")).to_h[:spans].map { |span| span[:name] }
  end

  def test_a_later_gems_initializers_still_run_before_the_applications
    app = RailsApp.new(scratch)
    app.write("config/initializers/own.rb", %(puts "application"))
    output = app.run("ruby", "-r./config/application", "-e", <<~RUBY)
      class Later < Rails::Railtie
        initializer("later") { puts "gem" }
      end
      Rails.application.initialize!
    RUBY

    assert_includes output, "gem\napplication\n"
  end

  def test_the_tracers_failures_are_warned_of_once_and_fail_nothing
    app = RailsApp.new(scratch).configure(output: "config.ru/out.json", publish: true)
    output = in_production(app, <<~RUBY)
      ActiveSupport::Notifications.subscribe(/gvl_tracing/) { raise "the metrics server is down" }
      p [Array.new(3) { client.get("/products").status }, RankingJob.perform_now(2).size]
    RUBY

    assert_equal 3, output.lines.size, output
    assert_match(/config.gvl_tracing.output failed with Errno::E.*\n.*the metrics server is down.*\n\[\[200, 200, 200\], 2\]/, output)
  end

  private

  def in_production(app, code)
    prelude = %(require "./config/environment"; require "rack/mock"; client = Rack::MockRequest.new(Rails.application))
    app.run("ruby", "-W1", "-e", "#{prelude}\n#{code}", env: {"RAILS_ENV" => "production"})
  end

  # Returns the command's output, and its traces.
  def run_load(app, *options)
    output = app.run("ruby", "script/load.rb", "--seconds", "4", *options)
    files = Dir[app.path("tmp/load/trace*.json")]
    report = GvlTracing::Report.load(*files).to_h

    assert report[:complete]
    assert_equal "ProductsController#index", report[:spans].max_by { |span| span[:waited_ms] }[:name]
    assert_match(/^ProductsController#index( +\d+\.\d){6}$/, output)
    [output, files]
  end

  def hog_of(app) = app.line_of("app/models/ranking.rb", "SCORES.sort")

  def assert_blames_the_hog(app, report, output)
    assert_equal ["RankingsController#show", hog_of(app), "Array#sort"], report[:blame].first.values_at(:span, :location, :method), output
  end

  def assert_load_blames_the_hog(app, *options)
    output, files = run_load(app, *options)

    assert_equal 1, files.size
    assert_blames_the_hog app, GvlTracing::Report.load(*files).to_h, output
    assert_includes output, hog_of(app)
  end
end
