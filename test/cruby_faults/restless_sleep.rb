# frozen_string_literal: true

# Ruby 3.2 can wake a sleeping main thread again and again, as other threads return from `join`. This prints the mean
# CPU time, in microseconds, of a sleep of one millisecond. See docs/limits.md.
#
#   ruby test/cruby_faults/restless_sleep.rb
def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :microsecond)

Thread.new { loop { Thread.new {}.join } }
costs = Array.new(1000) do
  3.times { Thread.pass }
  before = cpu_time
  sleep 0.001
  cpu_time - before
end
puts costs.sum / costs.size
