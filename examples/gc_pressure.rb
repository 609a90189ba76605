# frozen_string_literal: true

# One thread churns through a large cache, while another allocates nothing and sends a heartbeat.
#
# In the trace: the allocator's turns are riddled with `gc` slices, many short minor ones and a few
# major ones as old entries pile up. The collector holds the GVL, so the heartbeat sits in
# `wants_gvl` through garbage that is not its own.

require "gvl-tracing"

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def build_page = Array.new(1_000) { |id| {id: id, name: "customer #{id}"} }

GvlTracing.start(ARGV.fetch(0, "gc_pressure.json")) do
  deadline = now + 1.5

  heartbeat = Thread.new do
    Thread.current.name = "heartbeat"
    sleep 0.01 while now < deadline
  end

  allocator = Thread.new do
    Thread.current.name = "allocator"
    cache = Array.new(200)
    cache[rand(cache.size)] = build_page while now < deadline
  end

  [heartbeat, allocator].each(&:join)
end
