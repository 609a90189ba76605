# frozen_string_literal: true

# The example application, with a switch for each way of recording it, and its CPU clocks.
require_relative "config/environment"

# Each starts a recording, and returns what stops it.
recordings = {
  "nothing" => -> { -> {} },
  "trace" => -> { GvlTracing.start("tmp/trace.json").then { -> { GvlTracing.stop } } },
  "always_on" => lambda do
    handles = [GvlTracing.monitor {}, GvlTracing.flight_recorder("tmp/dumps")]
    -> { handles.each(&:stop) }
  end,
  "gvltools" => lambda do
    require "gvltools"
    timers = [GVLTools::GlobalTimer, GVLTools::LocalTimer, GVLTools::WaitingThreads].each(&:enable)
    -> { timers.each(&:disable) }
  end,
  "vernier" => lambda do
    require "vernier"
    Vernier.start_profile
    -> { Vernier.stop_profile }
  end,
  "gvl-tracing" => lambda do
    require "gvl-tracing"
    GvlTracing.start("tmp/trace.json")
    -> { GvlTracing.stop }
  end
}

stop = -> {}
program_clocks = []

switch = lambda do |env|
  stop.call
  # Linux numbers a thread's CPU clock after the thread's id. A recorder's own threads start later.
  program_clocks = Dir.children("/proc/self/task").map { |id| ~Integer(id) << 3 | 6 }
  stop = recordings.fetch(env["QUERY_STRING"]).call
  [200, {}, []]
end

# A thread that was ending at the switch has no clock any more.
seconds_on = lambda do |clock|
  Process.clock_gettime(clock)
rescue Errno::EINVAL
  0.0
end

# The seconds of the program's threads, and of all else: other threads, and helper processes.
clocks = lambda do |_env|
  program = program_clocks.sum(&seconds_on)
  whole = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + Process.times.then { _1.cutime + _1.cstime }
  [200, {}, ["#{program} #{whole - program}"]]
end

map("/switch") { run switch }
map("/clocks") { run clocks }
run Rails.application
