# frozen_string_literal: true

require_relative "../support/ruby_version"

module GvlTracing
  # The recorded server, and the model of it in the extension. Durations are in nanoseconds.
  class Server
    # `faster` maps span names to how many times faster they become. One that is moved elsewhere is infinitely faster.
    Setting = Data.define(:threads, :workers, :timeslice, :load, :faster)
    Latency = Data.define(:name, :count, :mean, :p50, :p99)

    # `all` is of every request together, and is nil without a steady state. `pool` has the longest waiting, if any has.
    # A share is of all the latency.
    Scenario = Data.define(:setting, :rate, :capacity, :all, :spans, :pool, :lock_share)
    PoolWait = Data.define(:name, :size, :share)

    SECOND = 1_000_000_000
    MILLISECOND = 1_000_000
    TICK = 10 * MILLISECOND

    # Nearer to its capacity than this, a server's latency depends on how long the load lasts.
    STEADY_UTILIZATION = 0.95

    class Scenario
      def overloaded? = rate > STEADY_UTILIZATION * capacity
    end

    attr_reader :facts

    def initialize(data, workload)
      @workload = workload
      @facts = workload.facts
      @processes = data.processes.select { |process| process.service.served.positive? }
    end

    def noun = (facts[:jobs] * 2 > facts[:count]) ? "job" : "request"

    def span_names = facts[:span_names].compact

    def request_names = measured(Float::INFINITY).spans.map(&:name)

    def ruby = RubyVersion.new(@processes.first&.metadata&.dig(:ruby_version))

    # Over all hosts and containers, or nil if the trace does not say.
    def cpus
      counts = @processes.map(&:metadata).uniq { _1.values_at(:host, :boot_id, :pid_namespace) }.map { _1[:cpus] }
      counts.sum.to_f if counts.all? { |count| count.is_a?(Numeric) && count.positive? }
    end

    # Whether its processes differ in a way that one server's do not.
    def mixed? = @processes.map { _1.service.threads }.uniq.size > 1 || facts[:jobs].between?(1, facts[:count] - 1)

    def setting
      timeslice_ms = @processes.first&.metadata&.dig(:timeslice_ms)
      timeslice_ms = RubyVersion::DEFAULT_TIMESLICE_MS unless timeslice_ms.is_a?(Integer) && timeslice_ms.between?(1, 2**32)
      Setting.new(threads: [facts[:threads], 1].max, workers:, timeslice: timeslice_ms * MILLISECOND, load: 1.0, faster: {})
    end

    # What really happened, with the model's capacity.
    def measured(capacity) = scenario(setting, @recorded ||= @workload.recorded, capacity)

    # The recorded settings on the recorded machine, with all that kept its holders from a CPU. Nil if it cannot finish.
    def reenactment
      result = replay(setting, descheduled: true, cpus: facts[:descheduled].zero? ? latency_cpus : Float::INFINITY)
      scenario(setting, result, Float::INFINITY) if result[:finished]
    end

    # Nil if the model cannot finish.
    def predict(setting, ample_pools: false)
      saturated = replay(setting, ample_pools:, saturated: true, cpus: cpus || Float::INFINITY)
      result = replay(setting, ample_pools:, cpus: latency_cpus)
      return unless saturated[:finished] && result[:finished]

      predicted = scenario(setting, result, saturated[:answered] * SECOND / [saturated[:elapsed], 1.0].max)
      predicted.overloaded? ? predicted.with(all: nil) : predicted
    end

    private

    # A worker that replaced another counts once.
    def workers
      traced = @processes.map(&:ended).max.to_i - @processes.map(&:began).min.to_i
      @processes.sum(&:duration).fdiv([traced, 1].max).round.clamp(1, @processes.size.nonzero? || 1)
    end

    # A quota of less than one CPU limits the capacity, but a short burst runs at full speed.
    def latency_cpus = [cpus || Float::INFINITY, 1.0].max

    def replay(setting, cpus:, descheduled: false, ample_pools: false, saturated: false)
      speeds = facts[:span_names].map { |name| name ? setting.faster.fetch(name, 1.0) : 1.0 }.pack("d*")
      @workload.replay(threads: setting.threads, workers: setting.workers, timeslice: setting.timeslice, tick: tick(setting),
        load: setting.load, cpus:, speeds:, descheduled:, ample_pools:, saturated:)
    end

    # Another timeslice needs a Ruby that has the shorter tick.
    def tick(setting) = (ruby.ticks_often? || setting.timeslice != self.setting.timeslice) ? TICK : setting.timeslice

    def scenario(setting, result, capacity)
      all, *spans = result[:rows].map do |row|
        Latency.new(name: facts[:span_names][row[:name]] || "(other)", count: row[:count], mean: row[:mean], p50: row[:p50], p99: row[:p99])
      end
      rate = (result[:answered] - 1) * setting.load * SECOND / [facts[:arriving], 1.0].max
      latency = [spans.sum { |span| span.count * span.mean }, 1].max
      pools, locks = facts[:resources].zip(result[:waits].map { _1 / latency }).partition { |resource, _| resource[:pool] }
      pool = pools.map { |resource, share| PoolWait.new(name: resource[:name], size: resource[:size], share: share.to_f) }.max_by(&:share)
      Scenario.new(setting:, rate:, capacity:, all:, spans: spans.sort_by { |span| [-span.count * span.mean, span.name] },
        pool:, lock_share: locks.sum(0.0) { |_, share| share.to_f })
    end
  end
end
