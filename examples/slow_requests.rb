# frozen_string_literal: true

# A small server with four threads, under five seconds of requests that arrive at random. bin/demo runs it.
#
# In the trace: `GET /products` needs 5 ms, but is slow whenever it meets one of the other two routes. It waits for the
# GVL while `GET /ranking` sorts, and for a free thread while `GET /shipments` waits for another service.

require "gvl-tracing"

THREADS = 4
SECONDS = 5
REQUESTS_PER_SECOND = 50
SCORES = Random.new(1).then { |random| Array.new(300_000) { random.rand } }

ROUTES = {
  "GET /products" => -> { sleep 0.005 },
  "GET /shipments" => -> { sleep 0.4 },
  "GET /ranking" => -> { SCORES.sort.last(10) }
}.freeze
MIX = (["GET /products"] * 42 + ["GET /shipments"] * 7 + ["GET /ranking"]).freeze

Request = Data.define(:id, :route, :arrival)

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

# Rails, Rack and Sidekiq get such a span without any code.
def serve(request)
  attributes = {span_kind: "request", request_id: request.id, queue_time: now - request.arrival, threads: THREADS}
  GvlTracing.span(request.route, attributes:) { ROUTES.fetch(request.route).call }
end

# A request arrives when it is due, even if this thread has to wait for the GVL to hand it over.
def send_requests(queue)
  random = Random.new(1)
  arrival = now
  (MIX * (SECONDS * REQUESTS_PER_SECOND / MIX.size)).shuffle(random:).each.with_index(1) do |route, number|
    arrival -= Math.log(1 - random.rand) / REQUESTS_PER_SECOND
    sleep [arrival - now, 0].max
    queue << Request.new(id: "request-#{number}", route:, arrival:)
  end
  queue.close
end

GvlTracing.start(ARGV.fetch(0, "slow_requests.json")) do
  queue = Queue.new
  workers = Array.new(THREADS) do |index|
    Thread.new do
      Thread.current.name = "worker #{index + 1}"
      while (request = queue.pop)
        serve(request)
      end
    end
  end
  send_requests(queue)
  workers.each(&:join)
end
