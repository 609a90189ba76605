# frozen_string_literal: true

# Serves the example under requests that arrive at random, whether or not earlier ones have been answered, as real
# traffic does. Every run sends the same requests at the same times. docs/guide.md uses it.
#
# This script does not load the gem, so a GVL_TRACING_* variable affects only the server.

require "optparse"
require_relative "connection"
require_relative "partner_server"
require_relative "puma_server"

SECONDS = 10
REQUESTS_PER_SECOND = {"/products" => 15, "/shipments" => 4}.freeze

def parse_options
  options = {threads: 3}
  OptionParser.new("Usage: ruby script/traffic.rb [--threads N]") do |parser|
    parser.on("--threads N", Integer, "Puma's threads (3)") { _1.positive? ? _1 : raise(OptionParser::InvalidArgument, _1.to_s) }
  end.parse!(into: options)
  options
rescue OptionParser::ParseError => error
  abort error.message
end

def get(url, path) = Connection.open(url) { |connection| connection.get(path) }

# Returns each path's latencies, in milliseconds.
def send_traffic(url)
  random = Random.new(1)
  requests = REQUESTS_PER_SECOND.transform_values { |rate| Array.new(rate * SECONDS) { random.rand * SECONDS } }
  clients = requests.to_h do |path, delays|
    [path, delays.map { |delay| Thread.new { sleep(delay).then { get(url, path).ms } } }]
  end
  clients.transform_values { |threads| threads.map(&:value) }
end

options = parse_options
latencies = PartnerServer.run do |port|
  env = {"SHOP_PARTNER_PORT" => port.to_s, "SHOP_YJIT" => "off"} # So short a run would show YJIT compiling.
  PumaServer.run(root: File.expand_path("..", __dir__), env:, **options) do |url|
    REQUESTS_PER_SECOND.each_key { |path| get(url, path) } # A first request compiles and connects.
    send_traffic(url)
  end
end

latencies.each do |path, times|
  p50, p99 = times.sort.values_at(times.size / 2, times.size * 99 / 100)
  puts format("%-10s  %3d requests  p50 %4.0f ms  p99 %4.0f ms", path, times.size, p50, p99)
end
