# frozen_string_literal: true

require "zlib"

# Blocks whose verdict is known, for a limit of 50 ms. Their sizes follow the speed of the machine.
module StallCases
  LIMIT = 0.05

  class << self
    def cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

    # The first of the block's ever larger inputs on which `work` takes this much CPU time.
    def sized(seconds, work)
      (1..).each do |step|
        input = yield(1.5**step)
        began = cpu
        work.call(input)
        break input if cpu - began >= seconds
      end
    end

    def numbers = @numbers ||= sized(4 * LIMIT, :sort.to_proc) { |scale| Array.new(200_000 * scale) { rand } }

    def bytes = @bytes ||= sized(2 * LIMIT, Zlib.method(:deflate)) { |scale| Random.bytes(1_000_000 * scale) }

    def large_sort = numbers.sort

    def ruby_loop(seconds = 2 * LIMIT)
      deadline = cpu + seconds
      1000.times {} while cpu < deadline
    end

    def nap = sleep(2 * LIMIT)

    def call_without_gvl = Zlib.deflate(bytes)
  end
end
