# frozen_string_literal: true

# Loaded ahead of every scenario.
require "gvl-tracing"

NOTES = File.expand_path("notes.bin")

# Passes values to the test, which reads them as `run[:key]`.
def note(**facts) = File.binwrite(NOTES, Marshal.dump(facts), mode: "ab")

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def cpu_now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

# The block's wall time in milliseconds.
def timed
  began = now
  yield
  (now - began) * 1000
end

def spin(seconds)
  deadline = now + seconds
  nil while now < deadline
end

def naps(count) = count.times { sleep 0.002 }

def named_thread(name)
  Thread.new do
    Thread.current.name = name
    yield
  end
end

# Returns the thread once it has blocked.
def blocked(thread)
  sleep 0.001 until thread.stop?
  thread
end
