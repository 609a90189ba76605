# frozen_string_literal: true

# Three threads compute while a fourth only wants to wake up every 50 ms.
#
# In the trace: only one thread is ever `running`, and the crunchers take turns of 100 ms. The
# sleeper wakes on time, but then spends far longer in `wants_gvl`, queued behind all three of
# them, than it spent `sleeping`.

require "gvl-tracing"

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def fib(n) = (n < 2) ? n : fib(n - 1) + fib(n - 2)

GvlTracing.start(ARGV.fetch(0, "cpu_and_sleeper.json")) do
  deadline = now + 1.5

  sleeper = Thread.new do
    Thread.current.name = "sleeper"
    sleep 0.05 while now < deadline
  end

  sleep 0.2 # The sleeper has the GVL to itself at first, for comparison.

  crunchers = %w[A B C].map do |letter|
    Thread.new do
      Thread.current.name = "cruncher #{letter}"
      fib(20) while now < deadline
    end
  end

  [sleeper, *crunchers].each(&:join)
end
