# frozen_string_literal: true

# Four workers share one connection behind a Mutex, and keep it locked during a slow call.
#
# In the trace: the slow calls (`sleeping`, 30 ms each) form a staircase and never overlap, while
# the other workers are `waiting` for the mutex. There is almost no `wants_gvl`: this program is
# slow because of its own lock, and the GVL is idle.

require "gvl-tracing"

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def slow_call = sleep(0.03)

def wait_for_next_job = sleep(0.005)

GvlTracing.start(ARGV.fetch(0, "mutex_contention.json")) do
  deadline = now + 1
  connection = Mutex.new

  workers = %w[A B C D].map do |letter|
    Thread.new do
      Thread.current.name = "worker #{letter}"
      while now < deadline
        connection.synchronize { slow_call }
        wait_for_next_job
      end
    end
  end

  workers.each(&:join)
end
