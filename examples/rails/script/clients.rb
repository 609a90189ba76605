# frozen_string_literal: true

require_relative "connection"

# Clients that pause between requests, as people do, and time each one. `wrk` can do neither.
class Clients
  PAUSE = (0.05..0.15)

  # The options are those of Connection.
  def initialize(url, **options)
    @url = url
    @options = options
  end

  # `counts` is the number of clients of each path. Returns a Connection::Timing for every request.
  def run(counts, seconds)
    first = connect { |connection| counts.keys.map { |path| connection.get(path) } } # A first request compiles and connects.
    deadline = now + seconds
    paths = counts.flat_map { |path, count| [path] * count }
    clients = paths.map.with_index { |path, seed| Thread.new { repeat(path, deadline, Random.new(seed)) } }
    first + clients.flat_map(&:value)
  end

  # Enough requests, side by side, for YJIT to compile each path and for every thread to have run.
  def warm_up(paths)
    (paths * 8).map { |path| Thread.new { connect { |connection| 8.times { connection.get(path) } } } }.each(&:join)
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def connect(&) = Connection.open(@url, **@options, &)

  def repeat(path, deadline, random)
    connect do |connection|
      timings = []
      while now < deadline
        sleep random.rand(PAUSE)
        timings << connection.get(path)
      end
      timings
    end
  end
end
