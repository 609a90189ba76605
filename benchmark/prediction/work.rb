# frozen_string_literal: true

require "connection_pool"
require "gvl-tracing"
require "json"

# What the benchmark's own server and its Sidekiq do for a request or a job: steps such as "ruby:3,query:8", in
# milliseconds. Computing is counted on the CPU clock, so that it is the same in every run while the machine's speed swings.
module Work
  POOL = ConnectionPool.new(size: 4, timeout: 60) { Object.new }
  LOCK = Mutex.new
  NUMBERS = Random.new(1).then { |random| Array.new(200_000) { random.rand } }.freeze
  ROWS = Array.new(300) { |number| {id: number, name: "Row #{number}", tags: %w[a b c]} }.freeze

  class << self
    def perform(steps)
      steps.split(",").each do |step|
        kind, milliseconds = step.split(":")
        public_send(kind, Float(milliseconds) / 1000)
      end
    end

    def ruby(seconds) = compute(seconds) { 200.times { |number| number * number } }

    def garbage(seconds) = compute(seconds) { JSON.parse(JSON.generate(ROWS)) }

    # One call into C. Its length depends on the machine: about a millisecond for 2,000 numbers.
    def sort(seconds) = NUMBERS.first(seconds * 2_000_000).sort

    def http(seconds) = sleep(seconds)

    def query(seconds) = POOL.with { sleep seconds }

    def locked(seconds) = LOCK.synchronize { sleep seconds }

    private

    def compute(seconds)
      deadline = cpu_time + seconds
      yield while cpu_time < deadline
    end

    def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
  end
end
