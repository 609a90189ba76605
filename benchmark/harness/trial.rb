# frozen_string_literal: true

# The process that is measured: ruby trial.rb WORKLOAD SCALE CONTENDER OUTPUT RESULT
#
# It marshals a Measurement to RESULT, or a String that says why there is none. It loads no library
# of its own, since that would hide a part of the contender's `require`.

require_relative "measurement"
require_relative "workload"

module Bench
  class Trial
    def initialize(workload, contender)
      @workload = workload
      @contender = contender
    end

    def run
      GC.start # Or a collection that the harness has earned may fall within `require`.
      require_time = wall_time { @contender.load_library }
      @contender.verify
      @contender.obstacle || @workload.measure_elsewhere(@contender) || measure(require_time)
    end

    private

    def measure(require_time)
      GC.start
      resident = memory("VmRSS")
      wall = stop_time = nil
      cpu = cpu_time do
        @contender.start
        wall = wall_time { @workload.run }
        stop_time = wall_time { @contender.stop }
      end
      Measurement.new(require_time:, wall:, cpu:, stop_time:, memory_growth: resident && memory("VmHWM") - resident,
        arm_time: @contender.arm_time)
    end

    def wall_time(&) = elapsed(Process::CLOCK_MONOTONIC, &)

    def cpu_time(&) = elapsed(Process::CLOCK_PROCESS_CPUTIME_ID, &)

    def elapsed(clock)
      started = Process.clock_gettime(clock)
      yield
      Process.clock_gettime(clock) - started
    end

    def memory(field)
      Integer(File.read("/proc/self/status")[/^#{field}:\s*(\d+) kB/, 1]) * 1024
    rescue Errno::ENOENT
      nil # Only Linux tells.
    end
  end
end

workload_name, scale, contender_name, output, result = ARGV
workload = Bench::Workload.build(workload_name, Float(scale))
contender = Bench::CONTENDERS.fetch(contender_name)
gem contender.peer if contender.peer
File.binwrite(result, Marshal.dump(Bench::Trial.new(workload, contender.new(workload, output)).run))
