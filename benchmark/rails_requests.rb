# frozen_string_literal: true

# What recording adds to the CPU time of a request to examples/rails, under Puma.
#
#   bin/setup && bin/with-ruby any ruby benchmark/rails_requests.rb [ROUNDS]
#
# Two runs of a server differ by more than the cost in question. So one server takes short turns with each kind of
# recording, and turns are compared within their round. The route is the fast one, where the tracer's share is largest.
require "net/http"
require_relative "../examples/rails/script/puma_server"
require_relative "../test/support/rails_app"

module Bench
  class RailsRequests
    CLIENTS = 4
    REQUESTS_A_TURN = 100
    WARM_UP_REQUESTS = 3000

    # Each turn's title and target, in percent. The first is a control, which should come out as nothing.
    TURNS = {
      "control" => ["Nothing recording, again", nil],
      "trace" => ["A trace", 2],
      "always_on" => ["A monitor and a flight recorder", 1]
    }.freeze

    RACKUP = <<~RUBY
      require_relative "config/environment"
      stop = -> {}
      switch = lambda do |turn|
        stop.call
        handles = []
        handles = [GvlTracing.tap { GvlTracing.start("tmp/trace.json") }] if turn == "trace"
        handles = [GvlTracing.monitor {}, GvlTracing.flight_recorder("tmp/dumps")] if turn == "always_on"
        stop = -> { handles.each(&:stop) }
      end
      map("/switch") { run ->(env) { switch.call(env["QUERY_STRING"]) && [200, {}, []] } }
      map("/cpu") { run ->(_) { [200, {}, [Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID).to_s]] } }
      run Rails.application
    RUBY

    def run(count)
      rounds = serving do
        request(WARM_UP_REQUESTS)
        Array.new(count) { ["idle", *TURNS.keys].shuffle.to_h { |turn| [turn, cpu_time_of(turn)] } }
      end
      idle = rounds.sum { |round| round["idle"] } / count / REQUESTS_A_TURN
      puts format("%d rounds of %d requests from %d clients; %.2f ms of CPU a request.", count, REQUESTS_A_TURN, CLIENTS, idle * 1e3)
      TURNS.each { |turn, (title, target)| judge(title, rounds.map { |round| 100 * (round[turn] / round["idle"] - 1) }.sort, target) }
    end

    private

    def serving
      Dir.mktmpdir do |folder|
        app = RailsApp.new(folder).configure
        app.write("config.ru", RACKUP)
        PumaServer.run(root: folder, threads: 5, env: app.env) do |url|
          @clients = Array.new(CLIENTS) { URI(url).then { |uri| Net::HTTP.start(uri.host, uri.port, nil) } }
          yield.tap { @clients.each(&:finish) }
        end
      end
    end

    # All the server's threads count, the tracer's included. Starting and stopping do not.
    def cpu_time_of(turn)
      ask("/switch?#{turn}")
      request(REQUESTS_A_TURN / 5)
      before = Float(ask("/cpu"))
      request(REQUESTS_A_TURN)
      Float(ask("/cpu")) - before
    end

    def ask(path, client = @clients.first) = client.get(path).tap(&:value).body

    def request(count) = @clients.map { |client| Thread.new { (count / CLIENTS).times { ask("/products", client) } } }.each(&:join)

    # The median, and the ranks between which it lies with 95% confidence.
    def judge(title, percents, target)
      middle, reach = percents.size / 2, Math.sqrt(percents.size).ceil
      median, low, high = percents.values_at(middle, [middle - reach, 0].max, [middle + reach, percents.size - 1].min)
      verdict = " (target: at most #{target}%) #{(median <= target) ? "met" : "MISSED"}" if target
      puts format("%s: %+.1f%% (%+.1f to %+.1f)%s", title, median, low, high, verdict)
    end
  end
end

Bench::RailsRequests.new.run(Integer(ARGV.fetch(0, 200)))
