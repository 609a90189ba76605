# frozen_string_literal: true

require_relative "../recordings/metrics_monitor"
require_relative "metrics/collector"
require_relative "metrics/server"
require_relative "metrics/store"

module GvlTracing
  # One GvlTracing.metrics. Each process adds its monitor's intervals to the totals in a file that the cluster shares.
  # So any process can answer a scrape, and a process that ends takes nothing away.
  class Metrics
    class << self
      # The one that was started last, here or in a parent.
      attr_accessor :current
    end

    def initialize(settings, port:, bind:, registry:, dir:, interval:)
      raise ArgumentError, "metrics need a port to be served on, as in `port: 9394`, or a registry" unless port || registry

      Check.refuse(:registry, registry, "a Prometheus::Client::Registry") unless registry.nil? || registry.respond_to?(:register)
      address = Server.address(bind, port) if port
      @store = Store.new(dir, address)
      @monitor = MetricsMonitor.new(settings, interval, method(:count))
      load_client
      @collectors = Counter::ALL.map { |counter| Collector.new(counter, @store) }
      @server = address && Server.new(address, @store, register_in(::Prometheus::Client::Registry.new))
      @registry = registry
      @started = false
    end

    def start
      raise Error, "metrics are on already in this process, and would be counted twice" if Metrics.current

      begin
        Metrics.current = self
        @store.prepare
        @registry&.then { |registry| register_in(registry) }
        @monitor.start
        @server&.start
        @started = true
      ensure
        stop unless @started
      end
      self
    end

    def stop
      @monitor.stop
      @server&.stop
      @registry&.then { |registry| unregister_from(registry) }
      Metrics.current = nil if Metrics.current.equal?(self)
    end

    private

    def count(intervals) = @store.add(intervals.map { |data| Counter.increments(data) })

    def load_client
      require "prometheus/client"
      require "prometheus/client/formats/text"
    rescue Own[LoadError] => error
      raise LoadError, %(metrics need the prometheus-client gem: add `gem "prometheus-client"` to the Gemfile (#{error.message}))
    end

    def register_in(registry) = registry.tap { @collectors.each { |collector| registry.register(collector) } }

    # A name may be another metric's, if registering failed.
    def unregister_from(registry)
      @collectors.each { |collector| registry.unregister(collector.name) if registry.get(collector.name).equal?(collector) }
    end
  end
end
