# frozen_string_literal: true

# The same computation twice: on two threads, then on two Ractors.
#
# In the trace: the threads share a GVL, so while one is `running` the other is in `wants_gvl`.
# Each Ractor has a GVL of its own, so in the second half both are `running` at once.

require "gvl-tracing"

Warning[:experimental] = false

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def fib(n) = (n < 2) ? n : fib(n - 1) + fib(n - 2)

def crunch(name, deadline)
  Thread.current.name = name
  fib(20) while now < deadline
end

# Ruby 4.0 replaced Ractor#take.
def wait_for(ractor) = ractor.respond_to?(:join) ? ractor.join : ractor.take

GvlTracing.start(ARGV.fetch(0, "ractors.json")) do
  threads = %w[A B].map { |letter| Thread.new("thread #{letter}", now + 0.7) { |*job| crunch(*job) } }
  threads.each(&:join)

  ractors = %w[A B].map { |letter| Ractor.new("ractor #{letter}", now + 0.7) { |*job| crunch(*job) } }
  ractors.each { |ractor| wait_for(ractor) }
end
