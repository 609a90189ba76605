# frozen_string_literal: true

require "test_helper"
require "support/listening"
require "support/rails_app"
require "net/http"
require_relative "../../examples/rails/script/puma_server"

# From a stall in one worker of a Puma cluster under load, to the first finding of its dump.
class IncidentTest < GvlTest
  include Listening

  CONTROLLER = <<~RUBY
    class PlantedController < ActionController::Base
      POOL = ConnectionPool.new(size: 1, timeout: 60) { Object.new }

      def stall
        sleep 0.05
        waiter = Thread.new { sleep 0.01 } # The load may all be on the other worker.
        Hog.block(0.9) # In wall time, which a busy machine cannot stretch past a dump's deadline.
        waiter.join
        render plain: Process.pid
      end

      def drain
        waiter = nil
        POOL.with do
          waiter = Thread.new { POOL.with {} }
          Thread.pass until waiter.stop?
          sleep 0.9
        end
        waiter.join
        render plain: Process.pid
      end
    end
  RUBY

  # The subscriber raises at first, and later never returns.
  SETTINGS = <<~RUBY
    Rails.application.config.gvl_tracing.flight_recorder = {cooldown: 0, max_files: 100, dump_on: {hold: 0.6, pool: 0.6}}
    Rails.application.config.gvl_tracing.listen = true
    ActiveSupport::Notifications.subscribe("dump.gvl_tracing") do |event|
      hangs = File.exist?("tmp/hang")
      File.write("tmp/calls", "\#{JSON.generate(event.payload.merge(pid: Process.pid))}\\n", mode: "a")
      hangs ? sleep : raise("the chat is down")
    end
  RUBY

  def test_each_stall_is_dumped_in_its_worker_and_leads_the_report_whatever_the_block_does
    plant
    log = @app.path("tmp/puma.log")
    PumaServer.run(root: @app.root, threads: 5, workers: 2, env: @app.env.merge(socket_env)) do |url, master|
      under_load(url) do |served|
        eventually { served.size > 50 }
        pid, path = provoke(url, "stall", "hold")
        call = eventually { calls.find { _1[:path] == path } }
        assert_equal [pid, "hold", 0.6], call.values_at(:pid, :trigger, :limit)
        assert_includes File.read(log), "gvl-tracing: #{call[:message]}; dumped to #{path}\n"
        assert_leads path, "PlantedController#stall", "Hog.block"

        # Of three more dumps, one worker has two, and so writes one while its block hangs.
        @app.write("tmp/hang", "")
        assert_leads provoke(url, "drain", "pool").last, "PlantedController#drain", "POOL.with do"
        2.times { assert_leads provoke(url, "stall", "hold").last, "PlantedController#stall", "Hog.block" }
        assert_operator calls.size, :<, dumps.size
        before = served.size
        eventually { served.size > before + 50 }
        assert_commands_cover_the_cluster(master)
      end
    end
    calls.each { |call| assert_includes call[:path], "-#{call[:pid]}-" }
    assert_equal dumps, File.read(log).scan(/; dumped to (.*)/).flatten.sort
    assert_includes File.read(log), "a flight recorder's block failed with RuntimeError: the chat is down"
  end

  private

  def plant
    @app = RailsApp.new(scratch)
    @app.write("app/controllers/planted_controller.rb", CONTROLLER)
    routes = %w[stall drain].map { |action| %(  get "#{action}" => "planted##{action}"\n) }.join
    @app.write("config/routes.rb", File.read(@app.path("config/routes.rb")).sub(/^end/, "#{routes}end"))
    @app.write("config/initializers/gvl_tracing.rb", "#{Stalling.require_hog}\nrequire 'connection_pool'\n#{SETTINGS}")
  end

  # Raises unless the request succeeds.
  def get(url, path) = Net::HTTP.start(URI(url).host, URI(url).port, nil) { |http| http.get(path).tap(&:value).body }

  # Yields an Array that grows by one for each request. A request that fails fails the test.
  def under_load(url)
    served = []
    stopping = false
    clients = Array.new(3) { Thread.new { served << get(url, "/products").size until stopping } }
    yield served
  ensure
    stopping = true
    clients&.each(&:join)
  end

  def dumps = Dir[@app.path("tmp/gvl_tracing/*")].sort

  def calls = File.exist?(@app.path("tmp/calls")) ? File.readlines(@app.path("tmp/calls")).map { JSON.parse(_1, symbolize_names: true) } : []

  # Returns the pid of the worker that served the action, and its dump.
  def provoke(url, action, trigger)
    earlier = dumps
    pid = get(url, "/#{action}").to_i
    [pid, eventually { (dumps - earlier).grep(/-#{pid}-#{trigger}/).first }]
  end

  def assert_leads(dump, span, code)
    line = @app.line_of("app/controllers/planted_controller.rb", code)
    json = gvl_tracing("report", dump, "--json").json
    text = gvl_tracing("report", dump).out

    assert_equal [span, line], json[:triggers].first[:culprit].values_at(:span, :location), text
    [json[:findings].first[:message], text[/\A(?:[^\n]+\n){4}\nWhat to do\n  • (.*?)→/m, 1].to_s.split.join(" ")].each do |words|
      assert_match(/\AThe dump was triggered when .* caused by .*#{Regexp.escape(%(#{line} in span "#{span}"))}/, words)
    end
  end

  def assert_commands_cover_the_cluster(master)
    pids = Dir.children(sockets).map(&:to_i).sort
    assert_equal 3, pids.size
    [["dump"], ["attach", "--seconds", "0.5"]].each do |command|
      gvl_tracing(*command, master, "-o", "cluster.json")
      assert_equal pids, gvl_tracing("report", "cluster.json", "--json").json[:processes].map { _1[:pid] }.sort
    end
    assert_match(/\AProcess #{master} and 2 workers .*ProductsController#index/m, gvl_tracing("top", master, "--count", "1").out)
  end
end
