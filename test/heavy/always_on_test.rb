# frozen_string_literal: true

require "test_helper"
require "support/listening"
require "support/perfetto"
require "support/rails_app"
require "gvl-tracing"
require "net/http"
require_relative "../../examples/rails/script/puma_server"

# The flight recorder and the listener in slow cases, most of them in the example application under load.
class AlwaysOnTest < GvlTest
  include Listening

  PLANTED = <<~RUBY
    class PlantedController < ActionController::Base
      def show
        sleep 0.05
        Hog.keep_gvl(0.5)
        head :ok
      end
    end
  RUBY

  def app_with(flight_recorder)
    RailsApp.new(scratch).tap do |app|
      app.write("app/controllers/planted_controller.rb", PLANTED)
      app.write("config/routes.rb", File.read(app.path("config/routes.rb")).sub(/^end/, %(  get "planted" => "planted#show"\nend)))
      app.write("config/initializers/gvl_tracing.rb", <<~RUBY)
        #{Stalling.require_hog}
        Rails.application.config.gvl_tracing.flight_recorder = #{flight_recorder.inspect}
        Rails.application.config.gvl_tracing.listen = true
      RUBY
    end
  end

  def get(url, path) = Net::HTTP.start(URI(url).host, URI(url).port, nil) { |http| http.get(path).value }

  # Yields an Array that grows by one for each request.
  def under_load(url)
    served = []
    stopping = false
    clients = Array.new(3) { Thread.new { served << get(url, "/products") until stopping } }
    yield served
  ensure
    stopping = true
    clients&.each(&:join)
  end

  def test_a_planted_call_makes_one_dump_after_the_window_has_wrapped_many_times
    app = app_with(window: 3, max_bytes: 512 * 1024, cooldown: 0, dump_on: {hold: 0.4})
    dumps = -> { Dir[app.path("tmp/gvl_tracing/*")] }
    PumaServer.run(root: app.root, threads: 5, env: app.env.merge(socket_env)) do |url|
      under_load(url) do |served|
        eventually { served.size > 100 }
        sleep 10 # At most 3 s fit in the window.
        FileUtils.rm(dumps.call) # The first requests load code, and may stall for real.
        get(url, "/planted")
        eventually { dumps.call.any? }
        sleep 1.5
      end
    end
    reports = dumps.call.to_h { |dump| [dump, GvlTracing::Report.load(dump).to_h] }
    planted = reports.select { |_, report| report[:blame].any? { |row| row[:method] == "Hog.keep_gvl" && row[:kind] == "c_call" } }
    # A starved machine can stretch another hold past the limit, and that dump has the planted call in its past.
    assert_equal 1, planted.count { |dump, _| fired_in_planted_request?(dump) }, reports.keys

    dump, report = planted.first
    assert_equal ["PlantedController#show", app.line_of("app/controllers/planted_controller.rb", "Hog.keep_gvl"), "Hog.keep_gvl"],
      report[:blame].first.values_at(:span, :location, :method)
    assert_equal "ProductsController#index", report[:spans].max_by { |span| span[:waited_ms] }[:name]
    check = Perfetto.check(dump)
    assert_equal [[], 0, 0], [check.errors, check.unfinished_slices, check.overlapping_slices]
  end

  def fired_in_planted_request?(dump)
    trace = TraceRows.new(dump)
    fired = trace.in_category("mark").find { |row| row["name"] == "flight recorder: hold" }["ts"]
    spans = trace.in_category("span").group_by { |row| row.dig("args", "id") }.values
    planted = spans.find { |rows| rows.any? { |row| [row["name"], row.dig("args", "name")].include?("PlantedController#show") } }
    fired.between?(planted.first["ts"], planted.last["ts"])
  end

  def test_a_call_that_does_not_return_is_dumped_while_it_still_holds_the_gvl
    run = scenario(<<~RUBY, success: false) { |child| Process.kill(:KILL, child.pid) if Dir[child.path("dumps/*")].any? }
      #{Stalling.require_helpers}
      GvlTracing.flight_recorder("dumps", dump_on: {hold: 0.5})
      serve("victim")
      Hog.keep_gvl(20)
      note returned: true
    RUBY
    refute run[:returned]
    assert_operator run.trace(Dir.glob("dumps/*", base: run.dir).first).named("victim").of("wants_gvl").last.ms, :>=, 5500
  end

  def test_each_worker_of_a_preloaded_cluster_can_be_reached
    app = app_with(true)
    PumaServer.run(root: app.root, threads: 3, workers: 2, env: app.env.merge(socket_env)) do |url, master|
      workers = Dir.children(sockets).map(&:to_i) - [master]
      assert_equal 2, workers.size
      under_load(url) do |served|
        eventually { served.size > 20 }
        workers.each do |pid|
          gvl_tracing("attach", pid, "--seconds", "1", "-o", "attach.#{pid}.json")
          gvl_tracing("dump", pid, "-o", "dump.#{pid}.json")
          %w[attach dump].each { |command| assert_equal [pid], fetched("#{command}.#{pid}.json").threads.map(&:pid).uniq }
        end
      end
    end
    files = Dir[File.join(scratch, "{attach,dump}.*.json")]
    files.each_slice(2) { |pair| assert_includes GvlTracing::Report.load(*pair).to_h[:spans].map { |span| span[:name] }, "ProductsController#index" }
    assert_empty Perfetto.check(files.first).errors
    assert_empty Dir.children(sockets)
    refute_match(/gvl-tracing|Detected \d+ Thread/, File.read(app.path("tmp/puma.log")))
  end
end
