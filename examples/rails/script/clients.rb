# frozen_string_literal: true

require "net/http"

# Clients that pause between requests, as people do, and time each one. `wrk` can do neither.
class Clients
  Timing = Data.define(:id, :path, :ms)

  PAUSE = (0.05..0.15)

  # With `stamp`, each request has an X-Request-Start, as if it had come through a proxy.
  def initialize(url, stamp: true)
    @uri = URI(url)
    @stamp = stamp
  end

  # `counts` is the number of clients of each path. Returns a Timing for every request.
  def run(counts, seconds)
    first = connect { |http| counts.keys.map { |path| get(http, path) } } # A first request compiles and connects.
    deadline = now + seconds
    paths = counts.flat_map { |path, count| [path] * count }
    clients = paths.map.with_index { |path, seed| Thread.new { repeat(path, deadline, Random.new(seed)) } }
    first + clients.flat_map(&:value)
  end

  # Enough requests, side by side, for YJIT to compile each path and for every thread to have run.
  def warm_up(paths)
    paths.flat_map { |path| Array.new(8) { Thread.new { connect { |http| 10.times { get(http, path) } } } } }.each(&:join)
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def connect(&) = Net::HTTP.start(@uri.host, @uri.port, nil, max_retries: 0, &)

  def repeat(path, deadline, random)
    connect do |http|
      timings = []
      while now < deadline
        sleep random.rand(PAUSE)
        timings << get(http, path)
      end
      timings
    end
  end

  def get(http, path)
    began = now
    response = http.get(path, @stamp ? {"x-request-start" => format("t=%.6f", Time.now.to_f)} : {})
    ms = (now - began) * 1000
    response.value
    Timing.new(id: response["x-request-id"], path:, ms:)
  end
end
