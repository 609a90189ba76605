# frozen_string_literal: true

# What recording adds to the CPU time of a request to examples/rails, under Puma, on Linux. The route is the fast one,
# where a recorder's share is largest.
#
#   bin/setup && bin/with-ruby 3.4 ruby benchmark/rails_requests.rb [ROUNDS [RECORDING...]]
#
# The machine's speed swings by more than the cost in question, so the cost is measured in two parts, by threads' CPU clocks.
#
# - The recorder's own threads are compared with the program's threads in the same process, under a steady load.
# - The program's threads are compared with those of a second server. The two take turns of a few requests, so that a
#   swing meets both. Then they swap roles, so that a difference between the two processes cancels.
require_relative "harness/setup"
require_relative "rails_requests/server"

module Bench
  class RailsRequests
    WARM_UP_REQUESTS = 3000
    SETTLING_REQUESTS = 40
    STEADY_REQUESTS = 120
    TURNS = 40
    REQUESTS_A_TURN = 8

    # Each recording's title. The first is a control, which should come out as nothing.
    OURS = {"nothing" => "Nothing recording", "trace" => "A trace", "always_on" => "A monitor and a flight recorder"}.freeze
    PEERS = %w[gvltools vernier gvl-tracing].freeze

    # In percent of the program's CPU time without a recording.
    Cost = Data.define(:program, :own) do
      def total = program + own
    end

    def initialize(rounds)
      @rounds = rounds
      @plain_times = []
    end

    def run(names)
      unknown = names - OURS.keys - PEERS
      abort "No recording is named #{unknown.join(" or ")}. Choose from #{[*OURS.keys, *PEERS].join(", ")}." if unknown.any?

      puts "| CPU added to a request | In all | On the program's threads | On its own threads |", "|---|--:|--:|--:|"
      compare(OURS.slice(*names))
      compare_peers(names & PEERS)
      puts format("\n%d rounds; %.2f ms of CPU a request.", @rounds, 1e3 * median(@plain_times) / TURNS / REQUESTS_A_TURN)
    end

    private

    def compare_peers(names)
      setup = Setup.new(names).tap(&:prepare)
      ready = names.reject { |name| setup.obstacle(name) }
      compare(ready.to_h { |name| [name, setup.label(name)] }, libraries: ready.map { |name| setup.library(name) })
    end

    def compare(titles, **options)
      return if titles.empty?

      rounds = RailsServer.run(**options) { |first| RailsServer.run(**options) { |second| measure(titles.keys, [first, second]) } }
      titles.each do |name, title|
        figures = %i[total program own].map { |part| with_interval(rounds.map { |round| round[name].public_send(part) }) }
        puts "| #{[title, *figures].join(" | ")} |"
      end
    end

    def measure(names, servers)
      servers.product(names) do |server, name|
        server.switch(name)
        server.request(WARM_UP_REQUESTS / names.size)
      end
      Array.new(@rounds) { names.shuffle.to_h { |name| [name, cost(name, servers)] } }
    end

    def cost(name, servers)
      ratios, shares = [servers, servers.reverse].map { |recorded, plain| trial(name, recorded, plain) }.transpose
      ratio = Math.sqrt(ratios.reduce(:*))
      Cost.new(program: 100 * (ratio - 1), own: 100 * ratio * shares.sum / shares.size)
    end

    # Returns the ratio of the programs' threads, and that of the recorder's threads to its program's. Starting and
    # stopping do not count.
    def trial(name, recorded, plain)
      plain.switch("nothing")
      recorded.switch(name)
      [plain, recorded].each { |server| server.request(SETTLING_REQUESTS) }
      program, own = recorded.cpu_times { recorded.request(STEADY_REQUESTS) }
      recorded_time, = recorded.cpu_times { @plain_times << plain.cpu_times { take_turns(recorded, plain) }.first }
      [recorded_time / @plain_times.last, own / program]
    end

    def take_turns(*servers) = TURNS.times { servers.each { |server| server.request(REQUESTS_A_TURN) } }

    def median(values) = values.sort[values.size / 2]

    # The median, and the ranks between which it lies with 95% confidence.
    def with_interval(percents)
      middle, reach = percents.size / 2, Math.sqrt(percents.size).ceil
      format("%+.2f%% (%.2f to %.2f)", *percents.sort.values_at(middle, [middle - reach, 0].max, [middle + reach, percents.size - 1].min))
    end
  end
end

$stdout.sync = true
rounds, *names = ARGV
Bench::RailsRequests.new(Integer(rounds || 25)).run(names.empty? ? Bench::RailsRequests::OURS.keys + Bench::RailsRequests::PEERS : names)
