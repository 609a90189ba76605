# frozen_string_literal: true

# Blocks whose verdict is known, for a limit of 50 ms. They need the extension in hog/.
module StallCases
  LIMIT = 0.05

  class << self
    def cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

    def long_c_call = Hog.keep_gvl(4 * LIMIT)

    def ruby_loop(seconds = 2 * LIMIT)
      deadline = cpu + seconds
      1000.times {} while cpu < deadline
    end

    def nap = sleep(2 * LIMIT)

    def call_without_gvl = Hog.release_gvl(2 * LIMIT)

    def long_gc
      Hog.slow_down_gc(2 * LIMIT, 0)
      GC.start
    end
  end
end
