# frozen_string_literal: true

require "gvl-tracing"
require_relative "clients"
require_relative "partner_server"
require_relative "postgres_server"
require_relative "puma_server"

# The settings and the load that bring out one of the example's planted faults. `clients` counts those of each path.
#
# A server that has just started is not healthy, since YJIT holds the GVL while it compiles. `warm` leaves that time out.
Fault = Data.define(:clients, :threads, :pool, :postgres, :warm)

class Fault
  def initialize(clients:, threads: 8, pool: 8, postgres: false, warm: false) = super

  ALL = {
    "hog" => new(clients: {"/products" => 3, "/ranking" => 2}),
    "mutex" => new(clients: {"/rate" => 3, "/rate/refresh" => 4}),
    "monitor" => new(clients: {"/audit/visit" => 3, "/audit/archive" => 4}),
    "pool" => new(clients: {"/products" => 3, "/sales" => 8}, threads: 12, pool: 2, postgres: true),
    "threads" => new(clients: {"/products" => 3, "/shipments" => 7}, threads: 2),
    "none" => new(clients: {"/products" => 1, "/rate" => 1, "/shipments" => 2}, warm: true)
  }.freeze

  # Serves the application in `root` under this load, and traces it into `folder`. Returns the traces and the clients'
  # timings, once every server has stopped.
  def run(root:, folder:, seconds:, env: {}, workers: 0, stamp: true)
    timings = serve(root:, workers:, env: env.merge("SHOP_TRACE" => File.join(folder, "trace.json"))) do |url|
      load = Clients.new(url, stamp:)
      load.warm_up(clients.keys) if warm
      load.run(clients, seconds)
    end
    traces = Dir.glob("trace*.json", base: folder).map { |name| File.join(folder, name) }
    [warm ? [last_stretch(traces, seconds, env)] : traces, timings]
  end

  private

  def serve(env:, **options, &block)
    with_database do |host|
      PartnerServer.run do |port|
        settings = {"SHOP_POSTGRES" => host, "SHOP_POOL" => pool.to_s, "SHOP_PARTNER_PORT" => port.to_s}
        PumaServer.run(threads:, env: env.merge(settings), **options, &block)
      end
    end
  end

  def with_database(&) = postgres ? PostgresServer.run(&) : yield(nil)

  def last_stretch(traces, seconds, env)
    from = GvlTracing::Report.load(*traces).to_h[:duration_ms] / 1000 - seconds
    path = File.join(File.dirname(traces.first), "warm.json")
    system(env, "gvl-tracing", "merge", *traces, "--from", format("%.3f", from), "-o", path, err: File::NULL, exception: true)
    path
  end
end
