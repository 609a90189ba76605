# frozen_string_literal: true

module Bench
  # What differs from the recorded run, in the terms of `predict`'s options. `faster` is a span's name and a factor.
  Change = Data.define(:threads, :workers, :timeslice, :faster, :without, :load) do
    def initialize(threads: 5, workers: 1, timeslice: 100, faster: nil, without: nil, load: 1) = super

    def flags
      differing = to_h.reject { |name, value| value == Change.new.to_h[name] }
      differing.flat_map { |name, value| ["--#{name}", "#{[*value].join("=")}#{"ms" if name == :timeslice}"] }
    end

    def to_s = flags.empty? ? "as recorded" : flags.join(" ")

    def only_threads? = with(threads: 5) == Change.new
  end

  # `steps` are pairs of a kind of Work and its milliseconds, which may be a range.
  Route = Data.define(:span, :per_second, :steps, :path) do
    def initialize(span:, per_second:, steps: [], path: "/#{span}") = super
  end

  # `at` is in seconds from the start of the load.
  Arrival = Data.define(:at, :route, :steps)

  Workload = Data.define(:name, :server, :routes, :changes) do
    # Each route's arrivals are a Poisson process with a seed of its own, so every run gets the same requests.
    def arrivals(seconds, change)
      kept = routes.each_with_index.reject { |route, _| route.span == change.without }
      kept.flat_map { |route, seed| arrivals_of(route, Random.new(seed), seconds, change) }.sort_by(&:at)
    end

    private

    def arrivals_of(route, random, seconds, change)
      speed = (change.faster&.first == route.span) ? change.faster.last : 1
      times = Enumerator.produce(0.0) { |at| at - Math.log(1 - random.rand) / route.per_second }
      times.lazy.drop(1).take_while { |at| at < seconds }.map do |at|
        steps = route.steps.map { |kind, ms| format("%s:%.3f", kind, (ms.is_a?(Range) ? random.rand(ms) : ms).fdiv(speed)) }
        Arrival.new(at: at / change.load, route:, steps: steps.join(","))
      end.to_a
    end
  end

  def self.changes(threads, *others) = threads.map { Change.new(threads: _1) } + others.map { Change.new(**_1) }

  WORKLOADS = [
    Workload.new("cpu", :rack, [
      Route.new("page", 30, [[:ruby, 1..4], [:http, 2..8], [:ruby, 1..3]]),
      Route.new("report", 2, [[:ruby, 40..250], [:http, 5], [:ruby, 5]]),
      Route.new("ranking", 3, [[:http, 3], [:sort, 50], [:ruby, 2]])
    ], changes([1, 2, 3, 10], {workers: 2}, {timeslice: 10}, {faster: ["report", 4]}, {without: "report"}, {load: 1.3})),

    Workload.new("pool", :rack, [
      Route.new("page", 60, [[:ruby, 1], [:query, 4..12], [:ruby, 0.5], [:query, 4..12], [:http, 10..30], [:ruby, 1]]),
      Route.new("search", 8, [[:ruby, 1], [:query, 60..200], [:ruby, 3]])
    ], changes([6, 8, 12, 24], {workers: 2}, {timeslice: 10}, {faster: ["search", 3]}, {without: "search"}, {threads: 12, load: 1.4})),

    Workload.new("rails", :rails, [
      Route.new("ProductsController#index", 40, [], "/products"),
      Route.new("RankingsController#show", 0.5, [], "/ranking"),
      Route.new("ShipmentsController#index", 4, [], "/shipments")
    ], changes([3, 4, 8, 16], {workers: 2}, {timeslice: 10}, {without: "RankingsController#show"}, {load: 1.25}, {load: 0.8})),

    Workload.new("lock", :rack, [
      Route.new("read", 40, [[:garbage, 1..5], [:locked, 1], [:http, 5..25], [:garbage, 2]]),
      Route.new("refresh", 4, [[:ruby, 2], [:locked, 40..120]]),
      Route.new("export", 3, [[:garbage, 30..90], [:http, 10]])
    ], changes([3, 4, 8, 16], {timeslice: 10}, {faster: ["refresh", 2]}, {without: "export"}, {load: 1.25})),

    Workload.new("sidekiq", :sidekiq, [
      Route.new("MailJob", 25, [[:ruby, 2..6], [:http, 30..150], [:ruby, 1]]),
      Route.new("ImportJob", 3, [[:http, 20], [:ruby, 40..160], [:query, 20]])
    ], changes([4, 8, 12, 24]))
  ].freeze
end
