# frozen_string_literal: true

# What recording adds to the CPU time of a request to examples/rails, under Puma.
#
#   bin/setup && bin/with-ruby any ruby benchmark/rails_requests.rb [ROUNDS]
#
# The machine's speed swings by more than the cost in question, and so do two runs of a server. So two servers take short
# turns under the load, one of them recording, and then they swap roles. The route is the fast one, where the tracer's
# share is largest.
require "net/http"
require_relative "../examples/rails/script/puma_server"
require_relative "../test/support/rails_app"

module Bench
  # The example under Puma, and its clients.
  class RailsServer
    CLIENTS = 4

    RACKUP = <<~RUBY
      require_relative "config/environment"
      handles = []
      switch = lambda do |recording|
        handles.each(&:stop).clear
        handles = [GvlTracing.tap { GvlTracing.start("tmp/trace.json") }] if recording == "trace"
        handles = [GvlTracing.monitor {}, GvlTracing.flight_recorder("tmp/dumps")] if recording == "always_on"
        [200, {}, []]
      end
      map("/switch") { run ->(env) { switch.call(env["QUERY_STRING"]) } }
      map("/cpu") { run ->(_) { [200, {}, [Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID).to_s]] } }
      run Rails.application
    RUBY

    def self.run
      Dir.mktmpdir do |folder|
        app = RailsApp.new(folder).configure
        app.write("config.ru", RACKUP)
        PumaServer.run(root: folder, threads: 5, env: app.env) do |url|
          clients = Array.new(CLIENTS) { URI(url).then { |uri| Net::HTTP.start(uri.host, uri.port, nil) } }
          yield(new(clients)).tap { clients.each(&:finish) }
        end
      end
    end

    def initialize(clients) = @clients = clients

    def switch(recording) = ask("/switch?#{recording}")

    # Of all the server's threads, the tracer's included.
    def cpu_time = Float(ask("/cpu"))

    def request(count) = @clients.map { |client| Thread.new { (count / CLIENTS).times { ask("/products", client) } } }.each(&:join)

    private

    def ask(path, client = @clients.first) = client.get(path).tap(&:value).body
  end

  class RailsRequests
    WARM_UP_REQUESTS = 3000
    SETTLING_REQUESTS = 100
    TURNS = 10
    REQUESTS_A_TURN = 40

    # Each recording's title and target, in percent. The first is a control, which should come out as nothing.
    RECORDINGS = {
      "nothing" => ["Nothing recording", nil],
      "trace" => ["A trace", 2],
      "always_on" => ["A monitor and a flight recorder", 1]
    }.freeze

    def run(count)
      @plain_times = []
      rounds = RailsServer.run { |first| RailsServer.run { |second| measure(count, [first, second]) } }
      puts format("%d rounds; %.2f ms of CPU a request.", count, 1e3 * @plain_times.sum / @plain_times.size / TURNS / REQUESTS_A_TURN)
      RECORDINGS.each { |recording, (title, target)| judge(title, rounds.map { |round| round[recording] }.sort, target) }
    end

    private

    def measure(count, servers)
      servers.each { |server| server.request(WARM_UP_REQUESTS) }
      Array.new(count) { RECORDINGS.keys.shuffle.to_h { |recording| [recording, percent_added(recording, servers)] } }
    end

    def percent_added(recording, servers) = 100 * (Math.sqrt(ratio(recording, *servers) * ratio(recording, *servers.reverse)) - 1)

    # Starting and stopping do not count.
    def ratio(recording, recorded, plain)
      servers = [recorded, plain]
      recorded.switch(recording)
      plain.switch("nothing")
      servers.each { |server| server.request(SETTLING_REQUESTS) }
      before = servers.map(&:cpu_time)
      TURNS.times { servers.each { |server| server.request(REQUESTS_A_TURN) } }
      recorded_time, plain_time = servers.zip(before).map { |server, began| server.cpu_time - began }
      @plain_times << plain_time
      recorded_time / plain_time
    end

    # The median, and the ranks between which it lies with 95% confidence.
    def judge(title, percents, target)
      middle, reach = percents.size / 2, Math.sqrt(percents.size).ceil
      median, low, high = percents.values_at(middle, [middle - reach, 0].max, [middle + reach, percents.size - 1].min)
      verdict = " (target: at most #{target}%) #{(median <= target) ? "met" : "MISSED"}" if target
      puts format("%s: %+.1f%% (%+.1f to %+.1f)%s", title, median, low, high, verdict)
    end
  end
end

Bench::RailsRequests.new.run(Integer(ARGV.fetch(0, 25)))
