# frozen_string_literal: true

require_relative "obstacles"
require_relative "server"

module GvlTracing
  # Replays a trace's requests or jobs under the recorded settings, and if that comes close to what happened, under others.
  class Prediction
    # Each of the first two is a list. What is nil or empty stays as recorded. See Server::Setting for the rest.
    Question = Data.define(:threads, :workers, :timeslice, :load, :faster)

    # Asks for a sweep of sensible settings.
    OPEN_QUESTION = Question.new(threads: [], workers: [], timeslice: nil, load: nil, faster: {})

    # How many steps are collected, of 8 bytes each: for `predict`, and for a report, which must stay quick.
    MOST_STEPS = 64_000_000
    MOST_STEPS_IN_A_REPORT = 400_000

    THREAD_COUNTS = [1, 2, 3, 5, 8, 12, 16, 24, 32, 48, 64].freeze
    SHORT_TIMESLICE = 10 * Server::MILLISECOND
    LIMITING_POOL = 0.1 # Its waiting's share of the latency.

    # `scenarios` begins with the recorded settings. With an `obstacle` it is empty, and `error` may be nil.
    attr_reader :server, :question, :error, :obstacle, :scenarios

    # The block is told how many of the scenarios are done.
    def initialize(data, server, question = OPEN_QUESTION, &progress)
      @server, @question, @scenarios = server, question, []
      @obstacles = Obstacles.new(data, server)
      @error = nil
      @obstacle = @obstacles.in_trace || replay_all(progress)
    end

    def sweep? = question == OPEN_QUESTION

    def baseline = scenarios.fetch(0)

    def measured = @measured ||= server.measured(scenarios.first&.capacity || Float::INFINITY)

    # Each scenario that a pool limits, as it would be with a connection for each thread.
    def with_ample_pools
      @with_ample_pools ||= scenarios.filter_map do |scenario|
        pool = scenario.pool
        next unless pool && pool.share >= LIMITING_POOL

        server.predict(scenario.setting, ample_pools: true)&.with(pool:)
      end
    end

    private

    # Returns an obstacle, or nil.
    def replay_all(progress)
      recorded = server.predict(server.setting)
      @error = server.reenactment&.then { |replayed| distance(replayed, server.measured(Float::INFINITY)) }
      obstacle = @obstacles.in_replay(@error, recorded)
      return obstacle if obstacle || !recorded

      others = settings.each_with_index.map do |setting, index|
        progress&.call(index, settings.size)
        server.predict(setting) or return @obstacles.deadlock
      end
      @scenarios = [recorded, *others]
      nil
    end

    # The larger of two errors: of the p99, and of a span's mean, averaged over all requests.
    def distance(replayed, measured)
      means = replayed.spans.to_h { |span| [span.name, span.mean] }
      of_means = measured.spans.sum { |span| span.count * difference(means.fetch(span.name), span.mean) } / server.facts[:count]
      [of_means.to_f, difference(replayed.all&.p99.to_i, measured.all&.p99.to_i)].max
    end

    def difference(replayed, measured) = (replayed - measured).abs.fdiv([measured, 1].max)

    def settings = @settings ||= sweep? ? sweep(server.setting) : asked(server.setting)

    def sweep(now)
      counts = (THREAD_COUNTS | [now.threads * 2]).select { |count| count.between?(now.threads / 8, [16, 3 * now.threads].max) }
      more_workers = [now.workers * 2, server.cpus || Float::INFINITY].min.ceil
      [
        *counts.sort.map { |threads| now.with(threads:) },
        (now.with(workers: more_workers) if more_workers > now.workers),
        (now.with(timeslice: SHORT_TIMESLICE) if server.ruby.honours_timeslice_variable? && now.timeslice > SHORT_TIMESLICE)
      ].compact - [now]
    end

    def asked(now)
      changed = now.with(timeslice: question.timeslice || now.timeslice, load: question.load || now.load, faster: question.faster)
      workers = question.workers.empty? ? [now.workers] : question.workers
      threads = question.threads.empty? ? [now.threads] : question.threads
      workers.product(threads).map { |worker_count, thread_count| changed.with(workers: worker_count, threads: thread_count) } - [now]
    end
  end
end
