# frozen_string_literal: true

require "gvl-timeline"
require "json"
require "net/http"
require "optparse"
require_relative "fault"
require_relative "puma_server"

ROOT = File.expand_path("..", __dir__)
OUTPUT = File.join(ROOT, "tmp/load")
METRICS = File.join(OUTPUT, "requests.jsonl")

def parse_options
  options = {workers: 0, seconds: 5, connections: 4, hogs: 1, yjit: true}
  OptionParser.new("Usage: examples/rails/bin/load [options]") do |parser|
    parser.on("--fault NAME", Fault::ALL, "Show a planted fault, with its own clients:", Fault::ALL.keys.join(", "))
    parser.on("--threads N", Integer, "Puma's threads in each process (5, or the fault's)")
    parser.on("--workers N", Integer, "Puma's workers; 0 is a single process (0)")
    parser.on("--seconds N", Integer, "How long the load lasts (5)")
    parser.on("--connections N", Integer, "Clients of the fast route (4)")
    parser.on("--hogs N", Integer, "Clients of the slow route (1)")
    parser.on("--[no-]yjit", "Whether Rails may turn YJIT on (it may)")
  end.parse!(into: options)
  options
rescue OptionParser::ParseError => error
  abort error.message
end

def load_routes(url, seconds, clients)
  clients.each_key { |path| Net::HTTP.get_response(URI(url + path)).value } # A first request compiles and connects.
  File.truncate(METRICS, 0)
  runs = clients.map do |path, count|
    client = Process.detach(spawn("wrk", "-t1", "-c#{count}", "-d#{seconds}s", "--timeout", "60s",
      "-s", File.join(__dir__, "request_start.lua"), url + path, out: File::NULL))
    # A worker accepts no one during a hog's sort, so the other clients must be connected before the hog comes.
    nil until File.foreach(METRICS).count >= 2 * count || client.join(0.01)
    client
  end
  abort "wrk failed" unless runs.map(&:value).all?(&:success?)
rescue Errno::ENOENT
  abort "The load comes from wrk: run `apt install wrk` or `brew install wrk`."
end

def print_routes(seconds)
  puts "Route                     Requests/s   Queue ms  Waited ms Running ms  Caused ms     p99 ms"
  File.foreach(METRICS).map { |line| JSON.parse(line) }.group_by { |request| request["name"] }.sort.each do |name, requests|
    means = %w[queue_time waited running caused].map { |key| requests.sum { |request| request[key].to_f } / requests.size }
    p99 = requests.map { |request| request["queue_time"].to_f + request["duration"] }.sort[requests.size * 99 / 100]
    puts format("%-25s#{" %10.1f" * 6}", name, requests.size.fdiv(seconds), *[*means, p99].map { |time| time * 1000 })
  end
  puts "Times are means for one request, except p99, which is of queue time and duration together."
end

# This and the next return the traces.
def show_load(options, env)
  env = env.merge("SHOP_TRACE" => File.join(OUTPUT, "trace.json"), "SHOP_METRICS" => METRICS)
  PumaServer.run(root: ROOT, env:, threads: 5, **options.slice(:threads, :workers)) do |url|
    clients = {"/products" => options[:connections], "/ranking" => options[:hogs]}
    load_routes(url, options[:seconds], clients.select { |_, count| count.positive? })
  end
  traces = Dir.glob("trace*.json", base: OUTPUT).map { |name| File.join(OUTPUT, name) }
  print_routes(options[:seconds])
  puts "", GvlTracing::Report.load(*traces)
  traces
end

def show_fault(options, env)
  fault = options[:fault].with(**options.slice(:threads))
  traces, = fault.run(root: ROOT, folder: OUTPUT, env:, **options.slice(:seconds, :workers))
  puts GvlTracing::Report.load(*traces), "", "$ gvl-tracing explain --slowest 1 TRACE"
  $stdout.flush
  system("gvl-tracing", "explain", "--slowest", "1", *traces, exception: true)
  traces
rescue PostgresServer::Error => error
  abort error.message
end

options = parse_options
FileUtils.rm_rf(OUTPUT)
FileUtils.mkdir_p(OUTPUT)
env = {"SHOP_YJIT" => options[:yjit] ? nil : "off"}
traces = options[:fault] ? show_fault(options, env) : show_load(options, env)
puts "", "Traces, for https://ui.perfetto.dev:", traces
